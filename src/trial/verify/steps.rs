//! Takes a trial through a task's steps, which share one sandbox. Most tasks have one.

use serde::Deserialize;

use super::{Outcome, Verification, failure, folders, verify_last};
use crate::error::Error;
use crate::files::clean_text;
use crate::sandbox::{Command, Role, Sandbox, SandboxError, quote};
use crate::task::{Combine, Task, front_matter};

/// For as long as `begin` gives a step, let the agent work on it and call `verify`. Then call `finish`.
pub struct Steps<'a> {
    sandbox: &'a dyn Sandbox,
    task: &'a Task,
    /// One for each step that has been verified.
    rewards: Vec<f64>,
    over: bool,
    so_far: Verification,
}

impl<'a> Steps<'a> {
    pub fn new(sandbox: &'a dyn Sandbox, task: &'a Task) -> Self {
        let outcome = Outcome::NoReward("the tests were not run".into());
        let so_far = Verification { outcome, tampered: false, output: String::new() };
        Self { sandbox, task, rewards: Vec::new(), over: false, so_far }
    }

    /// Sets up the next step, if the trial goes on. Its instruction lists the task's skills.
    pub async fn begin(&mut self) -> Option<Task> {
        let step = self.task.steps().get(self.rewards.len()).filter(|_| !self.over)?;
        let (sandbox, is_first) = (self.sandbox, self.rewards.is_empty());
        let begun = async {
            // The last step's tests would give this one away.
            let uncleared = if is_first { None } else { folders::renew(sandbox, step, &[]).await? };
            if let Some(problem) = uncleared.or(set_up(sandbox, step).await?) {
                return Ok(Err(problem));
            }
            let mut step = step.clone();
            step.instruction += &skills(sandbox, &step).await?;
            Ok::<_, SandboxError>(Ok(step))
        };
        self.so_far.outcome = match begun.await {
            Ok(Ok(step)) => return Some(step),
            // Once the agent has worked in the sandbox, a setup that fails may be its doing.
            Ok(Err(problem)) if is_first => Outcome::Rig(Error::new(problem).hint("fix the task's setup")),
            Err(error) if is_first => Outcome::Rig(error.into()),
            Ok(Err(problem)) => Outcome::NoReward(problem),
            Err(error) => error.into(),
        };
        self.over = true;
        None
    }

    /// Whether no step follows the one that `begin` gave.
    pub fn is_last(&self) -> bool {
        self.rewards.len() + 1 == self.task.steps().len()
    }

    /// Runs the tests of the step that `begin` gave.
    pub async fn verify(&mut self) {
        let taken = &self.task.steps()[..=self.rewards.len()];
        let (verification, rewards) = verify_last(self.sandbox, taken).await;
        let mut required = taken[self.rewards.len()].min_rewards.iter();
        self.over = required.any(|(name, least)| rewards.get(name).is_none_or(|reward| reward < least));
        self.so_far =
            Verification { tampered: self.so_far.tampered || verification.tampered, ..verification };
        let Outcome::Reward(reward) = &mut self.so_far.outcome else {
            self.over = true;
            return;
        };
        self.rewards.push(*reward);
        if self.task.combine == Combine::Mean {
            *reward = self.rewards.iter().sum::<f64>() / self.rewards.len() as f64;
        }
    }

    pub fn finish(self) -> Verification {
        self.so_far
    }
}

/// Says what went wrong.
pub(super) async fn set_up(sandbox: &dyn Sandbox, step: &Task) -> Result<Option<String>, SandboxError> {
    if let Some(files) = &step.setup.files {
        let stdin = step.pack(std::slice::from_ref(files))?;
        let copy = Command { stdin, ..Command::housekeeping(Role::Agent, "tar -xof -") };
        let mut problem = failure(sandbox, "copying the step's files", copy).await?;
        if problem.is_none() && files.join("setup.sh").is_file() {
            problem = failure(sandbox, "setup.sh", Command::new(r#"bash "$PWD/setup.sh""#)).await?;
        }
        if problem.is_some() {
            return Ok(problem);
        }
    }
    match &step.setup.healthcheck {
        Some(healthcheck) => healthcheck.wait(sandbox).await,
        None => Ok(None),
    }
}

/// A paragraph that tells any controller's student where the task's skills are.
async fn skills(sandbox: &dyn Sandbox, task: &Task) -> Result<String, SandboxError> {
    #[derive(Deserialize)]
    struct Skill {
        description: String,
    }
    let Some(folder) = &task.skills else { return Ok(String::new()) };
    let script = format!(
        r#"for file in {}/*/SKILL.md; do [ -f "$file" ] && printf '\0%s\n' "$file" && head -c 4096 "$file"; done"#,
        quote(folder.trim_end_matches('/'))
    );
    let found = sandbox.exec(Command::housekeeping(Role::Agent, script)).await?.text();
    let describe = |(path, text): (&str, &str)| {
        let skill =
            front_matter(&clean_text(text)).and_then(|(yaml, _)| serde_saphyr::from_str::<Skill>(yaml).ok());
        let words = skill.iter().flat_map(|skill| skill.description.split_whitespace());
        format!("\n- {path}: {}", words.collect::<Vec<_>>().join(" ")).trim_end_matches([':', ' ']).to_owned()
    };
    let list: String =
        found.split('\0').skip(1).filter_map(|skill| skill.split_once('\n')).map(describe).collect();
    Ok(if list.is_empty() {
        list
    } else {
        format!("\n\nThese files hold skills. Read any that fit the task:{list}")
    })
}
