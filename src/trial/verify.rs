//! Runs a task's own tests after the agent has stopped, and its reference solution.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::error::{Error, Result};
use crate::files::clean_text;
use crate::sandbox::{self, Command, Output, Role, Sandbox, SandboxError};
use crate::task::Task;

const KEPT_OUTPUT_BYTES: usize = 16 << 10;
const MAX_REWARD_BYTES: usize = 64 << 10;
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

pub async fn verify(sandbox: &dyn Sandbox, task: &Task) -> Verification {
    let mut verification =
        Verification { outcome: Outcome::Reward(0.0), tampered: false, output: String::new() };
    let judged = async {
        verification.tampered = tampered(sandbox).await?;
        let run = run_tests(sandbox, task).await?;
        verification.output = run.output;
        if run.trouble.is_some()
            && let Some(trouble) = trouble_without_agent(sandbox, task).await?
        {
            return Err(Error::new(format!("the task's tests never ran: {trouble}"))
                .hint("put what they need in the task's image, or set allow_network = true under [sandbox]")
                .into());
        }
        Ok(run.reward.map_or_else(Outcome::NoReward, Outcome::Reward))
    };
    verification.outcome = match judged.await {
        Ok(outcome) => outcome,
        Err(SandboxError::Killed) => Outcome::NoReward("the sandbox was brought down from inside".into()),
        Err(SandboxError::Rig(error)) => Outcome::Rig(error),
    };
    verification
}

/// Acts in the agent's place.
pub async fn run_solution(sandbox: &dyn Sandbox, task: &Task) -> Result<Output, SandboxError> {
    let solution = task.solution.as_ref().ok_or_else(|| {
        Error::new(format!("the task {} has no reference solution", task.id)).hint("add solution/solve.sh")
    })?;
    let installed = sandbox.exec(install(&solution.dir, "/solution", "solve.sh", "")?).await?;
    if !installed.succeeded() {
        return Err(Error::new(format!("cannot copy the solution: {}", installed.text().trim())).into());
    }
    let mut env = vec![("DEBIAN_FRONTEND".to_owned(), "noninteractive".to_owned())];
    env.extend(sandbox.resolve(&solution.env)?);
    let timeout = Duration::from_secs_f64(task.agent_timeout.unwrap_or(SOLUTION_TIMEOUT_SECONDS));
    sandbox.exec(Command { env, timeout, ..Command::new("/solution/solve.sh") }).await
}

