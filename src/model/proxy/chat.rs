//! Reads a client's chat completions request.

use serde_json::{Value, json};

use crate::error::{Context, Error, Result};
use crate::model::openai::wire;
use crate::model::{Assistant, Message, Request, ToolCall, ToolSpec, repair};

const DEFAULT_MAX_TOKENS: u32 = 8192;

#[derive(Debug, Clone)]
pub struct Chat {
    pub request: Request,
    pub stream: bool,
    pub(super) stream_usage: bool,
    pub(super) stop: Vec<String>,
}

impl Chat {
    pub(super) fn parse(body: &[u8]) -> Result<Self> {
        let body: Value = serde_json::from_slice(body).context("the request is not JSON")?;
        if body["n"].as_u64().is_some_and(|choices| choices != 1) {
            return Err(Error::new("`n` must be 1").hint("send one request for each choice"));
        }
        if body["response_format"]["type"].as_str().is_some_and(|format| format != "text") {
            return Err(
                Error::new("`response_format` is not supported").hint("offer a tool with that schema")
            );
        }
        let mut request = Request { max_tokens: max_tokens(&body)?, ..Request::default() };
        for (at, message) in list(&body, "messages")?.iter().enumerate() {
            add_message(&mut request, message).context(format_args!("messages[{at}]"))?;
        }
        if request.messages.is_empty() {
            return Err(Error::new("`messages` must be a list with at least one user message"));
        }
        if body["tool_choice"] != "none" {
            for (at, spec) in list(&body, "tools")?.iter().enumerate() {
                request.tools.push(tool(&spec["function"]).context(format_args!("tools[{at}].function"))?);
            }
        }
        let stop = body["stop"].as_array().map_or(std::slice::from_ref(&body["stop"]), Vec::as_slice);
        Ok(Self {
            request,
            stream: body["stream"] == true,
            stream_usage: body["stream_options"]["include_usage"] == true,
            stop: stop
                .iter()
                .filter_map(Value::as_str)
                .filter(|stop| !stop.is_empty())
                .map(Into::into)
                .collect(),
        })
    }
}

fn max_tokens(body: &Value) -> Result<u32> {
    let Some(field) =
        ["max_completion_tokens", "max_tokens"].into_iter().find(|field| !body[field].is_null())
    else {
        return Ok(DEFAULT_MAX_TOKENS);
    };
    let limit = body[field].as_u64().and_then(|limit| u32::try_from(limit).ok()).filter(|limit| *limit > 0);
    limit.ok_or_else(|| Error::new(format!("`{field}` must be a whole number above 0")))
}

fn add_message(request: &mut Request, message: &Value) -> Result<()> {
    let text = content(&message["content"])?;
    let message = match string(message, "role")? {
        "system" | "developer" if request.messages.is_empty() => {
            let gap = if request.system.is_empty() { "" } else { "\n\n" };
            request.system += &format!("{gap}{text}");
            return Ok(());
        }
        // Templates refuse a system message that is not the first.
        "system" | "developer" | "user" => Message::User { text },
        "assistant" => Message::Assistant(Assistant {
            text,
            reasoning: wire::reasoning_of(message).map_or_default(|(_, text)| text.into()),
            calls: list(message, "tool_calls")?.iter().map(past_call).collect::<Result<_>>()?,
            echo: Value::Null,
        }),
        "tool" => {
            let call_id = string(message, "tool_call_id")?;
            let call = request.calls().rfind(|call| call.id == call_id);
            let call = call.ok_or_else(|| Error::new("`tool_call_id` matches no earlier call"))?;
            Message::ToolResult { call_id: call_id.into(), name: call.name.clone(), text, is_error: false }
        }
        _ => return Err(Error::new("`role` must be system, developer, user, assistant or tool")),
    };
    request.messages.push(message);
    Ok(())
}

fn content(content: &Value) -> Result<String> {
    match content {
        Value::Null | Value::String(_) => Ok(wire::text_of(content)),
        Value::Array(parts) if parts.iter().all(|part| part["text"].is_string()) => {
            Ok(wire::text_of(content))
        }
        _ => {
            Err(Error::new("`content` must be text or a list of text parts")
                .hint("leave out images and audio"))
        }
    }
}

fn past_call(call: &Value) -> Result<ToolCall> {
    let function = &call["function"];
    let arguments = match &function["arguments"] {
        Value::String(text) => repair::past_arguments(text),
        other => other.as_object().cloned().unwrap_or_default(),
    };
    Ok(ToolCall {
        id: string(call, "id")?.into(),
        name: string(function, "name")?.into(),
        arguments,
        fault: None,
    })
}

fn tool(function: &Value) -> Result<ToolSpec> {
    let parameters = Some(&function["parameters"]).filter(|schema| schema.is_object());
    Ok(ToolSpec {
        name: string(function, "name")?.into(),
        description: function["description"].as_str().unwrap_or_default().into(),
        parameters: parameters.cloned().unwrap_or_else(|| json!({"type": "object", "properties": {}})),
    })
}

fn string<'a>(object: &'a Value, field: &str) -> Result<&'a str> {
    object[field].as_str().ok_or_else(|| Error::new(format!("`{field}` must be a string")))
}

fn list<'a>(object: &'a Value, field: &str) -> Result<&'a [Value]> {
    match &object[field] {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(Error::new(format!("`{field}` must be a list"))),
    }
}
