//! Writes a reply or an error as a chat completions response.

use serde_json::{Value, json};

use super::Chat;
use crate::error::Error;
use crate::model::openai::wire;
use crate::model::{Assistant, Finish, ModelError, Reply, repair};

pub(super) const EVENT_STREAM: &str = "text/event-stream";

/// A whole HTTP response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Answer {
    pub(super) fn json(status: u16, body: &Value) -> Self {
        Self { status, content_type: "application/json", body: body.to_string() }
    }

    pub fn error(status: u16, code: &str, error: &Error) -> Self {
        let hint = error.hint.as_ref().map_or_default(|hint| format!(" ({hint})"));
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        Self::json(
            status,
            &json!({"error": {"message": format!("{error}{hint}"), "type": kind, "code": code}}),
        )
    }

    pub fn failure(failure: &ModelError) -> Self {
        match failure {
            // Clients recognise overflow by OpenAI's code, or by the words "exceeds the context window".
            ModelError::Overflow => {
                Self::error(400, "context_length_exceeded", &Error::new(failure.to_string()))
            }
            ModelError::OutOfTime => Self::error(400, "out_of_time", &Error::new(failure.to_string())),
            ModelError::Unavailable(error) | ModelError::Fatal(error) => {
                Self::error(502, "upstream_error", error)
            }
        }
    }

    /// `message` stands in for the reply's own.
    pub(super) fn reply(chat: &Chat, model: &str, message: &Assistant, reply: &Reply) -> Self {
        let finish = match reply.finish {
            Finish::Length => "length",
            Finish::Stop if message.calls.is_empty() => "stop",
            Finish::Stop => "tool_calls",
        };
        let usage = json!({
            "prompt_tokens": reply.usage.prompt_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "total_tokens": reply.usage.prompt_tokens + reply.usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        });
        let (id, created) = (format!("chatcmpl-{}", repair::call_id()), jiff::Timestamp::now().as_second());
        let object = if chat.stream { "chat.completion.chunk" } else { "chat.completion" };
        let document = |choices: Value| json!({"id": id, "object": object, "created": created, "model": model, "choices": choices});
        let mut message = wire::assistant(message, Some("reasoning_content"));
        if !chat.stream {
            let mut whole = document(json!([{"index": 0, "message": message, "finish_reason": finish}]));
            whole["usage"] = usage;
            whole["repairs"] = json!(reply.repairs);
            return Self::json(200, &whole);
        }

        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        for (index, call) in calls.into_iter().flatten().enumerate() {
            call["index"] = index.into();
        }
        let mut events = vec![
            document(json!([{"index": 0, "delta": message, "finish_reason": null}])),
            document(json!([{"index": 0, "delta": {}, "finish_reason": finish}])),
        ];
        events[1]["repairs"] = json!(reply.repairs);
        if chat.stream_usage {
            events.push(document(json!([])));
            events[2]["usage"] = usage;
        }
        let body = events.iter().map(event).chain([event("[DONE]")]).collect();
        Self { status: 200, content_type: EVENT_STREAM, body }
    }

    /// For a stream whose status has already been sent.
    pub(super) fn into_events(self) -> String {
        if self.content_type == EVENT_STREAM { self.body } else { event(self.body) }
    }
}

fn event(data: impl std::fmt::Display) -> String {
    format!("data: {data}\n\n")
}
