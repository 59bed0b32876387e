//! Checks a call's arguments against a tool's JSON Schema. The model's client has already read any JSON
//! that came as text; the conversions here are the others that Pi makes.

use serde_json::{Map, Value};

/// `at` is the path of the object within the arguments, for the message.
pub fn conform_object(object: &mut Map<String, Value>, schema: &Value, at: &str) -> Result<(), String> {
    let path = |key: &str| if at.is_empty() { key.to_owned() } else { format!("{at}.{key}") };
    object.retain(|_, value| !value.is_null());
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(missing) = required.find(|key| !object.contains_key(*key)) {
        return Err(format!("`{}` is missing", path(missing)));
    }
    for (key, value) in object {
        match schema["properties"].get(key) {
            Some(schema) => conform(value, schema, &path(key))?,
            None if schema["additionalProperties"] == false => {
                return Err(format!("`{}` is unknown", path(key)));
            }
            None => {}
        }
    }
    Ok(())
}

fn conform(value: &mut Value, schema: &Value, at: &str) -> Result<(), String> {
    if let Some(choices) = schema["anyOf"].as_array() {
        let fit = |choice| {
            let mut candidate = value.clone();
            conform(&mut candidate, choice, at).ok().map(|()| candidate)
        };
        *value = choices.iter().find_map(fit).ok_or(format!("`{at}` is none of the allowed values"))?;
    }
    if let Some(kind) = schema["type"].as_str() {
        convert(value, kind);
        match (kind, &mut *value) {
            ("object", Value::Object(object)) => conform_object(object, schema, at)?,
            ("array", Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    conform(item, &schema["items"], &format!("{at}[{index}]"))?;
                }
            }
            ("integer", Value::Number(number)) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => {}
            ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => {}
            _ => return Err(format!("`{at}` must be of type {kind}")),
        }
    }
    let allowed =
        schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref));
    match allowed {
        Some(allowed) if !allowed.contains(value) => {
            Err(format!("`{at}` must be one of {}", Value::from(allowed)))
        }
        _ => Ok(()),
    }
}

fn convert(value: &mut Value, kind: &str) {
    match (kind, &*value) {
        ("string", Value::Number(_) | Value::Bool(_)) => *value = value.to_string().into(),
        ("array", single) if !single.is_array() => *value = Value::Array(vec![value.take()]),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(mut arguments: Value) -> Result<Value, String> {
        let schema = json!({"type": "object", "required": ["path"], "properties": {
            "path": {"type": "string"},
            "limit": {"type": "integer"},
            "all": {"type": "boolean"},
            "mode": {"anyOf": [{"const": "a"}, {"enum": ["b"]}]},
            "edits": {"type": "array", "items": {"type": "object", "required": ["old"]}},
        }});
        conform_object(arguments.as_object_mut().unwrap(), &schema, "").map(|()| arguments)
    }

    #[test]
    fn near_misses_are_converted() {
        assert_eq!(
            check(json!({"path": 7, "limit": 3, "all": true, "mode": null, "edits": {"old": 1}})),
            Ok(json!({"path": "7", "limit": 3, "all": true, "edits": [{"old": 1}]}))
        );
    }

    #[test]
    fn errors_name_the_argument() {
        for (arguments, problem) in [
            (json!({}), "`path` is missing"),
            (json!({"path": "a", "limit": 1.5}), "`limit` must be of type integer"),
            (json!({"path": "a", "mode": "c"}), "`mode` is none of the allowed values"),
            (json!({"path": "a", "edits": [{}]}), "`edits[0].old` is missing"),
        ] {
            assert_eq!(check(arguments).unwrap_err(), problem);
        }
    }
}
