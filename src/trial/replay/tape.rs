//! A short record of each request in a trial, enough to tell later whether another trial asks the same.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::volatile;
use crate::digest::{self, Hasher};
use crate::model::{Message, ModelError, Request};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    /// The digest of the request without its volatile values.
    pub shape: String,
    /// Those values are the first `kept` of the previous request's, and then `values`.
    kept: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<Unanswered>,
}

impl Asked {
    /// Turns the previous request's volatile values into this one's.
    pub fn update(&self, values: &mut Vec<String>) {
        values.truncate(self.kept);
        values.extend_from_slice(&self.values);
    }
}

/// How the student's own work ended a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unanswered {
    Overflow,
    OutOfTime,
}

impl Unanswered {
    pub fn of(error: &ModelError) -> Option<Self> {
        match error {
            ModelError::Overflow => Some(Self::Overflow),
            ModelError::OutOfTime => Some(Self::OutOfTime),
            ModelError::Unavailable(_) | ModelError::Fatal(_) => None,
        }
    }

    pub fn error(self) -> ModelError {
        match self {
            Self::Overflow => ModelError::Overflow,
            Self::OutOfTime => ModelError::OutOfTime,
        }
    }
}

#[derive(Default)]
pub struct Recorder {
    pub tape: Vec<Asked>,
    /// The volatile values of the latest request.
    pub values: Vec<String>,
    /// The latest request's messages, so that each is searched only once.
    read: Vec<Read>,
}

struct Read {
    message: Message,
    shape: String,
    values: Vec<String>,
}

impl Recorder {
    pub fn record(&mut self, request: &Request) -> &Asked {
        let known = self.read.iter().zip(&request.messages).take_while(|(read, now)| read.message == **now);
        self.read.truncate(known.count());
        for index in self.read.len()..request.messages.len() {
            self.read.push(read(&request.messages[..=index]));
        }
        let (mut shape, mut values) = (Hasher::default(), Vec::new());
        shape.add(volatile::mask(&request.system, &mut values).as_bytes());
        shape.add(json!([request.tools, request.max_tokens]).to_string());
        for read in &self.read {
            shape.add(&read.shape);
            values.extend_from_slice(&read.values);
        }
        let kept = self.values.iter().zip(&values).take_while(|(before, now)| before == now).count();
        self.tape.push(Asked {
            shape: shape.finish(),
            kept,
            values: values[kept..].to_vec(),
            unanswered: None,
        });
        self.values = values;
        self.tape.last().expect("just pushed")
    }
}

/// Reads the last message of a history.
fn read(history: &[Message]) -> Read {
    let (message, earlier) = history.split_last().expect("a history has messages");
    let (mut masked, mut values) = (message.clone(), Vec::new());
    match &mut masked {
        Message::ToolResult { call_id, text, .. }
            if volatile::is_process_id(command(earlier, call_id), text) =>
        {
            values.push(std::mem::take(text).trim().to_owned());
        }
        Message::ToolResult { text, .. } | Message::User { text } => {
            *text = volatile::mask(text, &mut values).into_owned();
        }
        Message::Assistant(_) => {}
    }
    Read { message: message.clone(), shape: digest::of(json!(masked).to_string()), values }
}

fn command<'a>(history: &'a [Message], call_id: &str) -> &'a str {
    let calls = history.iter().rev().find_map(|message| match message {
        Message::Assistant(assistant) => Some(&assistant.calls),
        _ => None,
    });
    let call = calls.into_iter().flatten().find(|call| call.id == call_id);
    call.and_then(|call| call.arguments.get("command")?.as_str()).unwrap_or_default()
}
