//! Reads what the tests wrote to /logs/verifier.

use std::collections::BTreeMap;

use super::Outcome;
use crate::files::clean_text;
use crate::sandbox::{Command, Role, Sandbox, SandboxError};

const MAX_BYTES: usize = 64 << 10;

pub type Rewards = BTreeMap<String, f64>;

/// The rewards or why there are none, and whether a test runner left its report, which shows that it ran.
pub async fn read(sandbox: &dyn Sandbox) -> Result<(Result<Rewards, String>, bool), SandboxError> {
    let script = format!(
        "cd /logs/verifier || exit
        [ -s ctrf.json ] && echo reported || echo
        for file in reward.json reward.txt; do
          [ -f $file ] && echo $file && exec head -c {MAX_BYTES} $file
        done"
    );
    let text = sandbox.exec(Command::housekeeping(Role::Root, script)).await?.text();
    let mut parts = text.splitn(3, '\n');
    let reported = parts.next() == Some("reported");
    let rewards = match (parts.next(), parts.next()) {
        (Some(file), Some(content)) => parse(file, clean_text(content).trim()),
        _ => Err("the tests wrote no reward to /logs/verifier".into()),
    };
    Ok((rewards, reported))
}

fn parse(file: &str, content: &str) -> Result<Rewards, String> {
    if file == "reward.json" {
        return serde_json::from_str(content)
            .map_err(|error| format!("{file} is not an object of numbers: {error}"));
    }
    match content.parse::<f64>() {
        Ok(reward) if reward.is_finite() => Ok(Rewards::from([("reward".into(), reward)])),
        _ => {
            Err(format!("{file} holds no finite number: {:?}", content.chars().take(60).collect::<String>()))
        }
    }
}

pub fn outcome(rewards: &Rewards) -> Outcome {
    match rewards.get("reward") {
        Some(&reward) => Outcome::Reward(reward),
        None => {
            let keys: Vec<_> = rewards.keys().take(10).collect();
            Outcome::NoReward(format!("reward.json has no key \"reward\", only {keys:?}"))
        }
    }
}
