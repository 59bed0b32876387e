//! From settings to a model that is ready to answer.

use std::sync::Arc;

use super::anthropic::Anthropic;
use super::openai::Openai;
use super::text_tools::TextTools;
use super::{Api, Model, ModelConfig, OnProgress, ToolFormat, remote};
use crate::error::Result;

/// Reads the model's profile from its server, without asking for a completion.
pub async fn connect(config: &ModelConfig, on_progress: OnProgress) -> Result<Arc<dyn Model>> {
    config.check()?;
    let model: Arc<dyn Model> = match config.api {
        Api::Openai => remote::connect::<Openai>(config, on_progress).await?,
        Api::Anthropic => remote::connect::<Anthropic>(config, on_progress).await?,
        #[cfg(feature = "embedded")]
        Api::Embedded => {
            let sampling = config.sampling();
            super::embedded::connect(config.model.as_deref(), sampling, config.context_window, on_progress)
                .await?
        }
        #[cfg(not(feature = "embedded"))]
        Api::Embedded => {
            return Err(crate::error::Error::new("this build of evolve has no embedded model")
                .hint("reinstall with the default features, or set api = \"openai\" and base_url"));
        }
    };
    let uses_text = config.tool_format == ToolFormat::Text || !model.profile().native_tools;
    Ok(if uses_text { Arc::new(TextTools::new(model)) } else { model })
}
