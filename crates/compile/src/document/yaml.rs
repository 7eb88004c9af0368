//! YAML, as the tree that its JSON would give.
//!
//! The parser is a library's. The tree is built here, since `serde-saphyr` on the same parser adds 240 KB to a
//! gzipped Worker, with tables of encodings and a renderer of errors that no option leaves out.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Number, Value};

use super::syntax::Tree;
use crate::text::shorten;

/// The same as `serde_json`'s.
const MAX_DEPTH: usize = 128;
const MAX_NODES: usize = 5_000_000;
/// How many nodes anchors and aliases may copy. A small file that repeats more is an explosion.
const BASE_COPIES: usize = 50_000;
const COPIES_PER_BYTE: usize = 32;
const MAX_COPIES: usize = 1_000_000;
/// A string counts as one more node for each this many bytes.
const NODE_BYTES: usize = 64;
const MAX_REMARKS: usize = 20;
/// What `!!` stands for.
const CORE_TAGS: &str = "tag:yaml.org,2002:";

pub(super) fn parse(text: &str) -> Result<Tree, String> {
    parse_within(text, MAX_NODES)
}

fn parse_within(text: &str, max_nodes: usize) -> Result<Tree, String> {
    let mut builder = Builder {
        events: Parser::new_from_str(text),
        place: Marker::default(),
        anchors: HashMap::new(),
        remarks: Vec::new(),
        spellings: None,
        nodes_left: max_nodes,
        copies_left: (BASE_COPIES + COPIES_PER_BYTE.saturating_mul(text.len())).min(MAX_COPIES),
    };
    match builder.document() {
        Ok(root) => Ok(Tree { root, remarks: builder.remarks }),
        Err(cause) => {
            Err(format!("{cause} at line {}, column {}", builder.place.line(), builder.place.col() + 1))
        }
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    place: Marker,
    anchors: HashMap<usize, Value>,
    remarks: Vec<String>,
    /// The scalars of the `enum` that is being read, as they are written.
    spellings: Option<Vec<String>>,
    nodes_left: usize,
    copies_left: usize,
}

impl<'a> Builder<'a> {
    /// The one document that holds anything.
    fn document(&mut self) -> Result<Value, String> {
        let mut found = Value::Null;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(found),
                event if !event.is_node() => {}
                event if found.is_null() => found = self.node(event, 0)?,
                event if event.scalar().is_some_and(|(text, _)| matches!(text, "" | "~")) => {}
                _ => return Err("it has multiple documents: the second starts".into()),
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, String> {
        let next = self.events.next().ok_or("it ends too soon")?;
        self.place = next.as_ref().map_or_else(|error| *error.marker(), |(_, span)| span.start);
        next.map(|(event, _)| event).map_err(|error| error.info())
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, String> {
        self.nodes_left = self.nodes_left.checked_sub(1).ok_or("it has too many nodes")?;
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.spellings.iter_mut().for_each(|all| all.push(value.to_string()));
                scalar(value, style, tag.as_deref())
            }
            Event::Alias { anchor_id, .. } => {
                let original = self.anchors.get(&anchor_id).ok_or("an alias is inside its own anchor")?;
                copy(original, depth, &mut self.copies_left)?
            }
            _ if depth == MAX_DEPTH => return Err(too_deep()),
            Event::SequenceStart { .. } => self.items(depth + 1)?,
            _ => self.members(depth + 1)?,
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, copy(&value, depth, &mut self.copies_left)?);
        }
        Ok(value)
    }

    fn items(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// As in JSON, the last of two members with one name stands.
    fn members(&mut self, depth: usize) -> Result<Value, String> {
        let (mut members, mut merged, mut spellings) = (Map::new(), Vec::new(), Vec::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => break,
                key => key,
            };
            let (written, line) = (key.scalar().map(|(text, _)| text.to_owned()), self.place.line());
            let merges =
                key.tag().map_or(matches!(key.scalar(), Some(("<<", ScalarStyle::Plain { .. }))), |tag| {
                    tag.suffix() == "merge"
                });
            let name = match (self.node(key, depth)?, written) {
                (Value::String(name), _) | (Value::Number(_) | Value::Bool(_), Some(name)) => name,
                (Value::Array(_) | Value::Object(_), _) => return Err("a key must be text".into()),
                (other, _) => other.to_string(),
            };
            self.spellings = (name == "enum").then(Vec::new);
            let value = self.next().and_then(|event| self.node(event, depth))?;
            spellings = self.spellings.take().unwrap_or(spellings);
            if members.get(&name).is_some_and(|earlier| *earlier != value) && self.remarks.len() < MAX_REMARKS
            {
                let name = shorten(&name, 200);
                self.remarks
                    .push(format!("line {line} repeats the key {name:?}, whose earlier value is left out"));
            }
            match value {
                value if !merges => drop(members.insert(name, value)),
                Value::Array(sources) => merged.extend(sources),
                source => merged.push(source),
            }
        }
        for source in merged.into_iter().filter(|source| !source.is_null()) {
            let Value::Object(source) = source else { return Err("`<<` can merge only mappings".into()) };
            for (name, value) in source {
                members.entry(name).or_insert(value);
            }
        }
        respell_strings(&mut members, spellings);
        Ok(members.into())
    }
}

/// In a string's `enum`, `1.10` and `True` are meant as they are written.
fn respell_strings(schema: &mut Map<String, Value>, spellings: Vec<String>) {
    if schema.get("type").is_some_and(|kind| kind == "string")
        && let Some(Value::Array(values)) = schema.get_mut("enum")
        && values.len() == spellings.len()
        && !values.iter().any(Value::is_array)
    {
        for (value, written) in values.iter_mut().zip(spellings).filter(|(value, _)| !value.is_null()) {
            *value = written.into();
        }
    }
}

