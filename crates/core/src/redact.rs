//! Keeps a source's credentials and variables out of its results, even when the API echoes them.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use http::Uri;
use memchr::memmem;
use serde::de::IgnoredAny;

use crate::bundle::Template;
use crate::json::{Tokens, quote, unquote};
use crate::jsonrpc::{Object, Raw};
use crate::outbound::COMPONENT;
use crate::platform::Secrets;

pub(crate) const MASK: &str = "[redacted]";
/// A shorter value, such as a version, is no secret, and hiding it would garble every reply.
const MIN_SECRET_BYTES: usize = 4;
/// A shorter secret turns up inside other words by chance, so it is hidden only where it stands alone.
const DISTINCT_BYTES: usize = 8;
/// From this length, a piece of a URL is taken for a token rather than a word such as `api`.
const URL_TOKEN_BYTES: usize = 16;
/// The members of MCP's messages that hold the upstream's own data, in which the protocol expects no number.
const PAYLOADS: [&str; 2] = ["structuredContent", "data"];
const CREDENTIAL_WORDS: [&str; 7] = ["auth", "cookie", "key", "passw", "secret", "sig", "token"];

/// The ways in which a source's secrets may be written, longest first.
#[derive(Default)]
pub(crate) struct Redactor(Vec<String>);

impl Redactor {
    /// `target` is the request's URL. Its origin is no secret: replies are full of links to it.
    pub(crate) fn new(
        headers: &[(String, Template)],
        url: Option<&Template>,
        others: &[Template],
        secrets: &dyn Secrets,
        target: &Uri,
    ) -> Self {
        let values = |template: &Template| -> Vec<String> {
            template.variables().filter_map(|name| secrets.get(name)).collect()
        };
        let mut redactor = Self(Vec::new());
        for (name, template) in headers {
            let whole = names_credential(name).then(|| template.render(secrets).ok()).flatten();
            values(template).iter().chain(&whole).for_each(|value| redactor.add_header_value(value.trim()));
        }
        others.iter().flat_map(values).for_each(|value| redactor.add_header_value(value.trim()));
        let authority = target.authority().map_or("", |authority| authority.as_str());
        for value in url.into_iter().flat_map(values) {
            match value.trim().split_once(authority) {
                Some((_, rest)) => redactor.add_url_tokens(rest),
                None if authority.contains(value.trim().rsplit("://").next().unwrap_or_default()) => {}
                None => redactor.add(value.trim()),
            }
        }
        redactor.sorted()
    }

    /// For what a program answers. Its variables are often paths and names that its answers need, so
    /// only those that are named like credentials are hidden.
    pub(crate) fn of_program(args: &[Template], env: &[(String, Template)], secrets: &dyn Secrets) -> Self {
        let settings = args
            .iter()
            .map(|template| ("", template))
            .chain(env.iter().map(|(name, template)| (name.as_str(), template)));
        let mut redactor = Self(Vec::new());
        for (setting, template) in settings {
            for (name, value) in template.variables().filter_map(|name| Some((name, secrets.get(name)?))) {
                // The password of a connection string.
                let password =
                    value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'));
                redactor.add(password.map_or("", |(_, password)| password));
                if names_credential(setting) || names_credential(name) {
                    redactor.add_header_value(value.trim());
                }
            }
        }
        redactor.sorted()
    }

