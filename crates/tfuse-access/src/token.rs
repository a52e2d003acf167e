//! Bearer tokens, which are JWTs that a local key has signed.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use itertools::Itertools;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use parking_lot::RwLock;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// Checking a signature takes longer than most predictions do.
const MAX_REMEMBERED: usize = 4096;
const MAX_TOKEN_BYTES: usize = 16 << 10;
/// An issuer's clock may be ahead of ours.
const EARLY_SECONDS: f64 = 60.0;

#[derive(Default)]
pub(crate) struct Issuers {
    pub known: Vec<Issuer>,
    verified: RwLock<HashMap<String, Arc<Token>>>,
}

pub(crate) struct Issuer {
    pub name: String,
    /// With none, any will do.
    pub audiences: Vec<String>,
    pub keys: Vec<Key>,
}

pub(crate) struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl Key {
    /// The keys for signatures in a JSON Web Key Set. As RFC 7517 asks, one that cannot be used spoils no other.
    pub fn all_in(json: &[u8]) -> Result<Vec<Self>> {
        let set: Value = serde_json::from_slice(json).context("the key set is not JSON")?;
        let read = |(position, json): (usize, &Value)| {
            let read = || {
                let jwk: Jwk = serde_json::from_value(json.clone())?;
                ensure!(json["k"] != "", "the secret is empty");
                let algorithm = json["alg"].as_str().map(str::parse).transpose()?;
                Ok(Self { key: DecodingKey::from_jwk(&jwk)?, algorithm, id: jwk.common.key_id })
            };
            read().with_context(|| format!("keys[{position}]"))
        };
        let listed = set["keys"].as_array().context("a key set has a list named 'keys'")?;
        let signing = listed.iter().enumerate().filter(|(_, it)| it["use"] != "enc");
        let (keys, faults): (Vec<_>, Vec<_>) = signing.map(read).partition_result();
        if keys.is_empty() {
            return Err(faults.into_iter().next().context("the key set has no key for signatures")?);
        }
        Ok(keys)
    }

    /// The library holds the algorithm to the key's kind, so that a public key cannot pass for a secret.
    fn claims(&self, text: &str, header: &Header) -> Option<Value> {
        let is_other = self.id.as_ref().zip(header.kid.as_ref()).is_some_and(|(own, named)| own != named);
        if is_other || self.algorithm.is_some_and(|own| own != header.alg) {
            return None;
        }
        let mut signature_only = Validation::new(header.alg);
        (signature_only.validate_exp, signature_only.validate_aud) = (false, false);
        signature_only.required_spec_claims.clear();
        Some(jsonwebtoken::decode(text, &self.key, &signature_only).ok()?.claims)
    }
}

pub struct Token {
    claims: Value,
    principal: Option<String>,
}

impl Token {
    /// `issuer/subject`.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    /// A string, or those in a list. Scopes and permissions are lists that may be written with spaces.
    pub(crate) fn claim(&self, path: &[String]) -> Vec<&str> {
        match path.iter().fold(&self.claims, |value, key| &value[key]) {
            Value::String(words) if path == ["scope"] || path == ["permission"] => words.split(' ').collect(),
            Value::String(text) => vec![text],
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        }
    }

    fn check_time(&self, now: SystemTime) -> Result<(), &'static str> {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let time = |name| self.claims.get(name).map(|it| it.as_f64().ok_or("the token's times are not numbers"));
        match (time("nbf").transpose()?, time("exp").transpose()?) {
            (_, Some(end)) if end <= now => Err("the token has expired"),
            (Some(start), _) if start > now + EARLY_SECONDS => Err("the token is not valid yet"),
            _ => Ok(()),
        }
    }
}

impl Issuers {
    pub fn authenticate(&self, headers: &HeaderMap, now: SystemTime) -> Result<Option<Arc<Token>>, &'static str> {
        let bearers = headers.get_all(AUTHORIZATION).iter().filter_map(|value| {
            let (scheme, rest) = value.as_bytes().split_at_checked("Bearer ".len())?;
            (scheme.eq_ignore_ascii_case(b"Bearer ") && !self.known.is_empty()).then(|| rest.trim_ascii())
        });
        let Some(text) = bearers.at_most_one().map_err(|_| "there is more than one token")? else { return Ok(None) };
        let text =
            str::from_utf8(text).ok().filter(|it| it.len() <= MAX_TOKEN_BYTES).ok_or("the token is not a JWT")?;
        let remembered = self.verified.read().get(text).cloned();
        let token = remembered.map_or_else(|| self.verify(text), Ok)?;
        token.check_time(now).map(|()| Some(token))
    }

    fn verify(&self, text: &str) -> Result<Arc<Token>, &'static str> {
        let header = jsonwebtoken::decode_header(text).map_err(|_| "the token is not a signed JWT")?;
        if has_critical_extensions(text) {
            return Err("the token's header has 'crit', and no extension is supported");
        }
        let mut failure = "no known key has signed the token";
        for issuer in &self.known {
            let Some(claims) = issuer.keys.iter().find_map(|key| key.claims(text, &header)) else { continue };
            let principal = claims["sub"].as_str().map(|subject| format!("{}/{subject}", issuer.name));
            let token = Token { claims, principal };
            let audiences = token.claim(&["aud".to_owned()]);
            if token.claims["iss"] != issuer.name {
                failure = "the token's issuer does not own its key";
            } else if !issuer.audiences.is_empty() && !issuer.audiences.iter().any(|it| audiences.contains(&&**it)) {
                failure = "the token is for another audience";
            } else {
                let mut verified = self.verified.write();
                if verified.len() == MAX_REMEMBERED {
                    verified.clear();
                }
                return Ok(Arc::clone(verified.entry(text.to_owned()).or_insert(Arc::new(token))));
            }
        }
        Err(failure)
    }
}

/// RFC 7515 makes such a token invalid for a reader that does not know them. The library drops the field.
fn has_critical_extensions(token: &str) -> bool {
    let header = token.split('.').next().and_then(|header| BASE64_URL_SAFE_NO_PAD.decode(header).ok());
    header.and_then(|json| serde_json::from_slice::<Value>(&json).ok()).is_some_and(|it| it.get("crit").is_some())
}
