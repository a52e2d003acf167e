//! The names in a client's certificate.

use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// Its URIs, without `spiffe://`; or else its DNS names; or else its common name. It has been verified already.
pub fn identities(der: &[u8]) -> Vec<String> {
    let Ok(certificate) = Certificate::from_der(der) else { return Vec::new() };
    let body = certificate.tbs_certificate();
    let Ok(alternatives) = body.get_extension::<SubjectAltName>() else { return Vec::new() };
    let (mut uris, mut hosts) = (Vec::new(), Vec::new());
    for name in alternatives.into_iter().flat_map(|(_, names)| names.0) {
        match name {
            GeneralName::UniformResourceIdentifier(uri) => {
                uris.push(uri.as_str().trim_start_matches("spiffe://").to_owned());
            }
            GeneralName::DnsName(host) => hosts.push(host.as_str().to_owned()),
            _ => {}
        }
    }
    let common = body.subject().common_name().ok().flatten().map(|name| name.value().into_owned());
    [uris, hosts, common.into_iter().collect()].into_iter().find(|names| !names.is_empty()).unwrap_or_default()
}
