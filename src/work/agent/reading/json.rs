//! Finding JSON objects among whatever else was printed.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Looking inside a broken object reads its text again, so only so many are looked into.
const MAX_REOPENED: usize = 64;

/// The start of an object, as JSON has it or nearly, and the tags that models put around their reasoning.
static LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{\s*(?:["']|\w+\s*:|/[/*]|\z)|</?(?:think|thinking|reasoning)>"#).expect("a valid pattern")
});

/// Each outermost object of strict JSON in `text`, in one pass.
pub fn json_objects(mut text: &str) -> impl Iterator<Item = serde_json::Result<Value>> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            if text[1..].trim_start().starts_with('"') {
                break;
            }
            text = &text[1..];
        }
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let value = values.next()?;
        let read = match &value {
            Ok(_) => values.byte_offset(),
            Err(error) => offset_of(text, error.line(), error.column()),
        };
        text = &text[text.ceil_char_boundary(read.max(1))..];
        Some(value)
    })
}

fn offset_of(text: &str, line: usize, column: usize) -> usize {
    let lines: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    lines + column.saturating_sub(1)
}

pub enum Piece<'a> {
    Whole(Value),
    /// An object that does not parse. The whole objects inside it follow as pieces of their own.
    Broken {
        start: &'a str,
        is_cut_off: bool,
        why: String,
    },
}

/// The objects that a model wrote outside its reasoning. Comments and trailing commas are forgiven.
pub fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut reopened) = (Vec::new(), 0);
    // Where the last broken object stopped making sense. A tag before that stands inside one of its strings.
    let mut unmutated = text.len();
    while let Some(found) = LANDMARK.find(text) {
        text = &text[found.start()..];
        if let Some(tag) = found.as_str().strip_prefix('<') {
            let is_quoted = text.len() > unmutated;
            text = &text[found.len()..];
            if is_quoted {
                continue;
            } else if tag.starts_with('/') {
                // Some servers leave the opening tag out.
                pieces.clear();
            } else {
                text = text.split_once(&format!("</{tag}")).map_or("", |(_, after)| after);
            }
            continue;
        }
        let mut reader = serde_json_lenient::Deserializer::from_slice_with_options(
            text.as_bytes(),
            true,
            true,
            true,
            true,
            true,
        );
        reader.set_allow_comments(true);
        reader.set_ignore_trailing_commas(true);
        let mut values = reader.into_iter::<Merged>();
        let read = match values.next() {
            Some(Ok(Merged(value))) => {
                pieces.push(Piece::Whole(value));
                values.byte_offset()
            }
            Some(Err(error)) => {
                let end = text.floor_char_boundary(offset_of(text, error.line(), error.column()));
                let start = &text[..text.floor_char_boundary(end.max(40))];
                pieces.push(Piece::Broken { start, is_cut_off: error.is_eof(), why: error.to_string() });
                unmutated = unmutated.min(text.len() - end);
                reopened += 1;
                if reopened <= MAX_REOPENED { 1 } else { end }
            }
            None => break,
        };
        text = &text[text.ceil_char_boundary(read.max(1))..];
    }
    pieces
}

/// JSON in which a key that is given twice loses nothing: lists are joined, and other values become a list.
struct Merged(Value);

impl<'de> Deserialize<'de> for Merged {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Merging).map(Self)
    }
}

struct Merging;

impl<'de> Visitor<'de> for Merging {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Merged(item)) = list.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Merged(value))) = entries.next_entry::<String, _>()? {
            let slot = object.entry(key.trim().to_lowercase()).or_insert(Value::Null);
            if slot.is_null() {
                *slot = value;
            } else if *slot != value && !value.is_null() {
                let mut joined = into_list(slot.take());
                joined.extend(into_list(value));
                *slot = joined.into();
            }
        }
        Ok(object.into())
    }
}

fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        other => vec![other],
    }
}
