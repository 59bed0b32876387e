//! Language models behind one trait: OpenAI-compatible servers, Anthropic, and the embedded student.

mod anthropic;
mod config;
mod connect;
#[cfg(feature = "embedded")]
pub mod embedded;
mod message;
mod openai;
pub mod proxy;
mod remote;
pub mod repair;
pub mod text_tools;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

pub use config::{Api, ModelConfig, ToolFormat};
pub use connect::connect;
pub use message::{Assistant, Finish, Message, Reply, Request, Sampling, Timing, ToolCall, ToolSpec, Usage};
pub use remote::http_client;

use crate::error::Error;

#[async_trait]
pub trait Model: Send + Sync {
    fn profile(&self) -> &Profile;

    /// Where several servers hold the model, a place on one of them for a trial. Each `team` is spread evenly.
    fn seat(&self, _team: &str) -> Option<Arc<dyn Model>> {
        None
    }

    /// Dropping the future abandons the request.
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// Like `complete`, but a model that can do so stops as soon as its text is `enough`.
    async fn complete_until(&self, request: &Request, _enough: Enough) -> Result<Reply, ModelError> {
        self.complete(request).await
    }
}

/// Says whether the text of a reply so far is all that the caller will use.
pub type Enough = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// What is known about a model once connected.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub name: String,
    pub context_window: Option<u32>,
    /// Whether the model's own template renders tools and past calls.
    pub native_tools: bool,
    /// How many requests it works on at once, if known.
    pub slots: Option<u32>,
    /// Everything about the model and its server that can change a result. Never a key or an address.
    pub settings: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub enum ModelError {
    /// The conversation no longer fits the context window.
    Overflow,
    /// The request's `time_left` ran out while the model was working.
    OutOfTime,
    /// The server failed this request. A fault of the rig: the trial is invalid.
    Unavailable(Error),
    /// No retry can help (a bad key, an unknown model, changed settings): the run stops.
    Fatal(Error),
}

impl std::fmt::Display for ModelError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Overflow => f.write_str("the input exceeds the context window of this model"),
            Self::OutOfTime => f.write_str("the time allowed is used up"),
            Self::Unavailable(error) | Self::Fatal(error) => error.fmt(f),
        }
    }
}

/// What a model reports while a caller waits for it.
#[derive(Debug, Clone)]
pub enum Progress {
    Download {
        file: String,
        done: u64,
        total: u64,
    },
    Waiting {
        reason: String,
    },
    /// One of several servers is not there.
    PassedOver {
        reason: String,
    },
}

pub type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;
