"""A table of callers against every route, on a server with TLS, tokens and rules."""

import base64
import hashlib
import hmac
import http.client
import json
import ssl
import subprocess
import time
from dataclasses import dataclass

import grpc
import pytest
import trustme
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from registries import MERGE, MODELS, Registry, resource
from served import BINARY, model_list, predict_request, publish, wait_for
from tensorflow_serving.apis import classification_pb2, get_model_metadata_pb2, get_model_status_pb2, inference_pb2
from tritonclient.grpc import service_pb2

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
AUTHORITY = trustme.CA()


def encoded(part):
    return base64.urlsafe_b64encode(part if isinstance(part, bytes) else json.dumps(part).encode()).decode().rstrip("=")


MODULUS = KEY.public_key().public_numbers().n.to_bytes(256)
KEY_SET = {"keys": [{"kty": "RSA", "kid": "1", "n": encoded(MODULUS), "e": "AQAB"}]}


def token(subject, key=KEY, algorithm="RS256", header=(), **claims):
    claims = {"iss": "us", "sub": subject, "aud": "tfuse", "exp": time.time() + 3600} | claims
    signed = f"{encoded({'alg': algorithm, 'kid': '1'} | dict(header))}.{encoded(claims)}".encode()
    signatures = {
        "RS256": key.sign(signed, padding.PKCS1v15(), hashes.SHA256()),
        "HS256": hmac.digest(MODULUS, signed, hashlib.sha256),
        "none": b"",
    }
    return f"{signed.decode()}.{encoded(signatures[algorithm])}"


def certificate_for(uri):
    """trustme issues none for a URI, so one of its own is signed again."""
    plain = AUTHORITY.issue_cert("ignored.test")
    old = x509.load_pem_x509_certificate(plain.cert_chain_pems[0].bytes())
    times = [old.not_valid_before_utc, old.not_valid_after_utc]
    builder = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), old.serial_number, *times)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri)]), False)
    new = builder.sign(serialization.load_pem_private_key(AUTHORITY.private_key_pem.bytes(), None), hashes.SHA256())
    return trustme.LeafCert(plain.private_key_pem.bytes(), new.public_bytes(serialization.Encoding.PEM), [])


