//! Requests to a server that runs in this process, on loopback.

use super::{choose, parts};
use anyhow::Result;
use reqwest::Method;
use reqwest::blocking::{Client, ClientBuilder};
use serde_json::json;
use std::net::TcpListener;
use std::sync::LazyLock;
use std::time::Duration;

const MODELS: &str = "/apis/tfuse.dev/v1/models";

#[derive(Clone, Copy)]
enum Call {
    Rest(&'static str),
    /// A path under `/v1`, and a body.
    Route,
    /// The length of the JSON, and then JSON and binary data.
    Binary,
    Grpc(&'static str),
    /// A method, a path and a content type. Each is a dry run, so that no base path is ever read.
    Admin(&'static str, &'static str, &'static str),
}

const CALLS: [Call; 15] = [
    Call::Rest("/v1/models/m:predict"),
    Call::Rest("/v1/models/m:classify"),
    Call::Rest("/v1/models/m:regress"),
    Call::Rest("/v2/models/m/infer"),
    Call::Route,
    Call::Binary,
    Call::Grpc("tensorflow.serving.PredictionService/Predict"),
    Call::Grpc("tensorflow.serving.PredictionService/Classify"),
    Call::Grpc("tensorflow.serving.PredictionService/MultiInference"),
    Call::Grpc("tensorflow.serving.PredictionService/GetModelMetadata"),
    Call::Grpc("inference.GRPCInferenceService/ModelInfer"),
    Call::Admin("POST", "", "application/json"),
    Call::Admin("POST", "", "application/yaml"),
    Call::Admin("PATCH", "/kept", "application/merge-patch+json"),
    Call::Admin("PATCH", "/kept", "application/json-patch+json"),
];

struct Server {
    /// The addresses of REST, gRPC and the admin port.
    ports: [String; 3],
    http1: Client,
    http2: Client,
}

impl Server {
    fn start() -> Result<Self> {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let (root, [rest, grpc, admin]) = (std::fs::canonicalize("../..")?, ports);
        let flags = format!("--host=127.0.0.1 --rest_api_port={rest} --port={grpc} --admin_port={admin}");
        let mut flags: Vec<_> = flags.split(' ').map(String::from).collect();
        flags.extend(["--model_name=m", "--registry=registry", "--max_request_bytes=1048576"].map(String::from));
        flags.extend([format!("--model_base_path={}/model", root.display()), "--model_root=registry".into()]);
        _ = std::fs::remove_dir_all("registry");
        std::fs::create_dir("registry")?;
        std::thread::spawn(|| assert_eq!(tfuse_serve::main(flags, |_| Ok(None)), 0));
        while std::net::TcpStream::connect(("127.0.0.1", admin)).is_err() {
            std::thread::sleep(Duration::from_millis(50));
        }

        let client = || ClientBuilder::new().no_proxy().redirect(reqwest::redirect::Policy::none());
        let ports = ports.map(|port| format!("http://127.0.0.1:{port}"));
        let server = Self { ports, http1: client().build()?, http2: client().http2_prior_knowledge().build()? };
        let (metadata, spec) = (json!({"name": "kept"}), json!({"basePath": "none"}));
        let kept = json!({"apiVersion": "tfuse.dev/v1", "kind": "Model", "metadata": metadata, "spec": spec});
        let create = server.http1.post(format!("{}{MODELS}", server.ports[2])).body(kept.to_string());
        create.header("content-type", "application/json").send()?.error_for_status()?;
        Ok(server)
    }
}

pub fn request(data: &[u8]) -> Result<()> {
    static SERVER: LazyLock<Server> = LazyLock::new(|| Server::start().unwrap());
    let Server { ports: [rest, grpc, admin], http1, http2 } = &*SERVER;
    let (call, data) = choose(&CALLS, data)?;
    let [head, body] = parts(data);
    let request = match call {
        Call::Rest(path) => http1.post(format!("{rest}{path}")).body(data.to_vec()),
        Call::Route => {
            let method = if body.is_empty() { Method::GET } else { Method::POST };
            http1.request(method, format!("{rest}/v1/{}", str::from_utf8(head)?)).body(body.to_vec())
        }
        Call::Binary => {
            let request = http1.post(format!("{rest}/v2/models/m/infer"));
            request.header("inference-header-content-length", head.len()).body([head, body].concat())
        }
        Call::Grpc(method) => {
            let frame = [&[0][..], &u32::try_from(data.len())?.to_be_bytes(), data].concat();
            http2.post(format!("{grpc}/{method}")).header("content-type", "application/grpc").body(frame)
        }
        Call::Admin(method, path, kind) => {
            let request = http1.request(method.parse()?, format!("{admin}{MODELS}{path}?dryRun=All"));
            request.header("content-type", kind).body(data.to_vec())
        }
    };
    let response = request.send()?;
    assert_ne!(response.status(), 500, "{}", response.text()?);
    Ok(response.bytes().map(drop)?)
}
