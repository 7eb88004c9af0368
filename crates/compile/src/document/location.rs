//! Which file a reference names, and whether it may be read.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::text::http_url;

/// The location of `address`, a reference without its fragment, as written in the file at `base`.
pub(super) fn join(base: &str, address: &str) -> Result<String, &'static str> {
    const OTHER_KIND: &str = "is neither a relative path nor an http or https URL, and is not followed";
    let absolute = match http_url(base) {
        Some(base) => Some(base.join(address).map_err(|_| OTHER_KIND)?),
        None => Url::parse(address).ok(),
    };
    if let Some(url) = absolute {
        return http_url(url.as_str()).map(String::from).ok_or(OTHER_KIND);
    }
    let path = percent_decode_str(address).decode_utf8_lossy();
    let mut steps: Vec<_> = base.split(['/', '\\']).filter(|step| *step != ".").collect();
    steps.pop();
    for step in path.split(['/', '\\']) {
        match (step, steps.last()) {
            ("" | ".", _) => {}
            ("..", Some(&last)) if !matches!(last, "" | "..") => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    let joined = steps.join("/");
    // Without its dot, `./https://host` would be taken for a URL.
    if path.starts_with(['/', '\\']) || http_url(&joined).is_some() { Err(OTHER_KIND) } else { Ok(joined) }
}

/// Whether `location` is a path, or a URL that is one of `prefixes` or lies below one.
pub(crate) fn may_read(location: &str, prefixes: &[Url]) -> bool {
    let Some(url) = http_url(location) else { return true };
    // A server may decode these before it resolves dots.
    let hides_slash = ["%2f", "%5c"].iter().any(|slash| url.path().to_ascii_lowercase().contains(slash));
    prefixes.iter().filter(|prefix| prefix.origin() == url.origin()).any(|prefix| {
        let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') && !hides_slash)
    })
}
