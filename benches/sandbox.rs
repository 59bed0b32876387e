//! Prints the rig's own cost: of a trial, of a command, and of reading a large task set.
//! Docker is measured too under scripts/with-docker.sh.

use std::path::Path;
use std::time::{Duration, Instant};

use evolve::error::Result;
use evolve::files::write_atomic;
use evolve::sandbox::{Command, Kind, SandboxConfig, Sandboxes};
use evolve::task::{Task, TaskSet};
use evolve::trial::verify::{Outcome, verify};

const FILES: [(&str, &str); 5] = [
    (
        "task.toml",
        "[metadata]\ndifficulty = 'easy'\n[agent]\ntimeout_sec = 60\n[environment]\nmemory = '1G'\n",
    ),
    ("instruction.md", "Do nothing.\n"),
    ("environment/Dockerfile", "FROM python:3.12-bookworm\nWORKDIR /app\nCOPY file .\n"),
    ("environment/file", "text\n"),
    ("tests/test.sh", "#!/bin/bash\necho 1 >/logs/verifier/reward.txt\n"),
];

async fn median(runs: usize, mut work: impl AsyncFnMut() -> Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        work().await?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[runs / 2])
}

async fn measure(kind: Kind, task: &Task) -> Result<()> {
    let sandboxes = Sandboxes::new(&SandboxConfig { kind, ..SandboxConfig::default() });
    sandboxes.prepare(&task.environment).await?;
    let trial = async || {
        let sandbox = sandboxes.start(&task.environment).await?;
        assert_eq!(verify(&*sandbox, task).await.outcome, Outcome::Reward(1.0));
        sandbox.stop().await;
        Ok(())
    };
    println!("{kind:?}: trial {:.1?}", median(21, trial).await?);
    let sandbox = sandboxes.start(&task.environment).await?;
    for (name, script, input) in [("command", "true", 0), ("4 KiB write", "cat >file", 4096)] {
        let command = Command { stdin: vec![b'x'; input], ..Command::new(script) };
        let run = async || {
            assert!(sandbox.exec(command.clone()).await?.succeeded());
            Ok(())
        };
        println!("{kind:?}: {name} {:.1?}", median(201, run).await?);
    }
    sandbox.stop().await;
    Ok(())
}

fn copy_task(from: &Path, to: &Path) -> Result<()> {
    for (name, _) in FILES {
        std::fs::create_dir_all(to.join(name).with_file_name(""))?;
        std::fs::copy(from.join(name), to.join(name))?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let set = tempfile::tempdir()?;
    let first = set.path().join("0");
    FILES.iter().try_for_each(|(name, text)| write_atomic(&first.join(name), text))?;
    let task = Task::load(&first)?;
    measure(Kind::Local, &task).await?;
    if std::env::var_os("EVOLVE_TEST_IMAGE").is_some() {
        measure(Kind::Docker, &task).await?;
    }
    (1..5000).try_for_each(|id| copy_task(&first, &set.path().join(id.to_string())))?;
    let load = async || {
        assert_eq!(TaskSet::load(set.path())?.tasks.len(), 5000);
        Ok(())
    };
    println!("5,000 tasks: {:.1?}", median(5, load).await?);
    Ok(())
}
