//! The credentials that sources are sent on one caller's behalf.

mod keyring;
mod tokens;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
pub(crate) use keyring::{Keyring, seal_value};
use percent_encoding::utf8_percent_encode;
pub(crate) use tokens::{Grant, Tokens};

use crate::bundle::{Credentials, Login, MissingVariable, Template};
use crate::outbound::COMPONENT;
use crate::platform::Secrets;
use crate::redact::names_credential;

/// A source's [`Credentials`], filled in for one caller.
#[derive(Clone, Default)]
pub(crate) struct Presented {
    pub(crate) headers: HeaderMap,
    /// Each is an encoded `name=value`.
    pub(crate) query: Vec<String>,
    pub(crate) grant: Option<Grant>,
}

/// Why a source's credentials cannot be filled in. It quotes no value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unusable {
    #[error(transparent)]
    Missing(#[from] MissingVariable),
    #[error("{0}")]
    Invalid(&'static str),
}

impl Keyring {
    pub(crate) fn present(&self, credentials: &Credentials) -> Result<Presented, Unusable> {
        let mut presented = Presented::default();
        for (name, value) in self.forwarded(credentials) {
            presented.headers.append(name, value.clone());
        }
        for (name, template) in &credentials.query {
            presented.query.push(format!("{}={}", encoded(name), encoded(&self.fill(template)?)));
        }
        match &credentials.login {
            Some(Login::Basic { username, password }) => {
                let username = self.fill(username)?;
                if username.contains(':') {
                    return Err(Unusable::Invalid("the username of `basic` cannot have a \":\" in it"));
                }
                let header = sensitive(&basic(&username, &self.fill(password)?));
                presented.headers.extend(header.map(|header| (AUTHORIZATION, header)));
            }
            Some(Login::Oauth(client)) => presented.grant = Some(Grant::new(client, self)?),
            None => {}
        }
        Ok(presented)
    }

    /// What must not come back from a source with these credentials, the tokens fetched so far included.
    pub(crate) fn secrets_in(&self, credentials: &Credentials) -> Vec<String> {
        let mut secrets = Vec::new();
        let params = credentials.oauth().into_iter().flat_map(|client| &client.params);
        for (name, template) in credentials.query.iter().chain(params) {
            secrets.extend(self.values_in(template));
            secrets.extend(self.fill(template).ok().filter(|_| names_credential(name)));
        }
        for (name, value) in self.forwarded(credentials) {
            // Others, such as a tenant or a language, are words that the replies need.
            let value = String::from_utf8_lossy(value.as_bytes());
            let is_token = ["Bearer ", "Basic ", "eyJ"].iter().any(|start| value.starts_with(start));
            secrets.extend((is_token || names_credential(name.as_str())).then(|| value.into()));
        }
        match &credentials.login {
            Some(Login::Basic { username, password }) => {
                // Replies are full of a user's name, but some APIs take their key in its place.
                if password.is_literal() || username.variables().any(names_credential) {
                    secrets.extend(self.values_in(username));
                }
                secrets.extend(self.values_in(password));
                if let (Ok(username), Ok(password)) = (self.fill(username), self.fill(password)) {
                    secrets.extend([basic(&username, &password), format!("{username}:{password}")]);
                }
            }
            Some(Login::Oauth(client)) => {
                secrets.extend(Grant::new(client, self).iter().flat_map(Grant::secrets));
            }
            None => {}
        }
        secrets
    }

    /// Space around it goes, such as the line break that ends a secret read from a file.
    fn fill(&self, template: &Template) -> Result<String, MissingVariable> {
        Ok(template.render(self)?.trim().into())
    }

    fn values_in<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = String> + 'a {
        template.variables().filter_map(|name| self.get(name))
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, COMPONENT).to_string()
}

fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