    /// Hides every variable of these settings.
    pub(crate) fn of_variables<'a>(
        settings: impl Iterator<Item = &'a Template>,
        secrets: &dyn Secrets,
    ) -> Self {
        let mut redactor = Self(Vec::new());
        let values = settings.flat_map(Template::variables).filter_map(|name| secrets.get(name));
        values.for_each(|value| redactor.add_header_value(value.trim()));
        redactor.sorted()
    }

    /// Hides these too.
    pub(crate) fn with(mut self, secrets: impl IntoIterator<Item = String>) -> Self {
        secrets.into_iter().for_each(|secret| self.add_header_value(secret.trim()));
        self.sorted()
    }

    fn sorted(mut self) -> Self {
        self.0.sort_unstable_by(|left, right| (right.len(), right).cmp(&(left.len(), left)));
        self.0.dedup();
        self
    }

    /// Cleans each value of an object. One that holds no secret stays as it is, byte for byte.
    pub(crate) fn clean_object(&self, mut object: Object) -> Object {
        let json = object.to_raw();
        // An escape can hide a secret from a plain search.
        if self.0.is_empty() || !(json.as_ref().contains(&b'\\') || self.finds_secret_in(json.as_ref())) {
            return object;
        }
        for (name, value) in std::mem::take(&mut object).iter() {
            // Elsewhere a short number is a bound or a count by chance, and clients would refuse text in its place.
            let may_be_secret =
                |token: &str| match token.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
                    true => {
                        PAYLOADS.contains(&name)
                            || self.0.iter().any(|it| it == token && it.len() >= DISTINCT_BYTES)
                    }
                    false => token.starts_with('"'),
                };
            let text = String::from_utf8_lossy(value.as_ref());
            let cleaned = Tokens::new(&text)
                .map(|token| if may_be_secret(token) { self.clean_token(token) } else { token.into() });
            object.set(self.clean(name).into_owned(), Raw::trusted(cleaned.collect::<String>()));
        }
        object
    }

    /// Like [`Self::clean`], but JSON stays JSON: a number that is a secret becomes a string.
    pub(crate) fn clean_keeping_json<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        let Cow::Owned(cleaned) = self.clean(&*text) else { return text };
        let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
        if is_json(&cleaned) || !is_json(&text) {
            return cleaned.into();
        }
        // Cleaned as text too, since a secret may span tokens.
        self.clean(Tokens::new(&text).map(|token| self.clean_token(token)).collect::<String>())
    }

    fn clean_token<'a>(&self, token: &'a str) -> Cow<'a, str> {
        match if token.starts_with('"') { unquote(token) } else { Ok(token.into()) } {
            Ok(text) if self.finds_secret_in(text.as_bytes()) => quote(&self.clean(text)).into(),
            Ok(_) => token.into(),
            Err(_) => self.clean(token),
        }
    }

    /// An API that gets `Bearer abc`, `session=abc` or a Basic password echoes only the secret itself.
    fn add_header_value(&mut self, value: &str) {
        self.add(value);
        if let Some((_scheme, token)) = value.split_once(' ') {
            self.add(token);
        }
        for (_name, piece) in value.split(';').filter_map(|pair| pair.split_once('=')) {
            if piece.len() >= DISTINCT_BYTES {
                self.add(piece);
            }
        }
        let basic = value.strip_prefix("Basic ").and_then(|pair| BASE64_STANDARD.decode(pair).ok());
        if let Some((user, password)) = String::from_utf8_lossy(&basic.unwrap_or_default()).split_once(':') {
            self.add(if password.is_empty() { user } else { password });
        }
    }

    /// Hides what looks secret in the path and query of a variable that holds a whole URL.
    fn add_url_tokens(&mut self, path_and_query: &str) {
        for piece in path_and_query.split(['/', '?', '&']) {
            let (name, value) = piece.split_once('=').unwrap_or(("", piece));
            if value.len() >= URL_TOKEN_BYTES || names_credential(name) {
                self.add(value);
            }
        }
    }

    fn add(&mut self, secret: &str) {
        if secret.len() < MIN_SECRET_BYTES {
            return;
        }
        self.0.extend([secret.to_owned(), BASE64_STANDARD_NO_PAD.encode(secret)]);
        let in_url = Cow::from(percent_encoding::utf8_percent_encode(secret, COMPONENT));
        if in_url != secret {
            let in_json = quote(secret);
            let in_json = in_json.get(1..in_json.len() - 1).unwrap_or_default();
            let in_html = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            self.0.extend([
                in_url.replace("%20", "+"),
                in_url.replace("%2F", "/"),
                in_url.replace("%2F", "%2f").replace("%2B", "%2b").replace("%3D", "%3d"),
                in_url.into_owned(),
                in_json.replace('/', "\\/"),
                in_json.to_owned(),
                in_html.replace('"', "&quot;"),
            ]);
        }
    }

    /// `beginning` without its last bytes, which may be half a secret that would not be recognized.
    pub(crate) fn without_open_end<'a>(&self, beginning: &'a [u8]) -> &'a [u8] {
        let longest = self.0.first().map_or(0, String::len);
        let mut end = beginning.len().saturating_sub(longest);
        // Nor may this cut halve a whole one.
        while let Some(start) = self.0.iter().find_map(|secret| {
            let from = (end + 1).saturating_sub(secret.len());
            Some(from + memmem::find(beginning.get(from..end + secret.len() - 1)?, secret.as_bytes())?)
        }) {
            end = start;
        }
        beginning.get(..end).unwrap_or_default()
    }

    pub(crate) fn finds_secret_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|secret| occurrences(bytes, secret).next().is_some())
    }

    pub(crate) fn clean<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        let mut text = text.into();
        for secret in &self.0 {
            let (mut cleaned, mut done) = (String::new(), 0);
            for start in occurrences(text.as_bytes(), secret) {
                cleaned.extend([text.get(done..start).unwrap_or_default(), MASK]);
                done = start + secret.len();
            }
            if done > 0 {
                text = (cleaned + text.get(done..).unwrap_or_default()).into();
            }
        }
        text
    }
}

pub(crate) fn names_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
}

fn occurrences(bytes: &[u8], secret: &str) -> impl Iterator<Item = usize> {
    memmem::find_iter(bytes, secret).filter(move |&start| {
        let (before, after) = (bytes.get(..start).unwrap_or_default(), bytes.get(start + secret.len()));
        let follows_escape = matches!(before, [.., b'\\', _] | [.., b'%', _, _]);
        let follows_word = before.last().is_some_and(u8::is_ascii_alphanumeric) && !follows_escape;
        secret.len() >= DISTINCT_BYTES || !(follows_word || after.is_some_and(u8::is_ascii_alphanumeric))
    })
}
