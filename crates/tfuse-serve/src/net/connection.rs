//! One connection, from its handshake to its end.

use super::watched::{Progress, Stage, Watched};
use super::{Guarded, Origin, authority};
use crate::Server;
use crate::admin::Failure;
use crate::refusal::{Code, Refusal};
use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use futures_util::future::{Either, ready};
use futures_util::{StreamExt, TryFutureExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tfuse_access::Peer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tower_service::Service;

/// Longer than that of load balancers, which then never send on a connection as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(620);
/// How long to go on reading a refused body. Closing on unread bytes would reset the connection, and lose the reply.
const LINGER: Duration = Duration::from_secs(2);
/// HTTP asks for a challenge with each 401, and this one tells a client to get a new token.
const BAD_TOKEN: HeaderValue = HeaderValue::from_static(r#"Bearer error="invalid_token""#);
const OPENING_BYTES: usize = authority::PREFACE_BYTES + authority::FRAME_HEAD_BYTES;
const MAX_STREAMS: u32 = 1024;
/// Large enough that a tensor of images flows without waiting.
const WINDOW_BYTES: u32 = 4 << 20;

trait Io: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}
type Stream = Box<dyn Io>;

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Grpc,
    Rest,
    Admin,
}

impl Protocol {
    pub fn label(self) -> &'static str {
        match self {
            Self::Grpc => "grpc",
            Self::Rest => "rest",
            Self::Admin => "admin",
        }
    }
}

/// What the connections of one protocol share.
pub struct Door {
    server: &'static Server,
    pub protocol: Protocol,
    router: Router,
    tls: Option<TlsAcceptor>,
}

impl Door {
    pub fn new(server: &'static Server, protocol: Protocol, router: Router) -> Self {
        let tls = server.settings.tls.as_ref().map(|tls| {
            let mut config = tls.config.clone();
            config.alpn_protocols = vec![match protocol {
                Protocol::Grpc => "h2".into(),
                Protocol::Rest | Protocol::Admin => "http/1.1".into(),
            }];
            Arc::new(config).into()
        });
        Self { server, protocol, router, tls }
    }

    pub async fn accept<L: Listener>(
        self: Arc<Self>,
        mut listener: L,
        mut closing: watch::Receiver<()>,
        greet: fn(&L::Io, &L::Addr) -> Peer,
    ) {
        loop {
            let (stream, address) = tokio::select! {
                accepted = listener.accept() => accepted,
                _ = closing.changed() => return,
            };
            tokio::spawn(Arc::clone(&self).serve(greet(&stream, &address), Box::new(stream), closing.clone()));
        }
    }

    async fn serve(self: Arc<Self>, mut peer: Peer, mut stream: Stream, mut closing: watch::Receiver<()>) {
        if let Some(tls) = &self.tls {
            let Ok(Ok(secured)) = timeout(self.server.settings.stall_timeout, tls.accept(stream)).await else { return };
            let session = secured.get_ref().1;
            let certificate =
                session.peer_certificates().and_then(<[_]>::first).filter(|_| self.server.access.is_some());
            peer.identities = certificate.map(|der| tfuse_access::identities(der)).unwrap_or_default();
            peer.server_name = session.server_name().map(str::to_ascii_lowercase);
            stream = Box::new(secured);
        }
        let peer = &Arc::new(peer);
        if Origin::of(peer) == Origin::UnixSocket {
            stream = Box::new(authority::mended(stream));
        }
        match self.protocol {
            Protocol::Grpc => self.serve_grpc(stream, peer, &mut closing).await,
            Protocol::Rest | Protocol::Admin => self.serve_rest(stream, peer, &mut closing).await,
        }
    }

