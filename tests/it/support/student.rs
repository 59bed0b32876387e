//! A scripted OpenAI-compatible server on loopback. It answers only chat completions.

use std::sync::{Arc, Mutex};

use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::server::Server;

pub struct Student {
    server: Server,
    requests: Arc<Mutex<Vec<Value>>>,
    complaints: Arc<Mutex<Vec<String>>>,
}

impl Student {
    /// The script may block or sleep: each request gets a thread of its own.
    pub fn start(script: impl Fn(&Chat) -> Say + Send + Sync + 'static) -> Student {
        let (requests, complaints) =
            (Arc::<Mutex<Vec<Value>>>::default(), Arc::<Mutex<Vec<String>>>::default());
        let shared = Arc::new((script, requests.clone(), complaints.clone()));
        let answer = move |Json(body): Json<Value>| async move {
            let respond = move || {
                let (script, requests, complaints) = &*shared;
                requests.lock().unwrap().push(body.clone());
                let chat = Chat { body };
                if let Some(complaint) = chat.unpaired_call() {
                    complaints.lock().unwrap().push(complaint.clone());
                    return (StatusCode::BAD_REQUEST, complaint).into_response();
                }
                script(&chat).respond_to(&chat)
            };
            tokio::task::spawn_blocking(respond).await.expect("the script panicked")
        };
        let routes =
            Router::new().route("/v1/chat/completions", post(answer)).layer(DefaultBodyLimit::disable());
        Student { server: Server::start(routes), requests, complaints }
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Student {
    fn drop(&mut self) {
        let complaints = self.complaints.lock().unwrap();
        assert!(complaints.is_empty() || std::thread::panicking(), "malformed history: {complaints:?}");
    }
}

pub struct Chat {
    pub body: Value,
}

impl Chat {
    fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().expect("a request has messages")
    }

    fn first(&self, role: &str) -> String {
        self.messages().iter().find(|message| message["role"] == role).map(text_of).unwrap_or_default()
    }

    pub fn system(&self) -> String {
        self.first("system")
    }

    /// The first user message.
    pub fn instruction(&self) -> String {
        self.first("user")
    }

    /// Assistant messages so far.
    pub fn turn(&self) -> usize {
        self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    /// The text of the last message.
    pub fn last(&self) -> String {
        self.messages().last().map(text_of).unwrap_or_default()
    }

    /// Whether the text is anywhere in the request.
    pub fn mentions(&self, text: &str) -> bool {
        fn within(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Array(items) => items.iter().any(|item| within(item, text)),
                Value::Object(fields) => {
                    fields.iter().any(|(key, item)| key.contains(text) || within(item, text))
                }
                _ => false,
            }
        }
        within(&self.body, text)
    }

    fn unpaired_call(&self) -> Option<String> {
        let mut open: Vec<&Value> = Vec::new();
        for message in self.messages() {
            if message["role"] == "tool" {
                let Some(at) = open.iter().position(|id| **id == message["tool_call_id"]) else {
                    return Some(format!("result {} answers no call", message["tool_call_id"]));
                };
                open.remove(at);
            } else if open.is_empty() {
                open.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
            } else {
                break;
            }
        }
        open.first().map(|id| format!("call {id} has no result"))
    }
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}

#[derive(Debug, Clone)]
pub struct Say {
    status: u16,
    text: String,
    call: Option<(String, Value)>,
    cut_off: bool,
}

impl Say {
    pub fn text(text: impl Into<String>) -> Say {
        Say::status(200, text.into())
    }

    pub fn bash(command: impl Into<String>) -> Say {
        Say::call("bash", json!({"command": command.into()}))
    }

    pub fn call(name: impl Into<String>, arguments: Value) -> Say {
        Say { call: Some((name.into(), arguments)), ..Say::text("") }
    }

    /// An HTTP error with this body.
    pub fn status(status: u16, body: impl ToString) -> Say {
        Say { status, text: body.to_string(), call: None, cut_off: false }
    }

    /// Adds prose to a call.
    pub fn saying(self, prose: impl Into<String>) -> Say {
        Say { text: prose.into(), ..self }
    }

    /// As if the output limit had ended the reply.
    pub fn cut_off(self) -> Say {
        Say { cut_off: true, ..self }
    }

    fn respond_to(self, chat: &Chat) -> Response {
        if self.status != 200 {
            return (StatusCode::from_u16(self.status).unwrap(), self.text).into_response();
        }
        let mut message = json!({"role": "assistant", "content": self.text});
        if let Some((name, arguments)) = &self.call {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let id = format!("call{:05}", chat.turn());
            message["tool_calls"] = json!([{"index": 0, "id": id, "type": "function", "function": function}]);
        }
        let finish = if self.call.is_some() { "tool_calls" } else { "stop" };
        let finish = if self.cut_off { "length" } else { finish };
        let (prompt, output) = (chat.body.to_string().len() / 4, message.to_string().len() / 4);
        let usage =
            json!({"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output});
        if chat.body["stream"] != true {
            let choice = json!({"index": 0, "message": message, "finish_reason": finish});
            return Json(json!({"object": "chat.completion", "choices": [choice], "usage": usage}))
                .into_response();
        }
        let events = [
            json!({"choices": [{"index": 0, "delta": message}]}),
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
            json!({"choices": [], "usage": usage}),
        ];
        let stream = events.map(|event| format!("data: {event}\n\n")).concat() + "data: [DONE]\n\n";
        ([(header::CONTENT_TYPE, "text/event-stream")], stream).into_response()
    }
}