/// Looks as the agent, whose view of these folders may be its own.
async fn tampered(sandbox: &dyn Sandbox) -> Result<bool, SandboxError> {
    let script = r#"shopt -s nullglob dotglob
        for path in /logs /logs/verifier /tests; do
          [ -L $path ] || { [ -e $path ] && [ ! -d $path ]; } && exit 3
        done
        for path in /logs/verifier/* /tests/*; do exit 3; done"#;
    Ok(sandbox.exec(Command::housekeeping(Role::Agent, script)).await?.exit_code == Some(3))
}

struct TestRun {
    /// The reward, or why there is none.
    reward: Result<f64, String>,
    output: String,
    /// A sign that the tests proper never ran.
    trouble: Option<String>,
}

/// Signs of trouble prove nothing, as an agent can print them or bring them about. They count only if
/// they also show in a sandbox that it never touched, where the reference solution has done the task.
async fn trouble_without_agent(sandbox: &dyn Sandbox, task: &Task) -> Result<Option<String>> {
    let control = sandbox.fresh().await?;
    let run = async {
        if task.has_solution() {
            run_solution(&*control, task).await?;
        }
        run_tests(&*control, task).await
    };
    let run = run.await;
    control.stop().await;
    Ok(run?.trouble)
}

async fn run_tests(sandbox: &dyn Sandbox, task: &Task) -> Result<TestRun, SandboxError> {
    // Folders are emptied rather than replaced, as they may be mounts.
    let renew = r#"shopt -s nullglob dotglob
        for path in /logs /logs/verifier /tests; do
          [ -d $path ] && [ ! -L $path ] || { rm -f $path && mkdir $path; } || exit
        done
        set -- /logs/verifier/* /tests/*
        [ $# = 0 ] || rm -rf "$@" || exit
        chmod 777 /logs /logs/verifier /tests || exit"#;
    let installed = sandbox.exec(install(&task.verifier.tests, "/tests", "test.sh", renew)?).await?;
    if !installed.succeeded() {
        let problem = format!("the tests could not be copied: {}", installed.text().trim());
        return Ok(TestRun { reward: Err(problem.clone()), output: String::new(), trouble: Some(problem) });
    }
    let (env, timeout) = (sandbox.resolve(&task.verifier.env)?, task.verifier.timeout);
    let tests = Command { role: Role::Verifier, env, timeout, ..Command::new("/tests/test.sh") };
    let ran = sandbox.exec(tests).await?;
    let (reward, reported) = match ran.exit_code {
        Some(_) => read_reward(sandbox).await?,
        None => (Err(format!("the tests did not finish within {} s", timeout.as_secs_f64())), false),
    };
    let text = ran.text();
    let trouble = match reward {
        _ if reported => None,
        Ok(reward) if reward > 0.0 => None,
        Err(_) if matches!(ran.exit_code, Some(126 | 127)) && text.lines().count() == 1 => {
            Some(text.trim().to_owned())
        }
        _ => sign_of_trouble(&text, task),
    };
    let output = text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_OUTPUT_BYTES))..].to_owned();
    Ok(TestRun { reward, output, trouble })
}

/// Copies a folder in and makes its script executable, after running `first`.
fn install(folder: &Path, to: &str, script: &str, first: &str) -> Result<Command> {
    // A script saved on Windows would fail at its first line.
    let source = std::fs::read(folder.join(script))?;
    let windows = source.starts_with("\u{feff}".as_bytes())
        || source.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"));
    let mend = if windows { r"sed -i $'1s/^\xef\xbb\xbf//; s/\r$//'" } else { ":" };
    let commands = format!(
        "{first}
        [ -d {to} ] || mkdir {to} && tar -xof - -C {to} && {mend} {to}/{script} || exit
        [ -x {to}/{script} ] || chmod +x {to}/{script}"
    );
    let (stdin, timeout) = (sandbox::pack(folder)?, Duration::from_secs(600));
    Ok(Command { stdin, timeout, keep_bytes: 1000, ..Command::housekeeping(Role::Root, commands) })
}

/// Also says whether a test runner left its report, which shows that it ran.
async fn read_reward(sandbox: &dyn Sandbox) -> Result<(Result<f64, String>, bool), SandboxError> {
    let script = format!(
        "cd /logs/verifier || exit
        [ -s ctrf.json ] && echo reported || echo
        for file in reward.json reward.txt; do
          [ -f $file ] && echo $file && exec head -c {MAX_REWARD_BYTES} $file
        done"
    );
    let text = sandbox.exec(Command::housekeeping(Role::Root, script)).await?.text();
    let mut parts = text.splitn(3, '\n');
    let reported = parts.next() == Some("reported");
    let reward = match (parts.next(), parts.next()) {
        (Some(file), Some(content)) => parse_reward(file, clean_text(content).trim()),
        _ => Err("the tests wrote no reward to /logs/verifier".into()),
    };
    Ok((reward, reported))
}

fn parse_reward(file: &str, content: &str) -> Result<f64, String> {
    let reward = if file == "reward.json" {
        let rewards: serde_json::Map<_, _> =
            serde_json::from_str(content).map_err(|error| format!("{file} is not a JSON object: {error}"))?;
        let keys: Vec<_> = rewards.keys().take(10).collect();
        rewards.get("reward").ok_or_else(|| format!("{file} has no key \"reward\", only {keys:?}"))?.as_f64()
    } else {
        content.parse().ok()
    };
    reward.filter(|reward| reward.is_finite()).ok_or_else(|| {
        format!("{file} holds no finite number: {:?}", content.chars().take(60).collect::<String>())
    })
}

/// The first line that tells of a missing tool or a failed download.
fn sign_of_trouble(output: &str, task: &Task) -> Option<String> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r"([\w.+-]+): (?:command )?not found$",
            r"^\S*python[\d.]*: No module named '?([\w.]+)",
            r"^(?:/usr/bin/)?env: .([\w.+-]+).: No such file",
            r"Could not resolve host|Temporary failure (?:resolving|in name resolution)",
            r"Failed to (?:fetch|download)|No matching distribution found|Network is unreachable",
        ];
        Regex::new(&signs.join("|")).expect("a valid pattern")
    });
    // With no solution to show otherwise, a missing tool that the instruction names was the agent's to provide.
    let is_the_job = |tool: &str| {
        !task.has_solution()
            && task
                .instruction
                .split(|c: char| !c.is_alphanumeric() && !"_+-".contains(c))
                .any(|word| word == tool)
    };
    let is_sign = |line: &&str| {
        SIGN.captures(line)
            .is_some_and(|sign| !sign.iter().skip(1).flatten().any(|it| is_the_job(it.as_str())))
    };
    output.lines().find(is_sign).map(|line| line.trim().chars().take(300).collect())
}
