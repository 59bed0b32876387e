//! Tasks in Harbor's format.

mod instruction;
mod manifest;
mod set;

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use walkdir::WalkDir;

use self::manifest::Manifest;
pub use self::set::TaskSet;
use crate::digest::Hasher;
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::sandbox::{Environment, Variables};

#[derive(Debug, Clone)]
pub struct Task {
    /// The folder's name.
    pub id: String,
    pub dir: PathBuf,
    pub instruction: String,
    pub difficulty: String,
    pub category: String,
    /// In seconds.
    pub agent_timeout: Option<f64>,
    pub environment: Environment,
    pub verifier: Verifier,
    pub solution: Option<Solution>,
    digest: Arc<OnceLock<String>>,
}

#[derive(Debug, Clone)]
pub struct Verifier {
    /// The folder with `test.sh`.
    pub tests: PathBuf,
    pub timeout: Duration,
    pub env: Variables,
}

#[derive(Debug, Clone)]
pub struct Solution {
    /// The folder with `solve.sh`.
    pub dir: PathBuf,
    pub env: Variables,
}

impl Task {
    pub fn load(dir: &Path) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        let id = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default().to_owned();
        if id.is_empty() || id.trim() != id || id.contains(char::is_control) {
            return Err(Error::new(format!("{dir:?} cannot be a task's name")).hint("rename the folder"));
        }
        let path = dir.join("task.toml");
        let manifest: Manifest = toml::from_str(&read_text(&path)?).context(path.display())?;
        let instruction = instruction::strip_canary(&read_text(&dir.join("instruction.md"))?);
        if instruction.is_empty() {
            return Err(Error::new("the instruction is empty").hint("say in instruction.md what to do"));
        }
        let tests = dir.join("tests");
        if !tests.join("test.sh").is_file() {
            return Err(Error::new(format!("{} has no test.sh", tests.display()))
                .hint("add a script that writes 1 or 0 to /logs/verifier/reward.txt"));
        }
        let solution = Some(dir.join("solution")).filter(|solution| solution.join("solve.sh").is_file());
        Ok(Self {
            id,
            instruction,
            difficulty: manifest.label("difficulty"),
            category: manifest.label("category"),
            agent_timeout: manifest.agent.timeout_sec.map(|timeout| timeout.0.as_secs_f64()),
            environment: manifest.environment(&dir).context(path.display())?,
            verifier: Verifier { tests, timeout: manifest.verifier_timeout(), env: manifest.verifier.env },
            solution: solution.map(|dir| Solution { dir, env: manifest.solution.env }),
            digest: Arc::default(),
            dir,
        })
    }

    pub fn has_solution(&self) -> bool {
        self.solution.is_some()
    }

    /// The identity of everything that can affect a trial, wherever the folder is.
    pub fn digest(&self) -> Result<String> {
        if let Some(digest) = self.digest.get() {
            return Ok(digest.clone());
        }
        let digest = digest(&self.dir).context(format_args!("cannot read the task {}", self.id))?;
        Ok(self.digest.get_or_init(|| digest).clone())
    }
}

fn digest(dir: &Path) -> Result<String> {
    const PARTS: [&str; 5] = ["task.toml", "instruction.md", "environment", "tests", "solution"];
    let mut hasher = Hasher::default();
    for part in PARTS.map(|part| dir.join(part)).iter().filter(|part| part.exists()) {
        for entry in WalkDir::new(part).sort_by_file_name() {
            let path = entry?.into_path();
            let metadata = if path == *part { path.metadata()? } else { path.symlink_metadata()? };
            hasher.add(path.strip_prefix(dir)?.as_os_str().as_bytes());
            if metadata.is_symlink() {
                hasher.add("link").add(path.read_link()?.as_os_str().as_bytes());
            } else if metadata.is_file() {
                let executable = metadata.permissions().mode() & 0o100 != 0;
                hasher.add(if executable { "program" } else { "file" }).add(std::fs::read(&path)?);
            } else {
                hasher.add("folder");
            }
        }
    }
    Ok(hasher.finish())
}
