//! Gives arguments the types that the tool's schema asks for.

use serde_json::{Map, Value};

use super::json;

/// A value from a format that has only text. It stays text unless the schema wants something else.
pub fn from_text(text: &str, schema: &Value) -> Value {
    let mut value = Value::from(text);
    fit(&mut value, schema, &mut Vec::new());
    value
}

pub fn fit_all(arguments: &mut Map<String, Value>, schema: &Value, repairs: &mut Vec<&'static str>) {
    for (name, value) in arguments {
        fit(value, &schema["properties"][name], repairs);
    }
}

fn fit(value: &mut Value, schema: &Value, repairs: &mut Vec<&'static str>) {
    if !allows(schema, value)
        && let Some((converted, repair)) = convert(value, schema, repairs)
    {
        *value = converted;
        repairs.push(repair);
    }
    match value {
        Value::Object(fields) => fit_all(fields, schema, repairs),
        Value::Array(items) => items.iter_mut().for_each(|item| fit(item, &schema["items"], repairs)),
        _ => {}
    }
}

fn convert(value: &Value, schema: &Value, repairs: &mut Vec<&'static str>) -> Option<(Value, &'static str)> {
    let converted = match value {
        Value::String(text) => match json::read(text) {
            Ok(parsed) if parsed.rest.trim().is_empty() && allows(schema, &parsed.value) => {
                repairs.extend(parsed.repairs);
                (parsed.value, "json_in_string")
            }
            _ => (serde_json::from_str(&text.to_lowercase()).ok().filter(is_scalar)?, "scalar_in_string"),
        },
        Value::Object(_) if names_type(schema, "array") => (vec![value.clone()].into(), "item_for_array"),
        // A list where a command belongs has no one meaning as text; a file's JSON content has.
        Value::Object(_) => (serde_json::to_string_pretty(value).ok()?.into(), "object_for_string"),
        _ => return None,
    };
    allows(schema, &converted.0).then_some(converted)
}

fn is_scalar(value: &Value) -> bool {
    value.is_number() || value.is_boolean() || value.is_null()
}

fn allows(schema: &Value, value: &Value) -> bool {
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return choices.iter().any(|choice| allows(choice, value));
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if !number.is_f64() && names_type(schema, "integer") => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    schema["type"].is_null() || names_type(schema, kind)
}

fn names_type(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|one| one == kind))
}
