//! The student that needs no server: SmolLM2 on this machine's processor.

mod cache;
mod chat;
mod checkpoint;
mod download;
mod draft;
mod engine;
mod kernels;
mod llama;
mod memo;
mod pool;
mod sampler;
#[cfg(test)]
mod tests;
mod weights;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::{Enough, Model, ModelError, OnProgress, Profile, Reply, Request, Sampling};
use crate::error::{Context, Error, Result};
use chat::Chat;
use checkpoint::{Config, Tensors};
use download::Source;
use engine::{Engine, Job};
use kernels::Kernels;
use llama::Llama;
use sampler::Sampler;

/// Decoding waits on memory, which more threads than this do not speed up.
const MAX_THREADS: usize = 8;

/// Loads `model`: `135M`, `360M` (the default), `1.7B`, a hub name or a folder. Downloads it on first use.
pub async fn connect(
    model: Option<&str>,
    sampling: Sampling,
    context_window: Option<u32>,
    on_progress: OnProgress,
) -> Result<Arc<dyn Model>> {
    let sampler = Sampler::new(sampling)?;
    let source = Source::named(model)?;
    if cfg!(unoptimised) {
        // Trials would run out of time, and be recorded as the student's failures.
        return Err(Error::new("the embedded student is a hundred times too slow in a debug build")
            .hint("build with `cargo build --release`, or install with `cargo install`"));
    }
    source.fetch(&on_progress).await?;
    let load = move || {
        Embedded::load(source.name.clone(), &source.folder, sampler, context_window).hint(source.advice())
    };
    Ok(Arc::new(tokio::task::spawn_blocking(load).await??))
}

struct Embedded {
    profile: Profile,
    jobs: mpsc::Sender<Job>,
}

impl Embedded {
    fn load(name: String, folder: &Path, sampler: Sampler, context_window: Option<u32>) -> Result<Self> {
        let config = Config::read(folder)?;
        let longest = config.max_position_embeddings;
        let window = context_window.map_or(longest, |window| window as usize);
        if !(1..=longest).contains(&window) {
            return Err(Error::new(format!("{name} cannot have a context window of {window} tokens"))
                .hint(format!("set context_window to {longest} or less, or leave it out")));
        }
        let chat = Chat::load(folder, config.vocab_size)?;
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let kernels = Kernels::detect();
        let architecture = crate::digest::of(format!("{config:?}"));
        let read = || -> Result<_> {
            let tensors = Tensors::open(folder)?;
            std::thread::scope(|scope| {
                let digest = scope.spawn(|| tensors.digest());
                Ok((
                    Llama::load(config, &tensors, kernels, threads)?,
                    digest.join().expect("hashing cannot panic")?,
                ))
            })
        };
        let (llama, weights) = read().context(folder.join(checkpoint::WEIGHTS).display())?;

        let settings = [
            ("api", "embedded".into()),
            ("weights_sha256", weights),
            ("tokenizer", crate::digest::short(&chat.digest).into()),
            ("architecture", crate::digest::short(&architecture).into()),
            ("quantisation", "int8 weights, int16 activations and cache".into()),
            ("temperature", sampler.temperature.to_string()),
            ("top_p", sampler.top_p.to_string()),
            ("context_window", window.to_string()),
            ("threads", threads.to_string()),
            ("kernels", kernels.name().into()),
        ];
        let settings = settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let (jobs, queue) = mpsc::channel();
        let engine = Engine::new(llama, chat, sampler, window);
        std::thread::Builder::new().name("embedded student".into()).spawn(move || engine.run(&queue))?;
        Ok(Self {
            profile: Profile {
                name,
                context_window: Some(window as u32),
                native_tools: false,
                slots: Some(engine::SLOTS as u32),
                settings,
            },
            jobs,
        })
    }

    async fn generate(&self, request: &Request, enough: Option<Enough>) -> Result<Reply, ModelError> {
        let (answer, reply) = oneshot::channel();
        // If the engine is gone, the job is dropped and `reply` says so.
        let _ = self.jobs.send(Job { request: request.clone(), enough, arrived: Instant::now(), answer });
        reply.await.map_err(|_| ModelError::Fatal(Error::new("the embedded student crashed")))?
    }
}

#[async_trait]
impl Model for Embedded {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.generate(request, None).await
    }

    async fn complete_until(&self, request: &Request, enough: Enough) -> Result<Reply, ModelError> {
        self.generate(request, Some(enough)).await
    }
}
