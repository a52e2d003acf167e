use super::*;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use std::time::{Duration, UNIX_EPOCH};

const NOW: u64 = 1_000_000;

fn read(specs: &[Value]) -> anyhow::Result<Rules> {
    let document = |kind, name: String, spec: &Value| json!({"apiVersion": "security.istio.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let mut documents: Vec<_> =
        (0..).zip(specs).map(|(n, it)| document("AuthorizationPolicy", format!("p{n}"), it)).collect();
    let issuer = json!({"jwtRules": [{"issuer": "us", "audiences": ["tfuse"], "jwksUri": "keys"}]});
    documents.push(document("RequestAuthentication", "tokens".into(), &issuer));
    // The secret is `key`.
    let read_file = &|_: &str| Ok(br#"{"keys": [{"kty": "oct", "k": "a2V5"}]}"#.to_vec());
    Rules::read(&documents, &Means { has_tls: true, has_client_certificates: true, read_file })
}

fn request(path: &str, headers: &[(&str, &str)]) -> Request {
    let builder = headers.iter().fold(http::Request::post(path), |builder, &(name, value)| builder.header(name, value));
    let peer = Peer {
        address: "::ffff:10.1.2.3".parse().ok(),
        local: "10.0.0.1:8501".parse().ok(),
        identities: vec!["cluster.local/ns/shop/sa/web".into()],
        server_name: None,
    };
    Request::new(peer.into(), &builder.body(()).unwrap(), 1)
}

fn bearer(claims: &Value, secret: &str) -> String {
    let key = EncodingKey::from_secret(secret.as_bytes());
    format!("bearer {}", jsonwebtoken::encode(&Header::default(), claims, &key).unwrap())
}

fn authenticate(rules: &Rules, request: &Request, now: u64) -> Result<Option<Arc<Token>>, &'static str> {
    rules.authenticate(request, UNIX_EPOCH + Duration::from_secs(now))
}

fn matches(rule: &Value, path: &str) -> bool {
    let claims = json!({"iss": "us", "sub": "ann", "aud": "tfuse", "scope": "read write", "org": {"teams": ["ml"]}});
    let token = bearer(&claims, "key");
    let headers = [("host", "Models.Example:80"), ("x-forwarded-for", "1.1.1.1, 2.2.2.2"), ("authorization", &token)];
    let (rules, request) = (read(&[json!({"rules": [rule]})]).unwrap(), request(path, &headers));
    let token = authenticate(&rules, &request, NOW).unwrap();
    rules.decide(&request, token.as_deref(), Subject::Model("ranker")) == Verdict::Allowed
}

#[test]
fn each_field_matches_and_its_not_form_does_the_opposite() {
    let cases = [
        ("from", "principals", "spiffe://cluster.local/ns/shop/*", "*/sa/admin"),
        ("from", "namespaces", "shop", "sh"),
        ("from", "serviceAccounts", "shop/web", "shop/we"),
        ("from", "requestPrincipals", "us/ann", "them/*"),
        ("from", "ipBlocks", "10.1.0.0/16", "2.2.2.2"),
        ("from", "ipBlocks", "::ffff:10.1.2.0/120", "::/0"),
        ("from", "remoteIpBlocks", "2.2.2.2", "1.1.1.1"),
        ("to", "hosts", "*.EXAMPLE:80", "models.example"),
        ("to", "ports", "08501", "850"),
        ("to", "methods", "post", "GET"),
        ("to", "paths", "*", "/v2"),
        ("to", "models", "rank*", "Ranker"),
    ];
    for (key, field, hit, miss) in cases {
        let part = if key == "from" { "source" } else { "operation" };
        let rule = |field: &str, values: &[&str]| json!({key: [{part: {field: values}}]});
        let negated = format!("not{}{}", field[..1].to_uppercase(), &field[1..]);
        let rules =
            [rule(field, &[miss, hit]), rule(field, &[miss]), rule(&negated, &[miss, hit]), rule(&negated, &[miss])];
        assert_eq!(rules.map(|rule| matches(&rule, "/v2/models")), [true, false, false, true], "{field}");
    }
}

#[test]
fn conditions_read_headers_and_claims() {
    let when = |key, value| matches(&json!({"when": [{"key": key, "values": [value]}]}), "/");
    assert!(when("request.auth.claims[scope]", "write") && when("request.auth.claims[org][teams]", "ml"));
    assert!(when("request.headers[X-Forwarded-For]", "1.1*") && when("destination.ip", "10.0.0.0/8"));
    assert!(!when("request.headers[other]", "*") && !when("request.auth.presenter", "*"));
}

#[test]
fn a_path_matches_however_routing_lets_it_be_spelled() {
    let cases = [
        ("/v1/models/m:predict", "/V1/Models/%6d:PREDICT", true),
        ("/V1/MODELS/m:Predict", "/v1/models/m:predict", true),
        ("/v1/models/m:predict", "/v1/models/M:predict", false),
        ("/v1/models/m:predict", "/v1/models/m%3Apredict", false),
        ("/v1/models/m/metadata", "/v1/models/m%2Fmetadata", false),
        ("/v1/models/m/metadata", "/v1/models/m%252Fmetadata", false),
        ("/v1/models/m/versions/1*", "/v1/models/m/VERSIONS/+001:predict", true),
        ("/v1/models/m/labels/a/metadata", "/v1/models/m/Labels/%61/METADATA", true),
        ("/v1/models", "/v1/MODELS//?x=1", true),
        ("/v1/models/*", "/v1/models/m", true),
        ("*:Predict", "/v1/models/m:PREDICT", true),
        ("/v2/models/a:b/versions/2/infer", "/v2/models/a%3Ab/versions/%30%32/infer", true),
        ("/v2/models/{*}/infer", "/v2/models/m/infer", true),
        ("/v2/models/{*}/infer", "/v2/models/m/versions/1/infer", false),
        ("/v2/models/{**}/infer", "/v2/models/m/versions/1/infer", true),
        ("/v2/models/{**}/infer", "/v2/models/infer", false),
        ("/v2/{*}/{**}", "/v2/models/", true),
    ];
    for (pattern, path, expected) in cases {
        assert_eq!(matches(&json!({"to": [{"operation": {"paths": [pattern]}}]}), path), expected, "{pattern} {path}");
    }
}

#[test]
fn denials_come_first_and_an_unknown_model_gets_the_benefit_of_the_doubt() {
    let on = |action, model| json!({"action": action, "rules": [{"to": [{"operation": {"models": [model]}}]}]});
    let (both, request) = (read(&[on("ALLOW", "a*"), on("DENY", "ab"), on("AUDIT", "b")]).unwrap(), request("/", &[]));
    let subjects = [Subject::Model("a"), Subject::Model("ab"), Subject::Model("b"), Subject::NoModel, Subject::Unknown];
    let expected =
        [Verdict::Allowed, Verdict::Denied("p1", 0), Verdict::NotAllowed, Verdict::NotAllowed, Verdict::Allowed];
    assert_eq!(subjects.map(|subject| both.decide(&request, None, subject)), expected);
    assert_eq!(both.observers(&request, None, Subject::Model("b")), ["p2"]);
    let is_open = |spec| read(&[spec]).unwrap().decide(&request, None, Subject::NoModel) == Verdict::Allowed;
    assert!(is_open(on("DENY", "a")) && is_open(json!({"rules": [{}]})) && !is_open(json!({})));
}

#[test]
fn a_token_must_be_signed_current_and_ours() {
    let rules = read(&[json!({})]).unwrap();
    let outcome = |change: Value, secret, now| {
        let mut claims = json!({"iss": "us", "sub": "ann", "aud": ["other", "tfuse"], "exp": NOW + 1});
        claims.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        authenticate(&rules, &request("/", &[("authorization", &bearer(&claims, secret))]), now).err()
    };
    assert_eq!(outcome(json!({}), "key", NOW), None);
    assert_eq!(outcome(json!({}), "key", NOW + 1), Some("the token has expired"));
    assert_eq!(outcome(json!({}), "guess", NOW), Some("no known key has signed the token"));
    assert_eq!(outcome(json!({"exp": "never"}), "key", NOW), Some("the token's times are not numbers"));
    assert_eq!(outcome(json!({"nbf": NOW + 61}), "key", NOW), Some("the token is not valid yet"));
    assert_eq!(outcome(json!({"iss": "them"}), "key", NOW), Some("the token's issuer does not own its key"));
    assert_eq!(outcome(json!({"aud": "other"}), "key", NOW), Some("the token is for another audience"));
}

#[test]
fn a_refusal_names_the_policy_the_rule_and_the_cause() {
    let rule = |rule: Value| json!({"rules": [{}, rule]});
    let to = |operation: Value| rule(json!({"to": [{"operation": operation}]}));
    let from = |source: Value| rule(json!({"from": [{"source": source}]}));
    let cases = [
        (json!({"action": "DENY"}), "without rules"),
        (json!({"action": "CUSTOM"}), "'CUSTOM' cannot be enforced"),
        (json!({"selector": {}}), "'selector' cannot be enforced"),
        (rule(Value::Null), "spec.rules[1]: expected a mapping"),
        (rule(json!({"from": []})), "spec.rules[1].from: the list is empty"),
        (rule(json!({"to": null})), "spec.rules[1].to: expected a list"),
        (rule(json!({"to": [{}]})), "spec.rules[1].to[0]: 'operation' is missing"),
        (rule(json!({"when": [{"key": "source.ip"}]})), "expected 'values' or 'notValues'"),
        (rule(json!({"when": [{"key": "experimental.envoy.filters.a[b]", "values": ["c"]}]})), "cannot be enforced"),
        (to(json!({"paths": []})), "operation: it is empty"),
        (to(json!({"path": ["/"]})), "there is no field 'path'"),
        (to(json!({"hosts": [""]})), "hosts[0]: '': a value cannot be empty"),
        (to(json!({"ports": [65536]})), "from 0 to 65535"),
        (to(json!({"paths": ["/v1/models/{*}:predict"]})), "a whole segment"),
        (to(json!({"paths": ["/{**}/{*}"]})), "the last operator"),
        (to(json!({"notPaths": ["/v2/models/*/infer"]})), "only once"),
        (from(json!({"ipBlocks": ["10.0.0.0/33"]})), "expected an IP address"),
        (from(json!({"serviceAccounts": ["a/*"]})), "wildcard"),
        (from(json!({"serviceAccounts": ["a/b"], "namespaces": ["a"]})), "cannot stand beside"),
    ];
    for (spec, cause) in cases {
        let error = format!("{:#}", read(&[spec]).err().expect(cause));
        assert!(error.starts_with("policy 'p0': ") && error.contains(cause), "{error}");
    }
    assert!(read(&[]).is_err());
}

#[test]
fn a_key_that_cannot_be_used_spoils_no_other() {
    let count = |keys: &[&Value]| {
        let keys = token::Key::all_in(json!({"keys": keys}).to_string().as_bytes());
        keys.map(|keys| keys.len()).map_err(|error| format!("{error:#}"))
    };
    let (good, empty) = (json!({"kty": "oct", "k": "a2V5"}), json!({"kty": "oct", "k": ""}));
    let (other_kind, other_curve) =
        (json!({"kty": "AKP"}), json!({"kty": "EC", "crv": "P-521", "alg": "ES512", "x": "AA", "y": "AA"}));
    assert_eq!(count(&[&other_kind, &good, &other_curve, &empty]), Ok(1));
    assert_eq!(count(&[&empty, &other_kind]), Err("keys[0]: the secret is empty".into()));
}
