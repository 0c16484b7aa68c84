//! Answer schemas, generated from the types, in the shape that every model API takes: no references, every
//! field required, null for absent, and nothing extra.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::events::{Build, Position, Reply, Review, Step};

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
    keywords.get_mut("items").into_iter().for_each(tighten);
    keywords.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(tighten);
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(tighten);
        let required = json!(properties.keys().collect::<Vec<_>>());
        keywords.extend([("required".into(), required), ("additionalProperties".into(), false.into())]);
    }
}
