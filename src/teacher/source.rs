//! The teachers that write: a served model, or a command of the user's.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{TeacherApi, TeacherConfig};
use crate::error::{Context, Error, Result};
use crate::format::label;
use crate::model::{self, Api, Message, Model, ModelError, Request};
use crate::sandbox;
use crate::trial::{Event, Events};

const MAX_REPLY_BYTES: u64 = 1 << 20;

pub struct Writer {
    config: TeacherConfig,
    source: Source,
}

enum Source {
    Model(Arc<dyn Model>),
    Command { hidden: Vec<PathBuf> },
}

impl Writer {
    /// `None` for the library teacher, which picks rather than writes. A command cannot read `hidden`.
    pub async fn connect(
        config: &TeacherConfig,
        hidden: Vec<PathBuf>,
        events: Events,
    ) -> Result<Option<Self>> {
        let served = async |api| {
            let on_progress = Arc::new(move |progress| events(Event::Model(&progress)));
            model::connect(&config.served_by(api), on_progress).await.context("the teacher")
        };
        let source = match config.api {
            TeacherApi::Library => return Ok(None),
            TeacherApi::Anthropic => Source::Model(served(Api::Anthropic).await?),
            TeacherApi::Openai => Source::Model(served(Api::Openai).await?),
            TeacherApi::Command => {
                find_program(&config.command_words(), &hidden).await?;
                Source::Command { hidden }
            }
        };
        Ok(Some(Self { config: config.clone(), source }))
    }

    pub fn name(&self) -> String {
        match &self.source {
            Source::Model(model) => format!("{} {}", label(&self.config.api), model.profile().name),
            Source::Command { .. } => "command".to_owned(),
        }
    }

    /// Tells one teacher's replies from another's. It may hold the command's arguments, so it is only hashed.
    pub fn identity(&self) -> String {
        format!("{} {:?}", self.name(), self.config.command_words())
    }

    pub async fn ask(&self, prompt: &str) -> Result<String> {
        let limit = Duration::from_secs(self.config.seconds.into());
        let reply = match &self.source {
            Source::Model(model) => self.ask_model(model.as_ref(), prompt, limit).await,
            Source::Command { hidden } => tokio::time::timeout(limit, self.ask_command(hidden, prompt))
                .await
                .unwrap_or_else(|_| Err(too_slow())),
        };
        reply.context(format_args!("the teacher ({})", self.name())).hint("run the same command to ask again")
    }

    async fn ask_model(&self, model: &dyn Model, prompt: &str, limit: Duration) -> Result<String> {
        let request = Request {
            messages: vec![Message::User { text: prompt.to_owned() }],
            max_tokens: self.config.max_tokens,
            time_left: Some(limit),
            ..Request::default()
        };
        match model.complete(&request).await {
            Ok(reply) => Ok(reply.message.text),
            Err(ModelError::Unavailable(error) | ModelError::Fatal(error)) => Err(error),
            Err(ModelError::OutOfTime) => Err(too_slow()),
            Err(ModelError::Overflow) => Err(Error::new("the brief does not fit its context window")
                .hint("give it a larger window, or lower max_tokens under [teacher]")),
        }
    }

    async fn ask_command(&self, hidden: &[PathBuf], prompt: &str) -> Result<String> {
        let mut command = sandbox::confined(&self.config.command_words(), hidden)?;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut stdin, stdout) = (child.stdin.take().expect("piped"), child.stdout.take().expect("piped"));
        let mut reply = Vec::new();
        let mut stdout = stdout.take(MAX_REPLY_BYTES + 1);
        // A command may answer without reading the whole brief.
        let send = async move { drop(stdin.write_all(prompt.as_bytes()).await) };
        tokio::join!(send, stdout.read_to_end(&mut reply)).1?;
        if reply.len() as u64 > MAX_REPLY_BYTES {
            return Err(Error::new("it printed more than 1 MiB").hint("make it print the proposal alone"));
        }
        let status = child.wait().await?;
        if !status.success() {
            return Err(Error::new(format!("it ended with {status}"))
                .hint("fix the command, and keep it and all that it reads outside the project"));
        }
        Ok(String::from_utf8_lossy_owned(reply))
    }
}

/// Finds a missing program before any student time is spent.
async fn find_program(words: &[String], hidden: &[PathBuf]) -> Result<()> {
    let program = words.first().cloned().unwrap_or_default();
    let search = ["sh", "-c", r#"path=$(command -v "$0") && [ -x "$path" ]"#, &program].map(String::from);
    let found = sandbox::confined(&search, hidden)?.stdin(Stdio::null()).output().await?;
    if found.status.success() {
        return Ok(());
    }
    let problem = format!(
        "the teacher's program `{program}` cannot be run. {}",
        String::from_utf8_lossy(&found.stderr)
    );
    Err(Error::new(problem.trim())
        .hint("put it on PATH or give its full path, outside the project, which a teacher cannot read"))
}

fn too_slow() -> Error {
    Error::new("it did not answer in time").hint("raise seconds under [teacher]")
}
