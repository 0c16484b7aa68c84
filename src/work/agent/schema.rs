//! Answer schemas, generated from the types, in the shape that every model API takes: no references, every
//! field required, null for absent, and nothing extra.

use std::fmt;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::pure::events::{Build, Position, Reply, Review, Step};

/// A model writes fields in the schema's order, so what it has seen comes before what it concludes.
const ORDER_OF_THOUGHT: &str = "findings finding dimension criterion path line quote script shows evidence scenario repro \
    title reason rationale text met answers scores concerns missing question summary severity remedy fix \
    replacement position kind score confidence recommendation status";

/// Shows a schema with each object's fields in the order of its `required`. A `Value` alone sorts them.
pub struct InOrder<'a>(pub &'a Value);

struct Fields<'a>(Vec<(&'a String, &'a Value)>);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, schema)| (name, InOrder(schema))))
    }
}

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keywords = match self.0 {
            Value::Array(items) => return serializer.collect_seq(items.iter().map(InOrder)),
            Value::Object(keywords) => keywords,
            other => return other.serialize(serializer),
        };
        let mut map = serializer.serialize_map(None)?;
        for (keyword, value) in keywords {
            match (value.as_object().filter(|_| keyword == "properties"), self.0["required"].as_array()) {
                (Some(fields), Some(order)) => {
                    let mut fields = Vec::from_iter(fields);
                    fields.sort_by_key(|(name, _)| {
                        order.iter().position(|one| one == *name).unwrap_or(usize::MAX)
                    });
                    map.serialize_entry(keyword, &Fields(fields))?;
                }
                _ => map.serialize_entry(keyword, &InOrder(value))?,
            }
        }
        map.end()
    }
}

impl fmt::Display for InOrder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text =
            if f.alternate() { serde_json::to_string_pretty(self) } else { serde_json::to_string(self) };
        f.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

pub fn for_step(step: Step) -> Value {
    let positions: &[Position] = match step {
        Step::Build => return portable::<Build>(),
        Step::Review => return portable::<Review>(),
        Step::Synthesis => &[Position::Concede, Position::Partial, Position::Rebut, Position::Unsure],
        Step::Defence => &[Position::Concede, Position::Partial, Position::Rebut],
        Step::Refute => &[Position::Concede, Position::Rebut, Position::Unsure],
        Step::Judge => &[Position::Fix, Position::Dismiss, Position::Human],
    };
    let mut schema = portable::<Reply>();
    schema["properties"]["answers"]["items"]["properties"]["position"]["enum"] = json!(positions);
    if step != Step::Synthesis {
        schema["properties"] = json!({ "answers": schema["properties"]["answers"] });
        schema["required"] = json!(["answers"]);
    }
    schema
}

pub fn portable<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    tighten(&mut schema);
    schema
}

fn tighten(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, _| {
        ["type", "enum", "properties", "items", "anyOf", "description"].contains(&keyword.as_str())
    });
    // Anthropic's strict mode refuses an enum that has null among its words.
    if let Some(Value::Array(words)) = keywords.get_mut("enum")
        && words.pop_if(|last| last.is_null()).is_some()
    {
        let either = json!([{ "type": "string", "enum": keywords.remove("enum") }, { "type": "null" }]);
        keywords.remove("type");
        keywords.insert("anyOf".into(), either);
    }
    keywords.get_mut("items").into_iter().for_each(tighten);
    keywords.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(tighten);
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(tighten);
        let mut names = Vec::from_iter(properties.keys());
        names.sort_by_key(|name| ORDER_OF_THOUGHT.split_whitespace().position(|word| word == *name));
        let required = json!(names);
        keywords.extend([("required".into(), required), ("additionalProperties".into(), false.into())]);
    }
}
