//! Listening, and serving connections.

mod authority;
mod body;
mod connection;
mod watched;

pub use body::Guarded;
pub use connection::Protocol;

use crate::config::Settings;
use crate::{Server, admin, rest};
use anyhow::{Context, Result, ensure};
use axum::Router;
use connection::Door;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use tfuse_access::Peer;
use tokio::net::{TcpSocket, TcpStream, UnixListener};
use tokio::sync::watch;

const BACKLOG: u32 = 4096;

/// Where a connection comes from. Each gRPC request has it as an extension.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Remote,
    Loopback,
    UnixSocket,
}

impl Origin {
    fn of(peer: &Peer) -> Self {
        peer.address.map_or(Self::UnixSocket, |it| if it.is_loopback() { Self::Loopback } else { Self::Remote })
    }
}

/// Ports that are bound, so that a clash shows at once, and that still refuse connections.
pub struct Ports {
    grpc: Option<TcpSocket>,
    rest: Option<TcpSocket>,
    admin: Option<TcpSocket>,
}

impl Ports {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let host = settings.flags.host.as_deref().map(resolve).transpose()?;
        let bind = |host, port| {
            (port != 0).then(|| bind(host, port).with_context(|| format!("cannot listen on port {port}"))).transpose()
        };
        let (flags, loopback) =
            (&settings.flags, host.filter(IpAddr::is_loopback).or(Some(Ipv4Addr::LOCALHOST.into())));
        let admin = bind(if flags.access_rules.is_some() { host } else { loopback }, flags.admin_port)?;
        Ok(Self { grpc: bind(host, flags.port)?, rest: bind(host, settings.rest_port)?, admin })
    }

    pub fn rest_address(&self) -> Option<SocketAddr> {
        self.rest.as_ref()?.local_addr().ok()
    }

    /// Serves until `closing` changes. Each listener and connection holds a copy of it until it has ended.
    pub fn open(self, server: &'static Server, grpc: Router, closing: &watch::Receiver<()>) -> Result<()> {
        let grpc = Arc::new(Door::new(server, Protocol::Grpc, grpc));
        let door = |protocol, router| Arc::new(Door::new(server, protocol, router));
        let admin = self.admin.map(|socket| (socket, door(Protocol::Admin, admin::router(server))));
        let rest = self.rest.map(|socket| (socket, door(Protocol::Rest, rest::router(server))));
        for (socket, door) in [admin, rest, self.grpc.map(|socket| (socket, Arc::clone(&grpc)))].into_iter().flatten() {
            let address = socket.local_addr()?;
            let listener = socket.listen(BACKLOG).with_context(|| format!("cannot listen on {address}"))?;
            tokio::spawn(Arc::clone(&door).accept(listener, closing.clone(), greet));
            tracing::info!(protocol = ?door.protocol, %address, "listening");
        }
        if let Some(path) = &server.settings.flags.grpc_socket_path {
            let listener = bind_unix(path).with_context(|| format!("cannot listen on {}", path.display()))?;
            tokio::spawn(grpc.accept(listener, closing.clone(), |_, _| Peer::default()));
            tracing::info!(protocol = ?Protocol::Grpc, address = %path.display(), "listening");
        }
        Ok(())
    }
}

fn greet(stream: &TcpStream, peer: &SocketAddr) -> Peer {
    // These fail only for a connection that has ended.
    _ = stream.set_nodelay(true);
    Peer { address: Some(peer.ip().to_canonical()), local: stream.local_addr().ok(), ..Peer::default() }
}

/// Of a name's addresses, IPv4 is the one that every client tries.
fn resolve(host: &str) -> Result<IpAddr> {
    let found = (host.trim_matches(['[', ']']), 0).to_socket_addrs().with_context(|| format!("--host {host}"))?;
    found
        .map(|address| address.ip())
        .min_by_key(IpAddr::is_ipv6)
        .with_context(|| format!("--host {host} has no address"))
}

fn bind(host: Option<IpAddr>, port: u16) -> io::Result<TcpSocket> {
    let Some(host) = host else {
        // IPv6's wildcard takes IPv4 too, but a container may have no IPv6.
        return bind(Some(Ipv6Addr::UNSPECIFIED.into()), port)
            .or_else(|_| bind(Some(Ipv4Addr::UNSPECIFIED.into()), port));
    };
    let socket = if host.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind((host, port).into())?;
    Ok(socket)
}

/// Takes the place of a socket that an earlier server left, and of no other file.
fn bind_unix(path: &Path) -> Result<UnixListener> {
    if path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
        let is_dead = UnixStream::connect(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        ensure!(is_dead, "another server listens there");
        std::fs::remove_file(path)?;
    }
    Ok(UnixListener::bind(path)?)
}
