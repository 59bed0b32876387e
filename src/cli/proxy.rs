use std::sync::Arc;

use serde_json::json;

use super::Context;
use super::output::{Output, duration};
use crate::error::Result;
use crate::model::proxy::Proxy;
use crate::model::{self, Api, ModelConfig, ModelError, Reply};
use crate::trial::Event;

/// A client is waiting, and has retries of its own.
const PATIENCE_SECONDS: f64 = 10.0;

/// Serve the student on loopback as an OpenAI endpoint, repairing tool calls for any client
#[derive(clap::Args)]
pub struct Args {
    /// 0 takes any free port
    #[arg(long, default_value_t = 8765)]
    port: u16,
    /// Serve this OpenAI-compatible server instead of the student; needs no project
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model to ask that server for
    #[arg(long, requires = "base_url")]
    model: Option<String>,
    /// The variable that holds that server's key
    #[arg(long, value_name = "NAME", requires = "base_url")]
    api_key_env: Option<String>,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let Args { port, base_url, model, api_key_env } = args;
    let mut config = match base_url {
        Some(_) => ModelConfig { api: Api::Openai, base_url, model, api_key_env, ..ModelConfig::default() },
        None => context.project()?.config.student,
    };
    config.patience_seconds.get_or_insert(PATIENCE_SECONDS);
    let events = context.events();
    // Before the port is open, so that a proxy that is pointed at itself finds nothing there.
    let model = model::connect(&config, Arc::new(move |progress| events(Event::Model(&progress)))).await?;
    let proxy = Proxy::bind(port).await?;

    let (name, out) = (&model.profile().name, context.out.clone());
    out.record(&json!({"type": "listening", "base_url": proxy.base_url, "model": name}));
    out.text(format!("Serving {name} at {}. Ctrl-C stops it.", proxy.base_url));
    proxy.serve(model, Arc::new(move |outcome| report(&out, outcome))).await
}

fn report(out: &Output, outcome: &Result<Reply, ModelError>) {
    match outcome {
        Ok(Reply { usage, timing, repairs, .. }) => {
            out.record(&json!({"type": "reply", "usage": usage, "timing": timing, "repairs": repairs}));
            let time = duration((timing.queue_ms + timing.prefill_ms + timing.decode_ms) as f64 / 1000.0);
            let repairs =
                if repairs.is_empty() { String::new() } else { format!("; repairs: {}", repairs.join(", ")) };
            out.text(format!(
                "{} prompt and {} output tokens in {time}{repairs}",
                usage.prompt_tokens, usage.output_tokens
            ));
        }
        Err(failure) => {
            out.record(&json!({"type": "failure", "message": failure.to_string()}));
            out.text(format!("failed: {failure}"));
        }
    }
}
