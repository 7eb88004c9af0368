//! Where an operation's requests go.

use serde_json::Value;
use url::Url;

use super::Context;
use crate::document::{entries, items, prose, scalar};
use crate::text::{has_credentials, http_url};

/// The first usable server of the nearest list, with no slash at the end.
pub(super) fn find(context: &Context, [item, path, operation]: [&Value; 3]) -> Option<String> {
    let root = context.document.root();
    // A document's URL may hold the credentials that fetch it, which must stay out of the bundle.
    let home =
        context.url.as_ref().and_then(|url| http_url(&(url.origin().ascii_serialization() + url.path())));
    let addresses = if context.document.is_swagger() {
        vec![swagger_address(root, operation, home.as_ref())]
    } else {
        let servers = [operation, path, item, root].map(|owner| items(&owner["servers"]));
        let nearest = servers.into_iter().find(|servers| !servers.is_empty());
        nearest.map_or_else(|| vec!["/".into()], |servers| servers.iter().filter_map(address).collect())
    };
    addresses.iter().filter(|address| !address.contains(['{', '}'])).find_map(|address| {
        let url = match &home {
            None if address.starts_with("//") => http_url(&format!("https:{address}")),
            None => http_url(address),
            Some(home) => http_url(home.join(address).ok()?.as_str()),
        };
        let url = url.filter(|url| !has_credentials(url))?;
        if http_url(address).is_none() && !address.starts_with("//") {
            context.lent_host.set(true);
        }
        Some(url.origin().ascii_serialization() + url.path().trim_end_matches('/'))
    })
}

/// A server's URL, with its variables at their defaults.
fn address(server: &Value) -> Option<String> {
    let mut address = prose(&server["url"])?.to_owned();
    for (name, variable) in entries(&server["variables"]) {
        if let Some(value) = scalar(&variable["default"]).or_else(|| scalar(&variable["enum"][0])) {
            address = address.replace(&format!("{{{name}}}"), &value);
        }
        // Defaults that name other variables could grow without end.
        if address.len() > usize::from(u16::MAX) {
            return None;
        }
    }
    Some(address)
}

fn swagger_address(root: &Value, operation: &Value, home: Option<&Url>) -> String {
    let base_path = prose(&root["basePath"]).unwrap_or_default().trim_start_matches('/');
    let Some(host) = prose(&root["host"]).map(|host| host.trim_end_matches('/')) else {
        return format!("/{base_path}");
    };
    if host.contains("://") {
        return format!("{host}/{base_path}");
    }
    let schemes = items(operation.get("schemes").unwrap_or(&root["schemes"]));
    let is_offered = |scheme: &&str| schemes.iter().filter_map(prose).any(|s| s.eq_ignore_ascii_case(scheme));
    let scheme = ["https", "http"].into_iter().find(is_offered).or(home.map(Url::scheme)).unwrap_or("https");
    format!("{scheme}://{host}/{base_path}")
}