    /// The only way to a route, so that the access rules cover them all.
    fn route(
        &self,
        peer: &Arc<Peer>,
        mut request: Request<Body>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let Some(Err(denial)) = self.server.access.as_ref().map(|it| it.admit(self.protocol, peer, &mut request))
        else {
            return Either::Left(self.router.clone().call(request));
        };
        let mut response = match self.protocol {
            Protocol::Grpc => tonic::Status::from(denial).into_http(),
            Protocol::Rest => denial.into_response(),
            Protocol::Admin => Failure::from(denial).into_response(),
        };
        if response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, BAD_TOKEN);
        }
        Either::Right(ready(Ok(response)))
    }

    async fn serve_rest(&self, mut stream: Stream, peer: &Arc<Peer>, closing: &mut watch::Receiver<()>) {
        let (progress, was_refused) = (&Progress::default(), &AtomicBool::new(false));
        let service = service_fn(|request: Request<Incoming>| {
            progress.set(Stage::Answering);
            self.route(peer, request.map(Body::new)).inspect_ok(|response| {
                progress.set(Stage::Idle);
                was_refused.store(!response.status().is_success(), Relaxed);
            })
        });
        let watched = Watched::new(&mut stream, progress, self.server.settings.stall_timeout, None);
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
        let connection = builder.serve_connection(TokioIo::new(watched), service);
        drive(connection, http1::Connection::graceful_shutdown, closing.changed()).await;
        if was_refused.load(Relaxed) {
            _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        }
    }

    async fn serve_grpc(&self, stream: Stream, peer: &Arc<Peer>, closing: &mut watch::Receiver<()>) {
        let (Server { settings, memory, .. }, ending) = (self.server, closing.clone());
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(Origin::of(peer));
            let allowance = Arc::new(memory.allowance());
            let guard =
                |body| Body::new(Guarded::new(body, settings, Arc::clone(&allowance)).map_err(tonic::Status::from));
            // These are streams, which may well pause, and need never end.
            let path = request.uri().path();
            let streams = path.starts_with("/grpc.reflection.") || path == "/grpc.health.v1.Health/Watch";
            let response = self.route(peer, if streams { request.map(Body::new) } else { request.map(guard) });
            let closing = streams.then(|| ending.clone());
            response.map_ok(move |mut response| {
                drop(allowance);
                match (tonic::Status::from_header_map(response.headers()), closing) {
                    // tonic's own code for a message over the limit.
                    (Some(status), _) if status.code() == Code::OutOfRange => {
                        response = tonic::Status::from(Refusal::too_large(format_args!(
                            "{} (--max_request_bytes)",
                            status.message()
                        )))
                        .into_http();
                    }
                    (None, Some(closing)) => response = response.map(|body| until_closing(body, closing)),
                    _ => {}
                }
                response
            })
        });
        let progress = Progress::default();
        let watched = Watched::new(stream, &progress, settings.stall_timeout, Some(OPENING_BYTES));
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(60))
            .max_concurrent_streams(MAX_STREAMS);
        // By default, 21 calls that time out before they are read end the connection, with all its other calls.
        builder.max_pending_accept_reset_streams(MAX_STREAMS as usize);
        builder.initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(4 * WINDOW_BYTES);
        let connection = builder.serve_connection(TokioIo::new(watched), service);
        let is_due = timeout(settings.max_connection_age.unwrap_or(Duration::MAX), closing.changed());
        drive(connection, http2::Connection::graceful_shutdown, is_due).await;
    }
}

/// Ends a stream of replies when the server drains, once its last news has had time to go out.
fn until_closing(body: Body, mut closing: watch::Receiver<()>) -> Body {
    let end = async move {
        _ = closing.changed().await;
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    let trailers = tonic::Status::unavailable("the server is stopping").into_http::<()>().into_parts().0.headers;
    let frames = BodyStream::new(body).take_until(end).chain(stream::iter([Ok(Frame::trailers(trailers))]));
    Body::new(StreamBody::new(frames))
}

/// Serves a connection, which takes no more requests once `is_due`. How it ends is the client's affair.
async fn drive<C: Future>(connection: C, wind_down: fn(Pin<&mut C>), is_due: impl Future) {
    let mut connection = pin!(connection);
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = is_due => wind_down(connection.as_mut()),
    }
    connection.await;
}
