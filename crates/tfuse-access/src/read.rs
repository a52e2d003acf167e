//! Reading AuthorizationPolicy and RequestAuthentication documents. What cannot be enforced is refused.

use crate::fields::Field;
use crate::matching::{Pattern, Rule, Test};
use crate::request::Attribute::{self, *};
use crate::token::{Issuer, Key};
use crate::{Action, Policy, Rules};
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::Value;

const API_VERSIONS: [&str; 2] = ["security.istio.io/v1", "security.istio.io/v1beta1"];
const ROOT_NAMESPACE: &str = "istio-system";
const DRY_RUN: &str = "istio.io/dry-run";

const ONE_WORKLOAD: &str = "every policy in the file applies to this server";
const TARGETS: [(&str, &str); 4] = [
    ("selector", ONE_WORKLOAD),
    ("targetRef", ONE_WORKLOAD),
    ("targetRefs", ONE_WORKLOAD),
    ("provider", "the server asks no other service"),
];

/// Each field also has a `not` form.
const SOURCE: [(&str, Attribute); 6] = [
    ("principals", Principal),
    ("requestPrincipals", RequestPrincipal),
    ("namespaces", Namespace),
    ("serviceAccounts", ServiceAccount),
    ("ipBlocks", SourceIp),
    ("remoteIpBlocks", RemoteIp),
];
const OPERATION: [(&str, Attribute); 5] =
    [("hosts", Host), ("ports", Port), ("methods", Method), ("paths", Path), ("models", Model)];

/// What the server has to enforce rules with.
pub struct Means<'a> {
    pub has_tls: bool,
    pub has_client_certificates: bool,
    /// Reads a key set, by the path that a document gives.
    pub read_file: &'a dyn Fn(&str) -> Result<Vec<u8>>,
}

impl Rules {
    pub fn read(documents: &[Value], means: &Means) -> Result<Self> {
        let mut rules = Self::default();
        let is_policy = |(_, document): &(usize, &Value)| document["kind"] == "AuthorizationPolicy";
        // Issuers come first, since policies need them.
        for (number, value) in (1..).zip(documents).sorted_by_key(is_policy) {
            let name = value["metadata"]["name"].as_str();
            let place = || name.map_or(format!("document {number}"), |name| format!("policy '{name}'"));
            rules.add(&Field { value, path: String::new() }, means).with_context(place)?;
        }
        // A file that is being rewritten is empty for a moment, which must not let everyone in.
        ensure!(!rules.policies.is_empty(), "there is no AuthorizationPolicy");
        if let Some(name) = rules.policies.iter().map(|policy| &policy.name).duplicates().next() {
            bail!("two policies are named '{name}'");
        }
        let namespaces = documents.iter().filter_map(|document| document["metadata"]["namespace"].as_str());
        if let Some([a, b]) = namespaces.filter(|&it| it != ROOT_NAMESPACE).unique().next_array() {
            bail!("the namespaces '{a}' and '{b}' cannot both be enforced: {ONE_WORKLOAD}");
        }
        Ok(rules)
    }

    fn add(&mut self, document: &Field, means: &Means) -> Result<()> {
        document.only(&["apiVersion", "kind", "metadata", "spec", "status"], &[])?;
        let version = document.require("apiVersion")?.text()?;
        ensure!(API_VERSIONS.contains(&&*version), "apiVersion must be {}, not '{version}'", API_VERSIONS[0]);
        let (metadata, spec) = (document.require("metadata")?, document.require("spec")?);
        let name = metadata.require("name")?.text()?;
        match &*document.require("kind")?.text()? {
            "AuthorizationPolicy" => {
                let namespace = metadata.value["namespace"].as_str();
                let reader = Reader { means, has_issuers: !self.issuers.known.is_empty(), namespace };
                self.policies.push(reader.policy(name, &metadata, &spec)?);
            }
            "RequestAuthentication" => {
                for rule in spec.only(&["jwtRules"], &TARGETS)?.list("jwtRules")? {
                    self.issuers.known.push(issuer(&rule, means)?);
                }
            }
            kind => bail!("the kind must be AuthorizationPolicy or RequestAuthentication, not '{kind}'"),
        }
        Ok(())
    }
}

fn issuer(rule: &Field, means: &Means) -> Result<Issuer> {
    let places =
        ["fromHeaders", "fromParams", "fromCookies"].map(|it| (it, "a token comes in the Authorization header"));
    rule.only(&["issuer", "audiences", "jwks", "jwksUri"], &places)?;
    let (json, field) = match (rule.get("jwks"), rule.get("jwksUri")) {
        (Some(field), None) => (field.text().map(String::into_bytes), field),
        (None, Some(field)) => {
            let uri = field.text()?;
            let path = uri.strip_prefix("file://").unwrap_or(&uri);
            if path.contains("://") {
                return Err(field.fault("the server fetches no keys: name a local file, or give them in 'jwks'"));
            }
            ((means.read_file)(path).context(field.path.clone()), field)
        }
        _ => return Err(rule.fault("expected either 'jwks' or 'jwksUri'")),
    };
    let audiences = rule.list("audiences")?.iter().map(Field::text).try_collect()?;
    Ok(Issuer { name: rule.require("issuer")?.text()?, audiences, keys: Key::all_in(&json?).context(field.path)? })
}

struct Reader<'a> {
    means: &'a Means<'a>,
    has_issuers: bool,
    namespace: Option<&'a str>,
}

