//! Conversations and tools written in the chat completions format.

use serde_json::{Value, json};

use crate::model::{Assistant, Message, Request};

/// Many templates allow only one system message, and need the user and the assistant to take turns.
pub fn messages(request: &Request, reasoning_field: Option<&str>) -> Vec<Value> {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in &request.messages {
        match message {
            Message::User { text } => match messages.last_mut().filter(|last| last["role"] == "user") {
                Some(last) => last["content"] = format!("{}\n\n{text}", text_of(&last["content"])).into(),
                None => messages.push(json!({"role": "user", "content": text})),
            },
            Message::Assistant(message) => messages.push(assistant(message, reasoning_field)),
            Message::ToolResult { call_id, text, .. } => {
                messages.push(json!({"role": "tool", "tool_call_id": call_id, "content": text}));
            }
        }
    }
    messages
}

pub fn assistant(message: &Assistant, reasoning_field: Option<&str>) -> Value {
    let mut wire = json!({"role": "assistant", "content": message.text});
    if let Some(field) = reasoning_field.filter(|_| !message.reasoning.is_empty()) {
        wire[field] = message.reasoning.as_str().into();
    }
    if !message.calls.is_empty() {
        let calls = message.calls.iter().map(|call| {
            let arguments = Value::from(call.arguments.clone()).to_string();
            json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
        });
        wire["tool_calls"] = calls.collect();
    }
    wire
}

/// Content is a string, a list of parts, or null.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

/// The field's name and its text. Some vLLM releases send both names, and read back only the newer one.
pub fn reasoning_of(message: &Value) -> Option<(&'static str, &str)> {
    let text = |field| message[field].as_str().filter(|text| !text.is_empty());
    ["reasoning", "reasoning_content"].into_iter().find_map(|field| Some((field, text(field)?)))
}
