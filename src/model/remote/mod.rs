//! A model on a server: retries, outages and the check that its settings stay the same, for any wire format.

mod endpoint;
mod events;
mod exchange;
mod failure;
mod fleet;
mod patience;
mod truncation;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use endpoint::{Endpoint, Provider, http_client, is_loopback};
pub use exchange::Draft;
pub use failure::Failure;
use patience::Patience;
use truncation::PromptCounts;

use super::{
    Assistant, Enough, Model, ModelConfig, ModelError, OnProgress, Profile, Reply, Request, ToolFormat,
    repair,
};
use crate::error::{Error, Result};

/// Tries at a request that a running server keeps failing.
const ATTEMPTS: u32 = 3;

/// One provider's wire format.
#[async_trait]
pub trait Dialect: Send + Sync + Sized {
    const PROVIDER: Provider;

    /// Finds out what is serving. May correct the endpoint's base.
    async fn discover(endpoint: &mut Endpoint, config: &ModelConfig) -> Result<(Self, Facts), Failure>;

    /// Reads the facts again, which also shows that the server is there.
    async fn facts(&self, endpoint: &Endpoint, config: &ModelConfig) -> Result<Facts, Failure>;

    fn body(&self, request: &Request, max_tokens: u32) -> Value;

    /// Sets what a request asks for, over the user's own fields.
    fn overrule(&self, request: &Request, body: &mut Value);

    /// Changes how requests are written if a refusal says how, and says whether it did.
    fn adapt_to(&self, _refusal: &str) -> bool {
        false
    }

    /// Takes in one streamed event, or a whole reply.
    fn absorb(&self, event: &Value, draft: &mut Draft) -> Result<(), Failure>;
}

/// What a server says about itself.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub model: String,
    pub context_window: Option<u32>,
    pub lacks_tools: bool,
    pub slots: Option<u32>,
    /// The stream shows when a request leaves the server's queue.
    pub announces_work: bool,
    /// Each event has the token counts so far, so hanging up early loses none.
    pub counts_as_it_goes: bool,
    /// It drops history on overflow, or may for all that is known.
    pub may_truncate: bool,
    /// It can be restarted with other settings between two requests, and is cheap to ask.
    pub is_self_hosted: bool,
    pub settings: BTreeMap<String, String>,
}

impl Facts {
    fn fingerprint(&self) -> BTreeMap<String, String> {
        let mut settings = self.settings.clone();
        settings.insert("model".into(), self.model.clone());
        settings.extend(self.context_window.map(|window| ("context_window".into(), window.to_string())));
        settings
    }
}

struct Remote<D> {
    dialect: D,
    endpoint: Endpoint,
    config: ModelConfig,
    facts: Facts,
    profile: Profile,
    /// Sampling and the user's extra fields.
    fixed_fields: Map<String, Value>,
    slots: Semaphore,
    prompt_counts: PromptCounts,
    on_progress: OnProgress,
}

pub async fn connect<D: Dialect + 'static>(
    config: &ModelConfig,
    on_progress: OnProgress,
) -> Result<Arc<dyn Model>> {
    if config.base_urls.is_empty() {
        return Ok(Arc::new(Remote::<D>::discover(config, on_progress).await.map_err(not_started)?));
    }
    Ok(Arc::new(fleet::Seat::<D>::connect(config, on_progress).await?))
}

