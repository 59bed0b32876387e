//! A server scripted byte by byte, for the faults and quirks that a `Student` is too well behaved to show.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::support::server::Server;

pub struct Mock {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    documents: Vec<(String, Value)>,
    completions: Vec<(HeaderMap, Value)>,
}

impl Mock {
    /// The script gets the number of completion requests before this one.
    pub fn start(script: impl Fn(usize) -> Response + Send + Sync + 'static) -> Mock {
        Mock::start_at(([127, 0, 0, 1], 0).into(), Vec::new(), script)
    }

    pub fn start_at(
        address: SocketAddr,
        documents: Vec<(String, Value)>,
        script: impl Fn(usize) -> Response + Send + Sync + 'static,
    ) -> Mock {
        let state = Arc::new(Mutex::new(State { documents, ..State::default() }));
        let shared = Arc::new((state.clone(), script));
        let answer = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let (state, script) = &*shared;
            let mut state = state.lock().unwrap();
            if matches!(uri.path(), "/v1/chat/completions" | "/v1/messages") {
                state.completions.push((headers, serde_json::from_slice(&body).unwrap()));
                return script(state.completions.len() - 1);
            }
            match state.documents.iter().rfind(|(path, _)| uri == **path) {
                Some((_, document)) => {
                    status(document["error"]["code"].as_u64().unwrap_or(200) as u16, document)
                }
                None => status(404, "Not Found"),
            }
        };
        Mock { server: Server::start_at(address, Router::new().fallback(answer)), state }
    }

    /// Refuses connections from now on. While the socket lives, the port goes to nobody else.
    pub fn stop(self) -> TcpSocket {
        let address = self.server.address;
        drop(self);
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(address).unwrap();
        socket
    }

    /// Adds or replaces documents, by path.
    pub fn serve(&self, documents: Vec<(String, Value)>) {
        self.state.lock().unwrap().documents.extend(documents);
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().completions.iter().map(|(_, body)| body.clone()).collect()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.state.lock().unwrap().completions.last()?.0.get(name)?.to_str().unwrap().into())
    }
}

pub fn documents(by_path: Value) -> Vec<(String, Value)> {
    by_path.as_object().unwrap().clone().into_iter().collect()
}

pub fn llama_cpp(window: u32) -> Vec<(String, Value)> {
    documents(json!({
        "/v1/models": {"data": [{"id": "/models/m.gguf", "meta": {"size": 9, "n_ctx_train": 262144}}]},
        "/props": {
            "default_generation_settings": {"n_ctx": window, "params": {"temperature": 0.8}},
            "total_slots": 1,
            "model_path": "/models/m.gguf",
            "chat_template": "{{ tools }}",
            "chat_template_caps": {"supports_tools": true},
            "build_info": "b1",
            "media_marker": fastrand::u64(..).to_string(),
            "is_sleeping": fastrand::bool(),
        },
    }))
}

pub fn status(code: u16, body: impl ToString) -> Response {
    (StatusCode::from_u16(code).unwrap(), body.to_string()).into_response()
}

pub fn event_text(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub fn events(events: &[Value]) -> Response {
    status(200, event_text(events))
}

/// Sends the text and then nothing more, without closing.
pub fn hang_after(text: String) -> Response {
    Body::from_stream(stream::iter([std::io::Result::Ok(text)]).chain(stream::pending())).into_response()
}

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

/// A whole reply in one plain document.
pub fn whole(message: Value, prompt_tokens: u64) -> Response {
    let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 3});
    status(
        200,
        format!("{:#}", json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})),
    )
}

pub fn fine() -> Response {
    whole(json!({"content": "Fine."}), 10)
}