def document(name, spec, kind="AuthorizationPolicy"):
    return {"apiVersion": "security.istio.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def rule(source=None, **operation):
    return ({"from": [{"source": source}]} if source else {}) | (
        {"to": [{"operation": operation}]} if operation else {}
    )


def rules(admin_port):
    issuer = {"issuer": "us", "audiences": ["tfuse"], "jwksUri": "keys.json"}
    allowed = [
        rule(paths=["/v2/health/*", "/grpc.health.v1.Health/*"]),
        rule({"principals": ["corp/ns/ops/sa/admin", "named"]}),
        rule({"requestPrincipals": ["us/ann"]}, models=["open"], notPorts=[admin_port]),
        rule({"requestPrincipals": ["us/bob"]}, methods=["GET"]),
        rule({"requestPrincipals": ["us/eve"]}),
        rule({"ipBlocks": ["127.0.0.2/32"]}, paths=["/monitoring/prometheus/metrics"]),
    ]
    denied = [
        rule({"requestPrincipals": ["us/bob"]}, models=["secret"]),
        rule({"requestPrincipals": ["us/eve"]}, paths=["/v1/models/secret*", "/v2/models/secret/{**}"]),
    ]
    return [
        document("tokens", {"jwtRules": [issuer]}, "RequestAuthentication"),
        document("allowed", {"rules": allowed}),
        document("denied", {"action": "DENY", "rules": denied}),
    ]


@dataclass
class Route:
    port: str
    method: str
    path: str
    model: str | None = None
    body: object = None


def rest_routes(model):
    spelled = "".join(f"%{byte:02x}" for byte in model.encode())
    for start in (f"/v1/models/{model}", f"/V1/MODELS/{spelled}", f"/v1/models/{model}/Versions/01"):
        yield from (Route("rest", "GET", start + end, model) for end in ("", "/metadata", "/METADATA"))
        yield from (Route("rest", "POST", start + end, model) for end in (":predict", ":Classify", ":REGRESS"))
    for start in (f"/v2/models/{model}", f"/v2/models/{spelled}", f"/v2/models/{model}/versions/1"):
        yield from (Route("rest", "GET", start + end, model) for end in ("", "/ready"))
        yield Route("rest", "POST", f"{start}/infer", model)
    one = f"{MODELS}/{spelled}"
    yield from (Route("admin", "GET", it, model) for it in (one, f"{one}/status"))
    yield Route("admin", "GET", f"{MODELS}?watch=1&timeoutSeconds=1&fieldSelector=metadata.name={model}", model)
    yield Route("admin", "POST", f"{MODELS}?dryRun=All", model, resource(model))
    yield from (Route("admin", verb, f"{one}?dryRun=All", model, {}) for verb in ("PUT", "PATCH", "DELETE"))


def grpc_routes(model):
    spec, serving, v2 = {"model_spec": {"name": model}}, "/tensorflow.serving.", "/inference.GRPCInferenceService/"
    metadata = get_model_metadata_pb2.GetModelMetadataRequest(**spec, metadata_field=["signature_def"])
    requests = {
        f"{serving}PredictionService/Predict": predict_request(model, x=[[1.0, 2.0, 3.0]]),
        f"{serving}PredictionService/Classify": classification_pb2.ClassificationRequest(**spec),
        f"{serving}PredictionService/Regress": classification_pb2.ClassificationRequest(**spec),
        f"{serving}PredictionService/MultiInference": inference_pb2.MultiInferenceRequest(tasks=[spec]),
        f"{serving}PredictionService/GetModelMetadata": metadata,
        f"{serving}ModelService/GetModelStatus": get_model_status_pb2.GetModelStatusRequest(**spec),
        f"{v2}ModelInfer": service_pb2.ModelInferRequest(model_name=model),
        f"{v2}ModelReady": service_pb2.ModelReadyRequest(name=model),
        f"{v2}ModelMetadata": service_pb2.ModelMetadataRequest(name=model),
    }
    return (Route("grpc", "POST", path, model, request.SerializeToString()) for path, request in requests.items())


GENERAL = {
    "rest": "/v1/models /V1/Models/ /v2 /v2/health/live /v2/health/ready /monitoring/prometheus/metrics /other",
    "admin": f"{MODELS} /apis /apis/tfuse.dev/v1 /openapi/v3 /version /readyz",
    "grpc": """/grpc.health.v1.Health/Check /grpc.reflection.v1.ServerReflection/ServerReflectionInfo /other/Method
        /inference.GRPCInferenceService/ServerLive /inference.GRPCInferenceService/ServerReady
        /inference.GRPCInferenceService/ServerMetadata /tensorflow.serving.ModelService/HandleReloadConfigRequest""",
}
ROUTES = [Route(port, "POST" if port == "grpc" else "GET", it) for port in GENERAL for it in GENERAL[port].split()]
ROUTES += [route for model in ("open", "secret", "absent") for route in (*rest_routes(model), *grpc_routes(model))]


@dataclass
class Caller:
    """`may` is None for one whose token is not valid."""

    may: object
    token: str | None = None
    certificate: object = None
    address: str = "127.0.0.1"

    def expected(self, route):
        if self.may is None:
            return "unauthenticated"
        return "allowed" if "health" in route.path or self.may(route) else "denied"

    def over_http(self, server, route):
        context = ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())
        if self.certificate:
            self.certificate.configure_cert(context)
        port = server.admin_port if route.port == "admin" else server.rest_port
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, source_address=(self.address, 0))
        headers = {"Content-Type": MERGE if route.method == "PATCH" else "application/json", "Connection": "close"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection.request(route.method, route.path, None if route.body is None else json.dumps(route.body), headers)
        return connection.getresponse()

    def outcomes(self, server):
        identity = self.certificate and [self.certificate.private_key_pem, self.certificate.cert_chain_pems[0]]
        credentials = grpc.ssl_channel_credentials(*(pem.bytes() for pem in [AUTHORITY.cert_pem, *(identity or [])]))
        metadata = [("authorization", f"Bearer {self.token}")] if self.token else []
        with grpc.secure_channel(
            f"127.0.0.1:{server.grpc_port}", credentials, [("grpc.enable_http_proxy", 0)]
        ) as channel:
            for route in ROUTES:
                if route.port == "grpc":
                    error = channel.unary_unary(route.path).future(route.body or b"", metadata=metadata).exception()
                    code, text = (error.code().name, error.details()) if error else ("OK", "")
                    assert code != "UNAVAILABLE", text
                else:
                    with self.over_http(server, route) as response:
                        code, text = response.status, response.read().decode() if response.status == 403 else ""
                is_denied = code in (403, "PERMISSION_DENIED") and "RBAC: access denied" in text
                yield "unauthenticated" if code in (401, "UNAUTHENTICATED") else "denied" if is_denied else "allowed"


def eve_may(route):
    is_bare = route.path.startswith("/v2") and route.path.count("/") == 3
    return route.port != "rest" or route.model != "secret" or is_bare


ADMIN = Caller(lambda _: True, certificate=certificate_for("spiffe://corp/ns/ops/sa/admin"))
CALLERS = {
    "nobody": Caller(lambda _: False),
    "scraper": Caller(lambda route: "metrics" in route.path, address="127.0.0.2"),
    "admin": ADMIN,
    "common name": Caller(lambda _: True, certificate=AUTHORITY.issue_cert("someone@mail.test", common_name="named")),
    "other certificate": Caller(lambda _: False, certificate=AUTHORITY.issue_cert("guest.test", common_name="named")),
    "ann": Caller(lambda route: route.model == "open" and route.port != "admin", token("ann")),
    "bob": Caller(lambda route: route.method == "GET" and route.model != "secret", token("bob")),
    "eve": Caller(eve_may, token("eve")),
    "stranger": Caller(lambda _: False, token("Ann")),
    "expired": Caller(None, token("eve", exp=time.time() - 1)),
    "unsigned": Caller(None, token("eve", algorithm="none")),
    "wrongly signed": Caller(None, token("eve", OTHER_KEY)),
    "signed with the public key": Caller(None, token("eve", algorithm="HS256")),
    "unknown extension": Caller(None, token("eve", header={"crit": ["own"], "own": 1})),
    "other audience": Caller(None, token("eve", aud="other")),
    "admin with a bad token": Caller(None, "garbage", ADMIN.certificate),
}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, scale):
    folder, own = tmp_path_factory.mktemp("guarded"), AUTHORITY.issue_cert("127.0.0.1")
    base = publish(scale(1), folder / "root/m", 1).parent
    fields = {"server_key": own.private_key_pem, "server_cert": own.cert_chain_pems[0], "custom_ca": AUTHORITY.cert_pem}
    (folder / "ssl").write_text("\n".join(f"{key}: {json.dumps(pem.bytes().decode())}" for key, pem in fields.items()))
    (folder / "config").write_text(model_list(open=base, secret=base))
    (folder / "keys.json").write_text(json.dumps(KEY_SET))
    (folder / "rules").write_text(yaml.dump(document("closed", {})))
    flags = [
        f"--ssl_config_file={folder}/ssl",
        f"--model_config_file={folder}/config",
        f"--access_rules={folder}/rules",
    ]
    with Registry(folder, *flags) as server:
        # The rules name a port that is only now known, so this is a reload too.
        (folder / "rules").write_text(yaml.dump_all(rules(server.admin_port)))
        wait_for(lambda: ADMIN.over_http(server, ROUTES[0]).status == 200)
        yield server


