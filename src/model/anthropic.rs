//! Anthropic's Messages format.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::remote::{Dialect, Draft, Endpoint, Facts, Failure, Provider};
use super::repair::RawCall;
use super::{Assistant, Finish, Message, ModelConfig, Request};

/// The field is required, so a request that sets no limit gets this one.
const DEFAULT_MAX_TOKENS: u32 = 8192;

pub struct Anthropic {
    facts: Facts,
    most_output_tokens: u32,
}

#[async_trait]
impl Dialect for Anthropic {
    const PROVIDER: Provider = Provider {
        base_url: "https://api.anthropic.com",
        key_env: "ANTHROPIC_API_KEY",
        key_header: "x-api-key",
        key_prefix: "",
        headers: &[("anthropic-version", "2023-06-01")],
        completion_path: "/messages",
    };

    async fn discover(endpoint: &mut Endpoint, config: &ModelConfig) -> Result<(Self, Facts), Failure> {
        let Some(model) = config.model_name() else {
            return Err(Failure::fatal("api = \"anthropic\" needs a model", "set model to the model's id"));
        };
        endpoint.base = format!("{}/v1", endpoint.root());
        let about = endpoint.get(&format!("{}/models/{model}", endpoint.base)).await?.unwrap_or_default();
        let size = |field: &str| u32::try_from(about[field].as_u64()?).ok().filter(|size| *size > 0);
        let facts = Facts {
            model: model.into(),
            context_window: size("max_input_tokens"),
            settings: [("server".into(), "Anthropic".into())].into(),
            ..Facts::default()
        };
        Ok((Self { facts: facts.clone(), most_output_tokens: size("max_tokens").unwrap_or(u32::MAX) }, facts))
    }

    /// A hosted model has no settings to change.
    async fn facts(&self, endpoint: &Endpoint, _: &ModelConfig) -> Result<Facts, Failure> {
        endpoint.get(&format!("{}/models/{}", endpoint.base, self.facts.model)).await?;
        Ok(self.facts.clone())
    }

    fn body(&self, request: &Request, max_tokens: u32) -> Value {
        let max_tokens = if max_tokens == 0 { DEFAULT_MAX_TOKENS } else { max_tokens };
        let mut body = json!({
            "model": self.facts.model,
            "max_tokens": max_tokens.min(self.most_output_tokens),
            "messages": messages(request),
            "stream": true,
        });
        if !request.system.is_empty() {
            body["system"] = request.system.as_str().into();
        }
        if !request.tools.is_empty() {
            let tools = request.tools.iter().map(
                |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
            );
            body["tools"] = tools.collect();
            // Writing to the cache costs extra, which pays only when more turns follow.
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        body
    }

    fn overrule(&self, request: &Request, body: &mut Value) {
        if let Some(fields) = body.as_object_mut().filter(|_| request.terse) {
            fields.remove("thinking");
        }
    }

    fn absorb(&self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => absorb_usage(&event["message"]["usage"], draft),
            "content_block_start" => absorb_block(&event["content_block"], draft),
            "content_block_delta" => absorb_delta(&event["delta"], draft),
            "message_delta" => absorb_end(&event["delta"], &event["usage"], draft),
            "message_stop" => draft.is_closed = true,
            _ if event["content"].is_array() => {
                for block in event["content"].as_array().into_iter().flatten() {
                    absorb_block(block, draft);
                }
                absorb_end(event, &event["usage"], draft);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Neighbours of one role become one message, as every result must be in the message after its call.
fn messages(request: &Request) -> Vec<Value> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in &request.messages {
        let (role, blocks) = match message {
            Message::User { text } => ("user", text_block(text).into_iter().collect()),
            Message::Assistant(assistant) => ("assistant", assistant_blocks(assistant)),
            Message::ToolResult { call_id, text, is_error, .. } => {
                let text = if text.is_empty() { "(no output)" } else { text };
                let block = json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error});
                ("user", vec![block])
            }
        };
        match turns.last_mut() {
            Some((last_role, content)) if *last_role == role => {
                content.extend(blocks);
                content.sort_by_key(|block| block["type"] != "tool_result");
            }
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

fn assistant_blocks(message: &Assistant) -> Vec<Value> {
    let thinking = message.echo.as_array().into_iter().flatten().cloned();
    let calls = message
        .calls
        .iter()
        .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}));
    thinking.chain(text_block(&message.text)).chain(calls).collect()
}

/// Blank text blocks are refused.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn absorb_block(block: &Value, draft: &mut Draft) {
    let text = |field: &str| block[field].as_str().unwrap_or_default();
    match text("type") {
        "text" => draft.text += text("text"),
        "thinking" | "redacted_thinking" => {
            draft.reasoning += text("thinking");
            draft.thinking.push(block.clone());
        }
        "tool_use" => {
            let given = block["input"].as_object().is_some_and(|input| !input.is_empty());
            let arguments = if given { block["input"].to_string() } else { String::new() };
            draft.calls.push(RawCall { id: text("id").into(), name: text("name").into(), arguments });
        }
        _ => {}
    }
}

fn absorb_delta(delta: &Value, draft: &mut Draft) {
    draft.text += delta["text"].as_str().unwrap_or_default();
    draft.reasoning += delta["thinking"].as_str().unwrap_or_default();
    if let Some((call, piece)) = draft.calls.last_mut().zip(delta["partial_json"].as_str()) {
        call.arguments += piece;
    }
    for field in ["thinking", "signature"] {
        if let Some((block, piece)) = draft.thinking.last_mut().zip(delta[field].as_str()) {
            match &mut block[field] {
                Value::String(text) => *text += piece,
                absent => *absent = piece.into(),
            }
        }
    }
}

fn absorb_end(end: &Value, usage: &Value, draft: &mut Draft) {
    absorb_usage(usage, draft);
    draft.finish = Some(match end["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => Finish::Length,
        _ => Finish::Stop,
    });
}

/// Counts are running totals, and the later events may leave some out.
fn absorb_usage(usage: &Value, draft: &mut Draft) {
    let count = |field: &str| usage[field].as_u64().unwrap_or_default().min(u32::MAX.into());
    let cached = count("cache_read_input_tokens");
    let prompt = count("input_tokens") + count("cache_creation_input_tokens") + cached;
    draft.usage.prompt_tokens = draft.usage.prompt_tokens.max(prompt);
    draft.usage.cached_tokens = draft.usage.cached_tokens.max(cached);
    draft.usage.output_tokens = draft.usage.output_tokens.max(count("output_tokens"));
}
