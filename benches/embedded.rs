//! Times trial-shaped conversations on the embedded student, or on a llama.cpp server with the same weights.
//!
//! Both get the instructions of the first starter tasks, then two fixed tool results. Replies are
//! greedy, so the two write nearly the same tokens. docs/embedded-student.md has the commands.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use evolve::error::{Error, Result};
use evolve::files;
use evolve::model::{self, Api, Assistant, Message, Model, ModelConfig, Reply, Request, Timing, Usage};
use futures_util::{StreamExt, TryStreamExt, stream};

const SYSTEM: &str = "You are a coding agent in a Linux shell. To run a command, reply with one ```bash block. \
                      You will then see its output. When the task is done, reply with one short sentence.";
const REPLY_TOKENS: u32 = 40;

#[derive(Parser)]
struct Options {
    /// A llama-server to time instead of the embedded student, such as http://127.0.0.1:8080/v1.
    #[arg(long)]
    server: Option<String>,
    /// The embedded model.
    #[arg(long, conflicts_with = "server")]
    model: Option<String>,
    #[arg(long, default_value_t = 6)]
    trials: usize,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    concurrency: u8,
    /// Print each reply, to compare the two engines' text.
    #[arg(long)]
    replies: bool,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn instructions(count: usize) -> Result<Vec<String>> {
    let tasks = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tasks"))?;
    let mut paths: Vec<_> = tasks.flatten().map(|task| task.path().join("instruction.md")).collect();
    paths.sort();
    paths.iter().filter(|path| path.exists()).take(count).map(|path| files::read_text(path)).collect()
}

async fn trial(model: &dyn Model, instruction: &str) -> Result<Vec<Reply>> {
    let words = instruction.split_whitespace().filter(|word| word.len() > 3);
    let listing = words.rev().take(8).collect::<Vec<_>>().join("\n");
    let messages = vec![Message::User { text: instruction.into() }];
    let mut request =
        Request { system: SYSTEM.into(), messages, max_tokens: REPLY_TOKENS, ..Request::default() };
    let mut replies = Vec::new();
    for output in [listing.as_str(), "bash: line 1: syntax error near unexpected token", ""] {
        let reply = model.complete(&request).await.map_err(|error| Error::new(format!("{error:?}")))?;
        let said = Assistant { text: reply.message.text.clone(), ..Assistant::default() };
        request
            .messages
            .extend([Message::Assistant(said), Message::User { text: format!("Output:\n{output}") }]);
        replies.push(reply);
    }
    Ok(replies)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let config = ModelConfig {
        api: if options.server.is_some() { Api::Openai } else { Api::Embedded },
        base_url: options.server,
        model: options.model,
        temperature: Some(0.0),
        ..ModelConfig::default()
    };
    let started = Instant::now();
    let model = model::connect(&config, Arc::new(drop)).await?;
    println!("{}: ready in {:.2} s", model.profile().name, started.elapsed().as_secs_f64());

    let instructions = instructions(options.trials)?;
    let started = Instant::now();
    let trials = stream::iter(&instructions).map(|instruction| trial(&*model, instruction));
    let replies = trials.buffered(options.concurrency.into()).try_concat().await?;
    let (seconds, trials) = (started.elapsed().as_secs_f64(), instructions.len() as f64);

    let (mut usage, mut timing) = (Usage::default(), Timing::default());
    for reply in replies {
        usage += reply.usage;
        timing += reply.timing;
        if options.replies {
            println!("{:?}", reply.message.text);
        }
    }
    println!("{:.2} s a trial", seconds / trials);
    let read = usage.prompt_tokens - usage.cached_tokens;
    for (stage, tokens, ms) in
        [("prefill", read, timing.prefill_ms), ("decode", usage.output_tokens, timing.decode_ms)]
    {
        let tokens = tokens as f64;
        println!(
            "{stage}: {:.0} tokens a trial, {:.0} tokens/s",
            tokens / trials,
            tokens * 1000.0 / ms as f64
        );
    }
    Ok(())
}
