//! Messages and events in the shape that Pi shows to extensions.

use serde_json::{Value, json};

use crate::model::{Assistant, Finish, Message, Reply, ToolCall};

pub fn parts(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// The text of a `content` field, which is a string or a list of parts.
pub fn text(content: &Value) -> String {
    content.as_str().map_or_else(|| joined(content, "text"), String::from)
}

fn joined(content: &Value, field: &str) -> String {
    let parts = content.as_array().into_iter().flatten();
    parts.filter_map(|part| part[field].as_str()).collect::<Vec<_>>().join("\n")
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": parts(text)})
}

/// The message that a `custom_message` entry, or one returned from `before_agent_start`, turns into.
pub fn custom(entry: &Value) -> Value {
    json!({"role": "custom", "customType": entry["customType"], "content": entry["content"]})
}

pub fn assistant(reply: &Reply) -> Value {
    let Assistant { text, reasoning, calls, echo } = &reply.message;
    let thinking = (!reasoning.is_empty()).then(|| json!({"type": "thinking", "thinking": reasoning}));
    let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let call = |call: &ToolCall| json!({"type": "toolCall", "id": call.id, "name": call.name, "arguments": call.arguments});
    let stop_reason = match reply.finish {
        Finish::Length => "length",
        Finish::Stop if calls.is_empty() => "stop",
        Finish::Stop => "toolUse",
    };
    let usage = reply.usage;
    json!({
        "role": "assistant",
        "content": thinking.into_iter().chain(text).chain(calls.iter().map(call)).collect::<Vec<_>>(),
        "stopReason": stop_reason,
        "usage": {
            "input": usage.prompt_tokens.saturating_sub(usage.cached_tokens),
            "cacheRead": usage.cached_tokens,
            "output": usage.output_tokens,
            "totalTokens": usage.prompt_tokens + usage.output_tokens,
        },
        "echo": echo,
    })
}

/// Adds the fields that name a call.
pub fn about(call: &ToolCall, mut fields: Value) -> Value {
    fields["toolCallId"] = call.id.as_str().into();
    fields["toolName"] = call.name.as_str().into();
    fields
}

pub fn tool_result(call: &ToolCall, text: &str, is_error: bool) -> Value {
    about(call, json!({"role": "toolResult", "content": parts(text), "isError": is_error}))
}

/// The payload of the `tool_result` event.
pub fn result_event(call: &ToolCall, text: &str, is_error: bool) -> Value {
    about(call, json!({"input": call.arguments, "content": parts(text), "isError": is_error}))
}

pub fn execution_end(call: &ToolCall, text: &str, is_error: bool) -> Value {
    about(call, json!({"result": {"content": parts(text)}, "isError": is_error}))
}

/// Adds the fields of an event at which a block may add messages and ask for another turn.
pub fn boundary(mut fields: Value) -> Value {
    fields["entries"] = json!([]);
    fields["continue"] = false.into();
    fields["outcome"] = "completed".into();
    fields
}

/// What the model is sent for a message. As in Pi, a custom message is a user message.
pub fn message(value: &Value) -> Message {
    let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let content = &value["content"];
    match value["role"].as_str() {
        Some("assistant") => {
            let calls = content.as_array().into_iter().flatten().filter(|part| part["type"] == "toolCall");
            let call = |part: &Value| ToolCall {
                id: string(&part["id"]),
                name: string(&part["name"]),
                arguments: part["arguments"].as_object().cloned().unwrap_or_default(),
                fault: None,
            };
            Message::Assistant(Assistant {
                text: text(content),
                reasoning: joined(content, "thinking"),
                calls: calls.map(call).collect(),
                echo: value["echo"].clone(),
            })
        }
        Some("toolResult") => Message::ToolResult {
            call_id: string(&value["toolCallId"]),
            name: string(&value["toolName"]),
            text: text(content),
            is_error: value["isError"] == true,
        },
        _ => Message::User { text: text(content) },
    }
}
