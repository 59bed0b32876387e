//! Any model as an OpenAI endpoint. [`Translator`] converts both ways with no socket; [`Proxy`] serves it.

mod answer;
mod chat;
mod server;

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Map;

pub use answer::Answer;
pub use chat::Chat;
pub use server::{OnReply, Proxy};

use super::{Assistant, Message, Reply, Request};

const REMEMBERED_REPLIES: usize = 1024;
/// No client has a tool of this name, so none runs a call to it.
const UNRUNNABLE_TOOL: &str = "invalid_call";

/// What a client gets for a call that must not run. The wire format has no way to say so.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultyCalls {
    /// No call, and the reason in the reply's text. Safe for any client.
    Withhold,
    /// A call to a tool that does not exist, so that the client's loop goes on. The model then reads its own
    /// call and the reason, as it would under the native agent.
    Disarm,
}

/// Remembers what the wire format cannot carry (signed thinking, faults) until a client sends the history back.
pub struct Translator {
    model_name: String,
    faulty_calls: FaultyCalls,
    replies: Mutex<VecDeque<Assistant>>,
}

impl Translator {
    pub fn new(model_name: impl Into<String>, faulty_calls: FaultyCalls) -> Self {
        Self { model_name: model_name.into(), faulty_calls, replies: Mutex::default() }
    }

    /// The error is the response for a request that cannot be read.
    pub fn read(&self, body: &[u8]) -> Result<Chat, Answer> {
        let mut chat = Chat::parse(body).map_err(|error| Answer::error(400, "invalid_request", &error))?;
        self.restore(&mut chat.request);
        Ok(chat)
    }

    pub fn write(&self, chat: &Chat, reply: &Reply) -> Answer {
        let mut message = reply.message.clone();
        if let Some(end) = chat.stop.iter().filter_map(|stop| message.text.find(stop)).min() {
            message.text.truncate(end);
        }
        if self.faulty_calls == FaultyCalls::Withhold {
            for call in message.calls.extract_if(.., |call| call.fault.is_some()) {
                let note = format!("{}\n\n[{}: {}]", message.text, call.name, call.fault.unwrap_or_default());
                message.text = note.trim_start().into();
            }
        }
        if !message.calls.is_empty() {
            let mut replies = self.replies();
            replies.push_front(message.clone());
            replies.truncate(REMEMBERED_REPLIES);
        }
        for call in message.calls.iter_mut().filter(|call| call.fault.is_some()) {
            (call.name, call.arguments) = (UNRUNNABLE_TOOL.into(), Map::new());
        }
        Answer::reply(chat, &self.model_name, &message, reply)
    }

    fn restore(&self, request: &mut Request) {
        let replies = self.replies();
        let mut faulty = HashMap::new();
        for message in &mut request.messages {
            match message {
                Message::Assistant(assistant) => {
                    let Some(sent) = replies.iter().find(|sent| is_same_reply(sent, assistant)) else {
                        continue;
                    };
                    assistant.echo = sent.echo.clone();
                    for (call, sent) in assistant.calls.iter_mut().zip(&sent.calls) {
                        if let Some(fault) = &sent.fault {
                            *call = sent.clone();
                            faulty.insert(&sent.id, (&sent.name, fault));
                        }
                    }
                }
                Message::ToolResult { call_id, name, text, is_error } => {
                    if let Some((tool, fault)) = faulty.remove(call_id) {
                        (*name, *text, *is_error) = (tool.clone(), fault.clone(), true);
                    }
                }
                Message::User { .. } => {}
            }
        }
    }

    fn replies(&self) -> MutexGuard<'_, VecDeque<Assistant>> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ids alone are not enough: some servers number calls from zero in every conversation.
fn is_same_reply(sent: &Assistant, returned: &Assistant) -> bool {
    sent.calls.len() == returned.calls.len()
        && sent.calls.iter().zip(&returned.calls).all(|(sent, returned)| {
            sent.id == returned.id
                && match sent.fault {
                    Some(_) => returned.name == UNRUNNABLE_TOOL,
                    None => sent.name == returned.name && sent.arguments == returned.arguments,
                }
        })
}
