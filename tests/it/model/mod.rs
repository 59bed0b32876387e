//! The model clients, against scripted servers on loopback.

mod anthropic;
mod binary;
mod failures;
mod llama_server;
mod mock;
mod openai;
mod proxy;
mod servers;

use std::sync::Arc;

use evolve::model::{self, Api, Message, Model, ModelConfig, Reply, Request, ToolSpec};
use serde_json::json;

/// Cargo sets this variable for every test, so none has to change the environment.
const KEY_ENV: &str = "CARGO_PKG_DESCRIPTION";
const KEY: &str = env!("CARGO_PKG_DESCRIPTION");

fn config(base_url: String) -> ModelConfig {
    ModelConfig { api: Api::Openai, base_url: Some(base_url), ..ModelConfig::default() }
}

async fn connect(config: &ModelConfig) -> Arc<dyn Model> {
    model::connect(config, Arc::new(|_| {})).await.unwrap()
}

fn request() -> Request {
    let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}});
    Request {
        system: "Be brief.".into(),
        messages: vec![Message::User { text: "List the files.".into() }],
        tools: vec![ToolSpec { name: "bash".into(), description: "Runs a command.".into(), parameters }],
        max_tokens: 500,
        ..Request::default()
    }
}

/// The next request of the conversation, with `output` as the result of every call.
fn after(mut request: Request, reply: &Reply, output: &str) -> Request {
    request.messages.push(Message::Assistant(reply.message.clone()));
    request.messages.extend(reply.message.calls.iter().map(|call| Message::ToolResult {
        call_id: call.id.clone(),
        name: call.name.clone(),
        text: output.into(),
        is_error: false,
    }));
    request
}
