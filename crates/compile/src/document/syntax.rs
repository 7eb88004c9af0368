//! JSON or YAML, as a tree.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::text::utf8;

pub(super) const MAX_BYTES: usize = 64 << 20;
/// The same as `serde_json`'s.
const MAX_DEPTH: usize = 128;
const MAX_YAML_NODES: usize = 5_000_000;
/// How many events of YAML its aliases may repeat.
const BASE_REPLAYS: usize = 50_000;
const REPLAYS_PER_BYTE: usize = 32;
const MAX_REPLAYS: usize = 1_000_000;

pub(super) fn parse(bytes: &[u8]) -> Result<Value, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    let text = utf8(bytes)?;
    // The YAML parser has no setting that takes a tagged timestamp as text.
    tree(text).or_else(|cause| match without_non_text(text).replace(" !!timestamp ", " !!str ") {
        mended if mended == text => Err(cause),
        mended => tree(&mended),
    })
}

/// `text` with U+FFFD for each control character and each escape of half a surrogate pair. Generators copy
/// them from source comments, and the parsers would refuse the whole document over one.
fn without_non_text(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let (length, is_text) = match unit(rest) {
            Some(0xd800..0xdc00) if matches!(rest.get(6..).and_then(unit), Some(0xdc00..0xe000)) => {
                (12, true)
            }
            Some(0xd800..0xe000) => (6, false),
            _ if rest.starts_with("\\\\") => (2, true),
            // A NUL is the sign of another encoding, so it stays an error.
            _ => (first.len_utf8(), !first.is_control() || "\0\t\n\r\u{85}".contains(first)),
        };
        let (piece, after) = rest.split_at(length);
        mended.push_str(if is_text { piece } else { "\u{fffd}" });
        rest = after;
    }
    mended
}

fn tree(text: &str) -> Result<Value, String> {
    match text.trim_start().chars().next() {
        None => Err("it is empty".into()),
        Some('<') => {
            Err("it is HTML or XML: name the JSON or YAML document, not the page that shows it".into())
        }
        Some('{' | '/') => json(text),
        Some(_) => yaml(text, MAX_YAML_NODES).map_err(|cause| format!("it cannot be read as YAML: {cause}")),
    }
}

fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).or_else(|cause| {
        let line = text.lines().nth(cause.line().saturating_sub(1)).unwrap_or_default();
        let rest = line.get(cause.column().saturating_sub(1)..).unwrap_or_default();
        // YAML may take such a comment for a part of the next key, and lose that member.
        if rest.starts_with("//") || rest.starts_with("/*") {
            return Err(format!("line {} has a comment, which JSON does not allow: remove it", cause.line()));
        }
        // YAML's flow style starts like JSON.
        yaml(text, MAX_YAML_NODES).map_err(|_| format!("it is not valid JSON: {cause}"))
    })
}

fn yaml(text: &str, max_nodes: usize) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        // `NO`, `on` and `007` are common in enums, as strings.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // As in JSON.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        ignore_binary_tag_for_string: true,
        with_snippet: false,
        // A small file that repeats this much is an explosion, and is refused the sooner.
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: (BASE_REPLAYS + REPLAYS_PER_BYTE * text.len()).min(MAX_REPLAYS),
        },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: max_nodes,
            max_events: 2 * max_nodes,
            // One anchor may serve every operation. The limit on replayed events stops an explosion.
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map(|Tree(value)| value)
}

/// A `Value` that takes an integer past 64 bits as a float, as it does from JSON. `Value` itself
/// refuses one from YAML, and documents have them: `i64::MIN` as JavaScript rounds it, for one.
struct Tree(Value);

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor).map(Self)
    }
}

struct TreeVisitor;

macro_rules! visit_scalars {
    ($($method:ident($written:ty) as $kept:ty),*) => {$(
        fn $method<E>(self, value: $written) -> Result<Value, E> {
            Ok(Value::from(value as $kept))
        }
    )*};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON has too")
    }

    visit_scalars! {
        visit_bool(bool) as bool, visit_str(&str) as &str, visit_f64(f64) as f64,
        visit_i64(i64) as i64, visit_u64(u64) as u64, visit_i128(i128) as f64, visit_u128(u128) as f64
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Tree(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, Tree(value))) = access.next_entry::<Option<String>, _>()? {
            members.insert(key.unwrap_or_else(|| "null".into()), value);
        }
        Ok(members.into())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn yaml_has_a_limit_of_nodes() {
        // The list is a node too.
        let list = |items| super::yaml(&"- a\n".repeat(items), 100);
        list(99).unwrap();
        let error = list(100).unwrap_err().to_string();
        assert!(error.to_lowercase().contains("nodes"), "{error}");
    }
}