impl<D: Dialect> Remote<D> {
    async fn discover(config: &ModelConfig, on_progress: OnProgress) -> Result<Self, Failure> {
        let mut endpoint = Endpoint::new(config, &D::PROVIDER).map_err(ModelError::Fatal)?;
        let mut patience = Patience::new(config.patience(), &on_progress);
        let (dialect, facts) = loop {
            match D::discover(&mut endpoint, config).await {
                Ok(found) => break found,
                Err(Failure::Busy { reason, retry_after }) => {
                    patience.wait(reason, retry_after).await.map_err(ModelError::Fatal)?
                }
                Err(failure @ Failure::Final(_)) => return Err(failure),
                Err(failure) => return Err(Failure::Away(unreachable(&endpoint, &failure.to_string()))),
            }
        };

        let sampling = [("temperature", config.temperature), ("top_p", config.top_p)];
        let mut fixed_fields: Map<String, Value> =
            sampling.into_iter().filter_map(|(field, value)| Some((field.into(), value?.into()))).collect();
        fixed_fields.extend(config.extra_body.clone());
        let slots =
            config.slots.or(facts.slots).map_or(Semaphore::MAX_PERMITS, |slots| slots.max(1) as usize);
        Ok(Self {
            profile: profile(config, &facts, &fixed_fields),
            dialect,
            endpoint,
            config: config.clone(),
            facts,
            fixed_fields,
            slots: Semaphore::new(slots),
            prompt_counts: PromptCounts::default(),
            on_progress,
        })
    }

    async fn check_unchanged(&self) -> Result<(), Failure> {
        let before = self.facts.fingerprint();
        let now = self.dialect.facts(&self.endpoint, &self.config).await?.fingerprint();
        let Some(changes) = differences(&before, &now, "and is now") else { return Ok(()) };
        Err(Failure::fatal(
            format!("the model server's settings changed during the run: {changes}"),
            "restart the server as it was and run the same command again; finished trials are kept",
        ))
    }

    async fn attempt(
        &self,
        request: &Request,
        max_tokens: u32,
        enough: Option<&Enough>,
        may_have_restarted: bool,
    ) -> Result<Draft, Failure> {
        if may_have_restarted {
            self.check_unchanged().await?;
        }
        match self.exchange(request, max_tokens, enough).await {
            // Only a server that still answers was really working all that time.
            Err(late @ Failure::Final(ModelError::OutOfTime)) if self.facts.is_self_hosted => {
                Err(match self.check_unchanged().await {
                    Ok(()) => late,
                    Err(Failure::Away(cause)) => Failure::Flaky(unreachable(&self.endpoint, &cause)),
                    Err(other) => other,
                })
            }
            Err(Failure::Refused(reason)) if self.dialect.adapt_to(&reason) => Err(Failure::Flaky(reason)),
            outcome => outcome,
        }
    }

    async fn persist(
        &self,
        request: &Request,
        enough: Option<&Enough>,
        is_alone: bool,
    ) -> Result<Draft, Failure> {
        let mut patience = Patience::new(self.config.patience(), &self.on_progress);
        let (mut max_tokens, mut failed_attempts) = (request.max_tokens, 0);
        let mut may_have_restarted = self.facts.is_self_hosted;
        loop {
            let failure = match self.attempt(request, max_tokens, enough, may_have_restarted).await {
                Ok(draft) => return Ok(draft),
                Err(failure) => failure,
            };
            may_have_restarted |= matches!(failure, Failure::Away(_) | Failure::Flaky(_));
            match failure {
                Failure::Final(_) => return Err(failure),
                Failure::Refused(reason) => return Err(self.refusal(reason)),
                Failure::RoomFor(room) if room < max_tokens && max_tokens == request.max_tokens => {
                    max_tokens = room
                }
                Failure::RoomFor(_) => return Err(ModelError::Overflow.into()),
                Failure::Away(cause) if !is_alone => {
                    return Err(Failure::Away(unreachable(&self.endpoint, &cause)));
                }
                Failure::Away(cause) => {
                    patience
                        .wait(unreachable(&self.endpoint, &cause), None)
                        .await
                        .map_err(ModelError::Fatal)?;
                }
                Failure::Busy { reason, retry_after } => {
                    patience.wait(reason, retry_after).await.map_err(ModelError::Fatal)?;
                }
                Failure::Flaky(_) | Failure::GarbledCall => {
                    failed_attempts += 1;
                    if failed_attempts == ATTEMPTS {
                        return Err(ModelError::from(Failure::Flaky(format!(
                            "{failure} ({ATTEMPTS} attempts)"
                        )))
                        .into());
                    }
                    patience.pause(None).await;
                }
            }
        }
    }

