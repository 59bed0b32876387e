//! Tools for a student whose template has none: calls are fenced blocks, and results come back as user turns.

pub(crate) mod block;
mod call;
mod prompt;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

pub(crate) use self::prompt::describe;
use super::{
    Assistant, Finish, Message, Model, ModelError, Profile, Reply, Request, ToolCall, ToolSpec, repair,
};
use crate::digest;

const CUT_OFF: &str = "The block was cut off by the output limit and did not run. Write a shorter one.";

pub struct TextTools {
    inner: Arc<dyn Model>,
    profile: Profile,
}

impl TextTools {
    pub fn new(inner: Arc<dyn Model>) -> Self {
        let mut profile = inner.profile().clone();
        // The wording changes results, so trials made with another wording must not be paired with these.
        let wording = digest::of(prompt::wording());
        profile.settings.insert("tool_format".into(), format!("text {}", digest::short(&wording)));
        Self { inner, profile }
    }
}

#[async_trait]
impl Model for TextTools {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn seat(&self, team: &str) -> Option<Arc<dyn Model>> {
        Some(Arc::new(Self::new(self.inner.seat(team)?)))
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if request.terse {
            return self.inner.complete_until(request, Arc::new(has_whole_answer)).await;
        }
        if request.tools.is_empty() {
            return self.inner.complete(request).await;
        }
        let tools = request.tools.clone();
        let call_is_whole = move |text: &str| call::first(text, &tools).is_some_and(|call| call.is_whole);
        let reply = self.inner.complete_until(&as_text(request), Arc::new(call_is_whole)).await?;
        Ok(with_call(reply, &request.tools))
    }
}

fn has_whole_answer(text: &str) -> bool {
    let start = text.find(['{', '[']);
    match block::all(text).next().filter(|block| start.is_none_or(|at| block.span.start < at)) {
        Some(block) => block.is_whole,
        None => start.is_some_and(|at| repair::json::read(&text[at..]).is_ok()),
    }
}

/// The same request with no tools, and with roles that alternate.
fn as_text(request: &Request) -> Request {
    let mut messages = Vec::new();
    for message in &request.messages {
        let (text, from_model) = match message {
            Message::User { text } => (text.clone(), false),
            Message::ToolResult { text, is_error, .. } => (prompt::result(text, *is_error), false),
            Message::Assistant(assistant) => (as_written(assistant, &request.tools), true),
        };
        match (messages.last_mut(), from_model) {
            (Some(Message::User { text: last }), false)
            | (Some(Message::Assistant(Assistant { text: last, .. })), true) => {
                last.push_str("\n\n");
                last.push_str(&text);
            }
            (_, true) => messages.push(Message::Assistant(Assistant { text, ..Assistant::default() })),
            (_, false) => messages.push(Message::User { text }),
        }
    }
    Request {
        system: prompt::system(&request.system, &request.tools),
        messages: prompt::with_example(messages, &request.tools),
        tools: Vec::new(),
        ..request.clone()
    }
}

/// The model's own text, which keeps the prompt cache valid, unless a harness has edited the turn since.
fn as_written(assistant: &Assistant, tools: &[ToolSpec]) -> String {
    if let (Some(written), [past]) = (assistant.echo["written"].as_str(), assistant.calls.as_slice())
        && let Some(call) = call::first(written, tools)
        && written[..call.span.start].trim() == assistant.text
        && (call.name == past.name && call.arguments == past.arguments)
    {
        return written.to_owned();
    }
    let blocks = assistant.calls.iter().map(|call| match call.arguments.get("command") {
        Some(Value::String(command)) if call.name == call::SHELL => block::fence(call::SHELL, command),
        _ => block::fence(call::LABEL, &format!("{} {}", call.name, json!(call.arguments))),
    });
    let prose = Some(assistant.text.clone()).filter(|text| !text.is_empty());
    prose.into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// Turns the reply's first call from text into a `ToolCall`, and drops whatever the model invented after it.
fn with_call(mut reply: Reply, tools: &[ToolSpec]) -> Reply {
    let text = &reply.message.text;
    let Some(mut call) = call::first(text, tools) else {
        repair::recover_calls(&mut reply, tools);
        return reply;
    };
    if call.is_whole {
        reply.finish = Finish::Stop;
    } else if reply.finish == Finish::Length {
        call.fault = Some(CUT_OFF.into());
    } else {
        call.repairs.push("unclosed_block");
    }
    if !text[call.span.end..].trim().is_empty() {
        call.repairs.push("text_after_call");
    }
    reply.repairs.extend(call.repairs.into_iter().map(String::from));
    reply.message = Assistant {
        text: text[..call.span.start].trim().to_owned(),
        echo: json!({ "written": text[..call.span.end] }),
        calls: vec![ToolCall {
            id: repair::call_id(),
            name: call.name,
            arguments: call.arguments,
            fault: call.fault,
        }],
        reasoning: reply.message.reasoning.clone(),
    };
    reply
}