@pytest.mark.parametrize("name", CALLERS)
def test_each_caller_gets_exactly_its_routes(guarded, name):
    caller = CALLERS[name]
    outcomes = zip(ROUTES, caller.outcomes(guarded), strict=True)
    assert [(route, outcome) for route, outcome in outcomes if outcome != caller.expected(route)] == []


@pytest.mark.parametrize("port", ["rest", "admin"])
def test_a_bad_token_is_challenged(guarded, port):
    with CALLERS["expired"].over_http(guarded, Route(port, "GET", "/")) as response:
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, 'Bearer error="invalid_token"')


def test_lists_leave_out_what_the_caller_may_not_get(guarded):
    def fetch(port, path):
        return json.load(CALLERS["bob"].over_http(guarded, Route(port, "GET", path)))

    assert fetch("rest", "/v1/models") == {"models": ["open"]}
    assert [model["metadata"]["name"] for model in fetch("admin", MODELS)["items"]] == ["open"]


def test_rules_reload_and_denials_are_logged_and_counted(start_registry, tmp_path):
    def deny(**operation):
        (tmp_path / "rules").write_text(yaml.dump(document("wall", {"action": "DENY", "rules": [rule(**operation)]})))

    deny(models=["m"], methods=["POST"])
    server = start_registry(f"--access_rules={tmp_path}/rules")
    server.create("n")
    server.settled("n")
    watch = server.watch()
    assert next(watch)["type"] == "ADDED"
    for text in ["", "rules: ["]:
        (tmp_path / "rules").write_text(text)
        count = len(server.log())
        wait_for(lambda count=count: len(server.log()) > count)
    deny(ports=["http"])
    wait_for(lambda: "policy 'wall': spec.rules[0].to[0].operation.ports[0]" in server.log()[-1].get("error", ""))

    assert server.post("/v1/models/m:predict", {}) == (403, {"error": "RBAC: access denied"})
    expected = {"message": "access denied", "model": "m", "address": "127.0.0.1", "cause": "policy 'wall', rule 0"}
    assert expected.items() <= server.log()[-1].items()
    assert server.metrics()['tfuse_access_denials_total{protocol="rest",reason="deny"}'] == 1

    deny(ports=[server.admin_port], methods=["GET"])
    wait_for(lambda: server.admin("GET")[0] == 403)
    server.patch("n", metadata={"labels": {"a": "b"}})
    assert [(event["type"], event["object"]["code"]) for event in watch] == [("ERROR", 403)]


@pytest.mark.parametrize(
    ("source", "cause"),
    [({"principals": ["a"]}, "custom_ca"), ({"notRequestPrincipals": ["*"]}, "RequestAuthentication")],
)
def test_a_rule_that_cannot_be_enforced_stops_the_start(tmp_path, source, cause):
    (tmp_path / "rules").write_text(yaml.dump(document("p", {"rules": [rule(source)]})))
    command = [BINARY, "serve", "--registry=registry", "--access_rules=rules", "--host=127.0.0.1"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "policy 'p'" in ended.stderr, cause in ended.stderr) == (255, True, True)