    /// A refusal that names one of the user's own fields will meet every request.
    fn refusal(&self, reason: String) -> Failure {
        let mut words = reason.split(|c: char| !c.is_alphanumeric() && c != '_');
        match words.find(|word| self.fixed_fields.contains_key(*word)) {
            Some(field) => Failure::fatal(&reason, format!("change or remove the setting {field}")),
            None => Failure::Refused(reason),
        }
    }

    /// Only a server that `is_alone` is waited for when it is away.
    async fn reply(
        &self,
        request: &Request,
        enough: Option<&Enough>,
        is_alone: bool,
    ) -> Result<Reply, Failure> {
        let asked = Instant::now();
        let slot = self.slots.acquire().await;
        let draft = self.persist(request, enough.filter(|_| self.facts.counts_as_it_goes), is_alone).await?;
        drop(slot);
        let mut timing = draft.timing.unwrap_or_default();
        timing.queue_ms =
            (asked.elapsed().as_millis() as u64).saturating_sub(timing.prefill_ms + timing.decode_ms);

        let prompt_tokens = draft.usage.prompt_tokens;
        let is_over_users_limit =
            self.config.context_window.is_some_and(|limit| prompt_tokens > limit.into());
        let was_truncated = self.facts.may_truncate
            && self.prompt_counts.shows_truncation(request, prompt_tokens, self.profile.context_window);
        if is_over_users_limit || was_truncated {
            return Err(ModelError::Overflow.into());
        }

        let echo = if draft.thinking.is_empty() { Value::Null } else { draft.thinking.into() };
        let mut reply = Reply {
            message: Assistant { text: draft.text, reasoning: draft.reasoning, calls: Vec::new(), echo },
            finish: draft.finish.unwrap_or_default(),
            usage: draft.usage,
            timing,
            repairs: Vec::new(),
        };
        repair::settle(&mut reply, draft.calls, request);
        Ok(reply)
    }
}

#[async_trait]
impl<D: Dialect> Model for Remote<D> {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        Ok(self.reply(request, None, true).await?)
    }

    async fn complete_until(&self, request: &Request, enough: Enough) -> Result<Reply, ModelError> {
        Ok(self.reply(request, Some(&enough), true).await?)
    }
}

fn not_started(failure: Failure) -> Error {
    match failure {
        Failure::Final(ModelError::Fatal(error) | ModelError::Unavailable(error)) => error,
        other => Error::new(other.to_string()).hint("start it, or correct base_url"),
    }
}

/// Each setting that differs, as "name was this `versus` that".
fn differences(
    one: &BTreeMap<String, String>,
    other: &BTreeMap<String, String>,
    versus: &str,
) -> Option<String> {
    let shown = |value: Option<&String>| value.cloned().unwrap_or_else(|| "unknown".into());
    let keys = BTreeSet::from_iter(one.keys().chain(other.keys()));
    let differing = keys.into_iter().filter(|key| one.get(*key) != other.get(*key));
    let told =
        differing.map(|key| format!("{key} was {} {versus} {}", shown(one.get(key)), shown(other.get(key))));
    Some(Vec::from_iter(told).join("; ")).filter(|text| !text.is_empty())
}

fn unreachable(endpoint: &Endpoint, cause: &str) -> String {
    format!("cannot reach the model server at {}: {cause}", endpoint.base)
}

fn profile(config: &ModelConfig, facts: &Facts, fixed_fields: &Map<String, Value>) -> Profile {
    let context_window = config.context_window.into_iter().chain(facts.context_window).min();
    let native_tools = match config.tool_format {
        ToolFormat::Auto => !facts.lacks_tools,
        ToolFormat::Native => true,
        ToolFormat::Text => false,
    };
    let mut settings = Facts { context_window, ..facts.clone() }.fingerprint();
    settings.insert("tool_format".into(), if native_tools { "native" } else { "text" }.into());
    for (field, value) in fixed_fields {
        let mut value = value.clone();
        value.sort_all_objects();
        settings.insert(field.clone(), value.to_string());
    }
    Profile {
        name: facts.model.clone(),
        context_window,
        native_tools,
        slots: config.slots.or(facts.slots),
        settings,
    }
}