fn too_deep() -> String {
    format!("its depth is more than {MAX_DEPTH} levels")
}

fn copy(original: &Value, depth: usize, left: &mut usize) -> Result<Value, String> {
    fn charge(value: &Value, name: &str, depth: usize, left: &mut usize) -> Result<(), String> {
        let bytes = name.len() + value.as_str().map_or(0, str::len);
        *left = left.checked_sub(1 + bytes / NODE_BYTES).ok_or("its aliases repeat too much")?;
        match value {
            Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => Err(too_deep()),
            Value::Array(items) => items.iter().try_for_each(|item| charge(item, "", depth + 1, left)),
            Value::Object(all) => all.iter().try_for_each(|(name, item)| charge(item, name, depth + 1, left)),
            _ => Ok(()),
        }
    }
    charge(original, "", depth, left).map(|()| original.clone())
}

/// By YAML 1.2's core schema, so `NO` and `on` are strings, which enums often have.
fn scalar(text: Cow<str>, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_typed = match tag.map(Tag::parts) {
        Some((CORE_TAGS, kind)) => matches!(kind, "null" | "bool" | "int" | "float"),
        Some(("", "!")) => false,
        _ => style.is_plain(),
    };
    match &*text {
        _ if !is_typed => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        digits => number(digits).map_or_else(|| text.into(), Value::Number),
    }
}

/// `007` is no number, nor is what JSON cannot hold. An integer past 64 bits is a float, as from JSON.
fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, unsigned.get(2..)?),
        [b'0', b'o' | b'O', ..] => (8, unsigned.get(2..)?),
        [b'0', b'b' | b'B', ..] => (2, unsigned.get(2..)?),
        [b'0', b'0'..=b'9', ..] => return None,
        [b'0'..=b'9' | b'.', ..] => (10, unsigned),
        _ => return None,
    };
    match i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-'])) {
        Some(size) => {
            let whole = if text.starts_with('-') { -size } else { size };
            Number::from_i128(whole).or_else(|| Number::from_f64(whole as f64))
        }
        None => Number::from_f64(text.parse().ok()?),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Value, String> {
        super::parse(text).map(|tree| tree.root)
    }

    fn assert_agrees(text: &str) {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            allow_numeric_underscores: false,
            non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
            duplicate_keys: serde_saphyr::options::DuplicateKeyPolicy::LastWins,
            ignore_binary_tag_for_string: true,
        };
        let expected = serde_saphyr::from_str_with_options::<Value>(text, options).ok();
        assert_eq!(parse(text).ok(), expected, "{text}");
    }

    fn nodes() -> impl Strategy<Value = String> {
        let scalar = prop_oneof![
            "[+-]?(0[xob])?[0-9a1_]{0,4}(\\.[0-9]{0,2})?([eE][+-]?[0-9]{1,2})?",
            "~|null|Null|nULL|true|TRUE|tRUE|NO|on|y|\\.nan|-\\.inf|inf|NaN|2020-01-01|1:30",
            "(|!!str |! |!own )('1'|\"a\\\\n\"|1|true|null)",
            "!!int '1'|!!bool \"true\"|!!null ~|!!binary aGk=|\\*text|\\*one|\\*two",
        ];
        scalar.prop_recursive(3, 20, 4, |node| {
            let member = prop_oneof![
                4 => ("[abc]|200|1\\.10|0x1|true|'<<'|\\*text ", node.clone()).prop_map(|(key, value)| format!("{key}: {value}")),
                1 => "<<: (\\*one|\\*two|\\[\\*one, \\*two\\]|\\{c: 5\\})",
            ];
            prop_oneof![
                prop::collection::vec(node, 0..4).prop_map(|items| format!("[{}]", items.join(" , "))),
                prop::collection::vec(member, 0..4).prop_map(|members| format!("{{{}}}", members.join(" , "))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_reads_as_serde_saphyr_does(node in nodes()) {
            assert_agrees(&format!("t: &text b\nu: &one {{a: 1, b: [2]}}\nv: &two {{<<: *one, c: 3, a: 4}}\nw: {node}\n"));
        }
    }

    #[test]
    fn odd_documents_are_read_as_serde_saphyr_does() {
        let documents = [
            "",
            "---\na: 1\n...\n",
            "a: 1\n---\nb: 2",
            "a: &a [*a]",
            "a: *b",
            "[1]: 2",
            "a: |\n  x\n",
            "<<: 1",
            "<<:",
            "a: &x 1\nb: &x 2\nc: *x",
        ];
        documents.into_iter().for_each(assert_agrees);
        assert_eq!(parse("a: 1\n---\n"), parse("a: 1"));
    }

    #[test]
    fn members_keep_their_order_and_merged_ones_follow() {
        let tree = parse("{z: 1, <<: [{m: 2, a: 2}, {m: 3, b: 3}], a: 4, z: 5}").unwrap();
        assert_eq!(tree.to_string(), r#"{"z":5,"a":4,"m":2,"b":3}"#);
    }

    #[test]
    fn an_error_names_its_place() {
        assert_eq!(parse("a: 1\n[b]: 2").unwrap_err(), "a key must be text at line 2, column 3");
    }

    #[test]
    fn yaml_has_a_limit_of_nodes() {
        // The list is a node too.
        let list = |items| parse_within(&"- a\n".repeat(items), 100);
        list(99).unwrap();
        assert!(list(100).unwrap_err().contains("too many nodes"));
    }

    #[test]
    fn aliases_add_to_the_depth() {
        let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
        let document = |depth| parse(&format!("- &a {}\n- {}", nested(100, ""), nested(depth, "*a")));
        document(27).unwrap();
        assert!(document(28).unwrap_err().contains("128 levels"));
    }
}
