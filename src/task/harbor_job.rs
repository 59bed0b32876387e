//! Reads the results of a job that Harbor ran.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Context, Error, Result};
use crate::files::read_text;

/// Without a reward, these still mean that the agent failed. Any other exception is the rig's.
const FAILURES: [&str; 9] = [
    "AgentTimeoutError",
    "NonZeroAgentExitCodeError",
    "ContextWindowExceededError",
    "OutputTokenExceededError",
    "AgentSafetyRefusalError",
    "VerifierTimeoutError",
    "RewardFileNotFoundError",
    "RewardFileEmptyError",
    "VerifierOutputParseError",
];

#[derive(Debug, Clone, PartialEq)]
pub struct JobTrial {
    /// The task's id: its folder's name.
    pub task: String,
    /// The name of the trial's folder.
    pub name: String,
    pub agent: String,
    pub model: Option<String>,
    pub outcome: JobOutcome,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobOutcome {
    Reward(f64),
    /// A failure with no reward, and its cause.
    NoReward(String),
    /// The rig failed, so the trial says nothing about the agent.
    Invalid(String),
}

#[derive(Deserialize)]
struct TrialResult {
    task_name: String,
    trial_name: String,
    task_id: TaskId,
    agent_info: AgentInfo,
    verifier_result: Option<VerifierResult>,
    reward_valid: Option<bool>,
    exception_info: Option<Exception>,
}

#[derive(Deserialize)]
struct TaskId {
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct AgentInfo {
    name: String,
    model_info: Option<ModelInfo>,
}

#[derive(Deserialize)]
struct ModelInfo {
    name: String,
}

#[derive(Deserialize)]
struct VerifierResult {
    rewards: Option<BTreeMap<String, f64>>,
}

#[derive(Deserialize)]
struct Exception {
    exception_type: String,
}

/// Whether the folder is one that `harbor run` wrote.
pub fn is_job(folder: &Path) -> bool {
    ["config.json", "result.json"].iter().all(|name| folder.join(name).is_file())
}

/// The triage bucket of each task that the trials settle. One that never earned a reward is left out, as
/// only its symptoms can tell whether it is learnable. So is one with fewer than `attempts` passes and no failure.
pub fn buckets(trials: &[JobTrial], pass_mark: f64, attempts: usize) -> Result<BTreeMap<&str, &'static str>> {
    let students: BTreeSet<_> = trials.iter().map(|trial| (trial.agent.as_str(), &trial.model)).collect();
    if students.len() > 1 || students.iter().any(|(agent, _)| ["oracle", "nop"].contains(agent)) {
        return Err(Error::new("the job is not the work of one agent and one model")
            .hint("import a job that ran only your student"));
    }
    let mut rewards: BTreeMap<&str, Vec<Option<f64>>> = BTreeMap::new();
    for trial in trials {
        match trial.outcome {
            JobOutcome::Reward(reward) => rewards.entry(&trial.task).or_default().push(Some(reward)),
            JobOutcome::NoReward(_) => rewards.entry(&trial.task).or_default().push(None),
            JobOutcome::Invalid(_) => {}
        }
    }
    let bucket = |rewards: Vec<Option<f64>>| match rewards.iter().all(|&reward| reward >= Some(pass_mark)) {
        true => (rewards.len() >= attempts).then_some("saturated"),
        false => rewards.iter().any(|&reward| reward > Some(0.0)).then_some("learnable"),
    };
    Ok(rewards.into_iter().filter_map(|(task, rewards)| Some((task, bucket(rewards)?))).collect())
}

/// The finished trials in a job's folder, by name.
pub fn read(job: &Path) -> Result<Vec<JobTrial>> {
    let hint = "name the folder of one job, such as jobs/2027-01-02__18-00-00";
    let mut trials = Vec::new();
    for entry in job.read_dir().context(format_args!("cannot read {}", job.display())).hint(hint)? {
        let path = entry?.path().join("result.json");
        if path.is_file() {
            let result: TrialResult =
                serde_json::from_str(&read_text(&path)?).context(path.display()).hint(hint)?;
            trials.push(result.into());
        }
    }
    if trials.is_empty() {
        return Err(Error::new(format!("{} holds no finished Harbor trials", job.display())).hint(hint));
    }
    trials.sort_by(|a: &JobTrial, b| a.name.cmp(&b.name));
    Ok(trials)
}

impl From<TrialResult> for JobTrial {
    fn from(result: TrialResult) -> Self {
        let rewards = result.verifier_result.and_then(|verifier| verifier.rewards);
        let reward = rewards.as_ref().and_then(|rewards| rewards.get("reward"));
        let exception = result.exception_info.map(|exception| exception.exception_type);
        let outcome = match (reward, exception) {
            (Some(&reward), _) if result.reward_valid != Some(false) => JobOutcome::Reward(reward),
            (_, Some(exception)) if FAILURES.contains(&exception.as_str()) => JobOutcome::NoReward(exception),
            (_, Some(exception)) => JobOutcome::Invalid(exception),
            _ if rewards.is_some() => JobOutcome::NoReward("the rewards have no key \"reward\"".into()),
            _ => JobOutcome::Invalid("the verifier did not run".into()),
        };
        let folder = result.task_id.path.as_deref().and_then(Path::file_name);
        let unqualified = result.task_name.rsplit('/').next().unwrap_or_default();
        Self {
            task: folder.map_or(unqualified.into(), |folder| folder.to_string_lossy().into()),
            name: result.trial_name,
            agent: result.agent_info.name,
            model: result.agent_info.model_info.map(|model| model.name),
            outcome,
        }
    }
}