impl Reader<'_> {
    fn policy(&self, name: String, metadata: &Field, spec: &Field) -> Result<Policy> {
        spec.only(&["action", "rules"], &TARGETS)?;
        let action = match spec.get("action").map(|action| action.text()).transpose()? {
            None => Action::Allow,
            Some(word) => match &*word.to_ascii_uppercase() {
                "ALLOW" => Action::Allow,
                "DENY" => Action::Deny,
                "AUDIT" => Action::Audit,
                _ => bail!("spec.action: '{word}' cannot be enforced; the actions are ALLOW, DENY and AUDIT"),
            },
        };
        let is_dry_run = match &metadata.value["annotations"][DRY_RUN] {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            other => other.as_str().and_then(|it| it.parse().ok()).context("istio.io/dry-run must be true or false")?,
        };
        let rules: Vec<_> = spec.list("rules")?.iter().map(|rule| self.rule(rule)).try_collect()?;
        ensure!(action != Action::Deny || !rules.is_empty(), "a DENY policy without rules would never match");
        Ok(Policy { name, action, is_dry_run, rules })
    }

    fn rule(&self, rule: &Field) -> Result<Rule> {
        rule.only(&["from", "to", "when"], &[])?;
        let mut clauses = Vec::new();
        for (key, part, fields) in [("from", "source", &SOURCE[..]), ("to", "operation", &OPERATION[..])] {
            let Some(list) = rule.get(key) else { continue };
            let alternative = |item: &Field| self.tests(&item.only(&[part], &[])?.require(part)?, fields);
            clauses.push(list.items()?.iter().map(alternative).collect::<Result<Vec<_>>>()?);
            if clauses.last().is_some_and(Vec::is_empty) {
                return Err(list.fault("the list is empty; leave it out to mean any"));
            }
        }
        for condition in rule.list("when")? {
            let key = condition.only(&["key", "values", "notValues"], &[])?.require("key")?;
            let attribute = condition_key(&key.text()?).ok_or_else(|| key.fault("this key cannot be enforced"))?;
            let tests = self.pair(&condition, ["values", "notValues"], &attribute)?;
            if tests.is_empty() {
                return Err(condition.fault("expected 'values' or 'notValues'"));
            }
            clauses.push(vec![tests]);
        }
        Ok(Rule(clauses))
    }

    /// Those of a source or an operation.
    fn tests(&self, part: &Field, fields: &[(&str, Attribute)]) -> Result<Vec<Test>> {
        let both = |name: &str| [name.to_owned(), format!("not{}{}", name[..1].to_ascii_uppercase(), &name[1..])];
        part.only(&fields.iter().flat_map(|(name, _)| both(name)).collect_vec(), &[])?;
        let pairs =
            fields.iter().map(|(name, attribute)| self.pair(part, both(name).each_ref().map(|it| &**it), attribute));
        let tests: Vec<Test> = pairs.flatten_ok().try_collect()?;
        let has = |is_kind: fn(&Attribute) -> bool| tests.iter().any(|test| is_kind(&test.attribute));
        if has(|it| matches!(it, ServiceAccount)) && has(|it| matches!(it, Principal | Namespace)) {
            return Err(part.fault("serviceAccounts cannot stand beside principals or namespaces"));
        }
        if tests.is_empty() { Err(part.fault("it is empty; leave its list out to mean any")) } else { Ok(tests) }
    }

    /// The tests of a field and of its `not` form. As in Istio, an empty list is as good as none.
    fn pair(&self, part: &Field, keys: [&str; 2], attribute: &Attribute) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        for (key, is_negated) in keys.into_iter().zip([false, true]) {
            let pattern = |item: &Field| self.pattern(attribute, item.text()?).with_context(|| item.path.clone());
            let patterns: Vec<_> = part.list(key)?.iter().map(pattern).try_collect()?;
            tests.extend((!patterns.is_empty()).then(|| Test { attribute: attribute.clone(), patterns, is_negated }));
        }
        Ok(tests)
    }

    fn pattern(&self, attribute: &Attribute, mut text: String) -> Result<Pattern> {
        let lack = match attribute {
            Principal | Namespace | ServiceAccount if !self.means.has_client_certificates => {
                Some("--ssl_config_file with a custom_ca")
            }
            ServerName if !self.means.has_tls => Some("--ssl_config_file"),
            RequestPrincipal | Claim(_) if !self.has_issuers => Some("a RequestAuthentication that has jwtRules"),
            _ => None,
        };
        if let Some(lack) = lack {
            bail!("it cannot be enforced without {lack}");
        }
        if matches!(attribute, ServiceAccount) && !text.is_empty() && !text.contains('/') {
            text = format!("{}/{text}", self.namespace.context("expected NAMESPACE/ACCOUNT")?);
        }
        Pattern::new(attribute, &text).with_context(|| format!("'{text}'"))
    }
}

fn condition_key(key: &str) -> Option<Attribute> {
    let inside = |start| key.strip_prefix(start)?.strip_suffix(']');
    if let Some(name) = inside("request.headers[") {
        return name.parse().ok().map(Header);
    }
    if let Some(names) = inside("request.auth.claims[") {
        let is_name = |name: &&str| !name.is_empty() && !name.contains(['[', ']']);
        return names
            .split("][")
            .map(|name| Some(name).filter(is_name).map(str::to_owned))
            .collect::<Option<_>>()
            .map(Claim);
    }
    Some(match key {
        "request.auth.principal" => RequestPrincipal,
        "request.auth.audiences" => Claim(vec!["aud".into()]),
        "request.auth.presenter" => Claim(vec!["azp".into()]),
        "source.ip" => SourceIp,
        "source.namespace" => Namespace,
        "source.principal" => Principal,
        "source.serviceAccount" => ServiceAccount,
        "remote.ip" => RemoteIp,
        "destination.ip" => DestinationIp,
        "destination.port" => Port,
        "connection.sni" => ServerName,
        _ => return None,
    })
}
