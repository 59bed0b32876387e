//! The chat completions format, as llama.cpp, vLLM, Ollama, LM Studio and OpenAI speak it.

mod servers;
pub mod wire;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::remote::{Dialect, Draft, Endpoint, Facts, Failure, Provider};
use super::repair::RawCall;
use super::{Finish, ModelConfig, Request, Timing, ToolSpec, Usage};
use servers::Server;

pub struct Openai {
    server: Server,
    model: String,
    /// OpenAI refuses `max_tokens` for its newer models, and Ollama ignores the other name.
    needs_new_limit_name: AtomicBool,
    refuses_stream_options: AtomicBool,
    /// Servers read reasoning back only under the name that they send it by.
    reasoning_field: OnceLock<&'static str>,
}

#[async_trait]
impl Dialect for Openai {
    const PROVIDER: Provider = Provider {
        base_url: "https://api.openai.com/v1",
        key_env: "OPENAI_API_KEY",
        key_header: "authorization",
        key_prefix: "Bearer ",
        headers: &[],
        completion_path: "/chat/completions",
    };

    async fn discover(endpoint: &mut Endpoint, config: &ModelConfig) -> Result<(Self, Facts), Failure> {
        let server = Server::identify(endpoint, config.model_name()).await?;
        let facts = server.facts(endpoint, config.model_name()).await?;
        let dialect = Self {
            server,
            model: facts.model.clone(),
            needs_new_limit_name: endpoint.is_providers_own.into(),
            refuses_stream_options: false.into(),
            reasoning_field: OnceLock::new(),
        };
        Ok((dialect, facts))
    }

    async fn facts(&self, endpoint: &Endpoint, config: &ModelConfig) -> Result<Facts, Failure> {
        self.server.facts(endpoint, config.model_name()).await
    }

    fn body(&self, request: &Request, max_tokens: u32) -> Value {
        let mut body = json!({
            "model": self.model,
            "messages": wire::messages(request, self.reasoning_field.get().copied()),
            "stream": true,
        });
        if !self.refuses_stream_options.load(Relaxed) {
            body["stream_options"] = json!({"include_usage": true});
        }
        if max_tokens > 0 {
            let field =
                if self.needs_new_limit_name.load(Relaxed) { "max_completion_tokens" } else { "max_tokens" };
            body[field] = max_tokens.into();
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(ToolSpec::as_function).collect();
        }
        match self.server {
            Server::LlamaCpp => {
                body["return_progress"] = true.into();
                body["timings_per_token"] = true.into();
            }
            Server::Vllm => body["stream_options"]["continuous_usage_stats"] = true.into(),
            _ => {}
        }
        body
    }

    fn overrule(&self, request: &Request, body: &mut Value) {
        if let Some(seed) = request.seed {
            body["seed"] = seed.into();
        }
        match self.server {
            Server::LlamaCpp | Server::Vllm if request.terse => {
                let mut options = body["chat_template_kwargs"].as_object().cloned().unwrap_or_default();
                options.insert("enable_thinking".into(), false.into());
                body["chat_template_kwargs"] = options.into();
            }
            Server::Ollama if request.terse => body["reasoning_effort"] = "none".into(),
            _ => {}
        }
    }

    fn adapt_to(&self, refusal: &str) -> bool {
        let switch = if refusal.contains("max_completion_tokens") && refusal.contains("max_tokens") {
            &self.needs_new_limit_name
        } else if refusal.contains("stream_options") {
            &self.refuses_stream_options
        } else {
            return false;
        };
        switch.store(true, Relaxed);
        true
    }

    fn absorb(&self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        let choice = &event["choices"][0];
        let is_whole = choice["message"].is_object() && !choice["delta"].is_object();
        let part = if is_whole { &choice["message"] } else { &choice["delta"] };
        draft.text += &wire::text_of(&part["content"]);
        draft.text += part["refusal"].as_str().unwrap_or_default();
        if let Some((field, text)) = wire::reasoning_of(part) {
            self.reasoning_field.get_or_init(|| field);
            draft.reasoning += text;
        }
        for call in part["tool_calls"].as_array().into_iter().flatten() {
            absorb_call(call, is_whole, draft);
        }
        match choice["finish_reason"].as_str() {
            Some("length") => draft.finish = Some(Finish::Length),
            Some(reason @ ("error" | "abort")) => {
                return Err(Failure::Flaky(format!("the model server ended its reply with `{reason}`")));
            }
            Some("") | None if !is_whole => {}
            _ => draft.finish = draft.finish.or(Some(Finish::Stop)),
        }
        absorb_counts(event, draft);
        Ok(())
    }
}

/// Streams may give every call index 0, or no index, so a new id or a new name also starts a call.
fn absorb_call(piece: &Value, is_whole: bool, draft: &mut Draft) {
    let index = piece["index"].as_u64();
    let id = piece["id"].as_str().unwrap_or_default();
    let name = piece["function"]["name"].as_str().unwrap_or_default();
    let open = draft.call_indexes.iter().rposition(|known| index.is_none() || *known == index);
    let continued = open.filter(|at| {
        let call = &draft.calls[*at];
        let is_another = !name.is_empty() && !call.name.is_empty() && {
            let has_other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let brings_more = piece["function"]["arguments"].as_str() != Some("") || id != call.id;
            has_other_id || brings_more && serde_json::from_str::<Value>(&call.arguments).is_ok()
        };
        !is_whole && !is_another
    });
    let at = continued.unwrap_or_else(|| {
        draft.calls.push(RawCall::default());
        draft.call_indexes.push(index);
        draft.calls.len() - 1
    });
    let call = &mut draft.calls[at];
    if call.id.is_empty() {
        call.id = id.into();
    }
    if call.name != name {
        call.name += name;
    }
    match &piece["function"]["arguments"] {
        Value::Null => {}
        Value::String(text) => call.arguments += text,
        object => call.arguments += &object.to_string(),
    }
}

fn absorb_counts(event: &Value, draft: &mut Draft) {
    let count = |value: &Value| value.as_u64().map(|count| count.min(u32::MAX.into()));
    let (usage, timings) = (&event["usage"], &event["timings"]);
    if usage.is_object() {
        let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]).or(count(&timings["cache_n"]));
        draft.usage = Usage {
            prompt_tokens: count(&usage["prompt_tokens"]).unwrap_or_default(),
            cached_tokens: cached.unwrap_or_default(),
            output_tokens: count(&usage["completion_tokens"]).unwrap_or_default(),
        };
    } else if let Some((fresh, output_tokens)) =
        count(&timings["prompt_n"]).zip(count(&timings["predicted_n"]))
    {
        let cached_tokens = count(&timings["cache_n"]).unwrap_or_default();
        draft.usage = Usage { prompt_tokens: fresh + cached_tokens, cached_tokens, output_tokens };
    }
    let ms = |field: &str| timings[field].as_f64().map(|ms| u64::from(ms.round() as u32));
    if let Some((prefill_ms, decode_ms)) = ms("prompt_ms").zip(ms("predicted_ms")) {
        draft.timing = Some(Timing { queue_ms: 0, prefill_ms, decode_ms });
    }
    if let Some(processed) = count(&event["prompt_progress"]["processed"]) {
        draft.prompt_progress = processed + 1;
    }
}
