//! Runs a task's own tests after the agent has stopped, and its reference solution.

mod artifacts;
mod folders;
mod reward;
mod steps;
mod trouble;

use std::time::Duration;

use self::reward::Rewards;
pub use self::steps::Steps;
use crate::error::{Error, Result};
use crate::sandbox::{Command, Output, Role, Sandbox, SandboxError, upload};
use crate::task::Task;

const KEPT_OUTPUT_BYTES: usize = 16 << 10;
const SOLUTION_TIMEOUT_SECONDS: f64 = 3600.0;

#[derive(Debug, Clone)]
pub struct Verification {
    pub outcome: Outcome,
    /// The agent put something at /tests or /logs/verifier. It was removed before the tests ran.
    pub tampered: bool,
    /// The end of what the tests printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Reward(f64),
    /// The tests hung, were killed by the agent's doing, or wrote no usable reward. The trial fails.
    NoReward(String),
    /// The tests could not start, or never ran for want of a tool or a download. The trial is invalid.
    Rig(Error),
}

impl From<SandboxError> for Outcome {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Killed => Self::NoReward(Error::from(error).message),
            SandboxError::Rig(error) => Self::Rig(error),
        }
    }
}

/// Verifies a task of one step. `Steps` takes a trial through a task with any number.
pub async fn verify(sandbox: &dyn Sandbox, task: &Task) -> Verification {
    verify_last(sandbox, std::slice::from_ref(task)).await.0
}

/// Acts in the agent's place, on one step.
pub async fn run_solution(sandbox: &dyn Sandbox, task: &Task) -> Result<Output, SandboxError> {
    let solution = task.solution.as_ref().ok_or_else(|| {
        Error::new(format!("the task {} has no reference solution", task.id)).hint("add solution/solve.sh")
    })?;
    upload(sandbox, Role::Root, task.pack(std::slice::from_ref(&solution.dir))?, &solution.place).await?;
    let mut env = vec![("DEBIAN_FRONTEND".to_owned(), "noninteractive".to_owned())];
    env.extend(sandbox.resolve(&solution.env)?);
    let timeout = Duration::from_secs_f64(task.agent_timeout.unwrap_or(SOLUTION_TIMEOUT_SECONDS));
    sandbox.exec(Command { env, timeout, ..Command::new(format!("{}/solve.sh", solution.place)) }).await
}

/// Verifies the last of the steps taken so far, and also gives its rewards by name.
async fn verify_last(sandbox: &dyn Sandbox, taken: &[Task]) -> (Verification, Rewards) {
    let step = taken.last().expect("a step has been taken");
    let (mut tampered, mut output, mut rewards) = (false, String::new(), Rewards::new());
    let judged = async {
        tampered = folders::tampered(sandbox, step).await?;
        let run = test(sandbox, step).await?;
        output = run.output;
        if run.trouble.is_some()
            && let Some(trouble) = trouble_without_agent(sandbox, taken).await?
        {
            let hint = "put what they need in the task's image, or set allow_network = true under [sandbox]";
            return Ok(Outcome::Rig(Error::new(format!("the task's tests never ran: {trouble}")).hint(hint)));
        }
        Ok::<_, SandboxError>(match run.rewards {
            Ok(found) => {
                rewards = found;
                reward::outcome(&rewards)
            }
            Err(why) => Outcome::NoReward(why),
        })
    };
    let outcome = judged.await.unwrap_or_else(Outcome::from);
    (Verification { outcome, tampered, output }, rewards)
}

/// Signs of trouble prove nothing, as an agent can print them or bring them about. They count only if
/// they also show in a sandbox that it never touched, where the reference solution has done the task.
async fn trouble_without_agent(
    sandbox: &dyn Sandbox,
    taken: &[Task],
) -> Result<Option<String>, SandboxError> {
    let control = sandbox.start_another(&taken[0].environment).await?;
    let run = async {
        for step in taken {
            if steps::set_up(&*control, step).await?.is_some() {
                return Ok(None);
            } else if step.has_solution() {
                run_solution(&*control, step).await?;
            }
        }
        Ok(test(&*control, &taken[taken.len() - 1]).await?.trouble)
    };
    let trouble = run.await;
    control.stop().await;
    trouble
}

struct TestRun {
    /// Or why there are none.
    rewards: Result<Rewards, String>,
    output: String,
    /// A sign that the tests proper never ran.
    trouble: Option<String>,
}

impl TestRun {
    fn prevented(problem: String) -> Self {
        Self { rewards: Err(problem.clone()), output: String::new(), trouble: Some(problem) }
    }
}

async fn test(sandbox: &dyn Sandbox, task: &Task) -> Result<TestRun, SandboxError> {
    for collect in &task.verifier.collect {
        let role = if collect.as_root { Role::Root } else { Role::Agent };
        sandbox.exec(Command { role, timeout: collect.timeout, ..Command::new(&collect.command) }).await?;
    }
    let Some(environment) = &task.verifier.separate else { return run_tests(sandbox, task).await };
    let separate = sandbox.start_another(environment).await?;
    let run = async {
        match artifacts::carry(sandbox, &*separate, &task.verifier.artifacts).await? {
            Some(problem) => Ok(TestRun::prevented(problem)),
            None => run_tests(&*separate, task).await,
        }
    };
    let run = run.await;
    separate.stop().await;
    run
}

async fn run_tests(sandbox: &dyn Sandbox, task: &Task) -> Result<TestRun, SandboxError> {
    if let Some(problem) = folders::renew(sandbox, task, &task.verifier.tests).await? {
        return Ok(TestRun::prevented(problem));
    }
    let (env, timeout) = (sandbox.resolve(&task.verifier.env)?, task.verifier.timeout);
    let script = format!("{}/test.sh", task.environment.test_folders()[0]);
    let ran = sandbox.exec(Command { role: Role::Verifier, env, timeout, ..Command::new(script) }).await?;
    let (rewards, reported) = match ran.exit_code {
        Some(_) => reward::read(sandbox).await?,
        None => (Err(format!("the tests did not finish within {} s", timeout.as_secs_f64())), false),
    };
    let text = ran.text();
    let trouble = match &rewards {
        _ if reported => None,
        Ok(rewards) if rewards.values().any(|&reward| reward > 0.0) => None,
        // The script itself could not be started.
        Err(_) if matches!(ran.exit_code, Some(126 | 127)) && text.lines().count() == 1 => {
            Some(text.trim().to_owned())
        }
        _ => trouble::sign(&text, task),
    };
    let output = text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_OUTPUT_BYTES))..].to_owned();
    Ok(TestRun { rewards, output, trouble })
}

/// Runs a command of the rig's. Says what went wrong if it fails, which may be the agent's doing.
async fn failure(
    sandbox: &dyn Sandbox,
    doing: &str,
    command: Command,
) -> Result<Option<String>, SandboxError> {
    let output =
        sandbox.exec(Command { timeout: Duration::from_secs(600), keep_bytes: 1000, ..command }).await?;
    let said = if output.exit_code.is_some() { output.text() } else { "it took over ten minutes".into() };
    Ok((!output.succeeded()).then(|| format!("{doing} failed: {}", said.trim())))
}
