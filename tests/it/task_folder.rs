//! Tasks written by tests, and the engines to run them on.

use std::path::{Path, PathBuf};

use evolve::sandbox::{Command, Kind, KubernetesConfig, Role, Sandbox, SandboxConfig, Sandboxes};
use evolve::task::Task;
use evolve::trial::verify::{Steps, Verification, run_solution};

use crate::support::parts::has_part;

pub const IMAGE: &str = "python:3.12-bookworm";

/// Defines each test once for each engine, from an `async fn(Kind)` of the same name.
macro_rules! on_every_engine {
    ($($test:ident),* $(,)?) => {
        mod local {
            $(#[tokio::test]
            async fn $test() {
                super::$test(evolve::sandbox::Kind::Local).await;
            })*
        }
        mod docker {
            $(#[tokio::test]
            async fn $test() {
                if crate::task_folder::has_docker() {
                    super::$test(evolve::sandbox::Kind::Docker).await;
                }
            })*
        }
        mod kubernetes {
            $(#[tokio::test]
            async fn $test() {
                if crate::task_folder::has_kubernetes() {
                    super::$test(evolve::sandbox::Kind::Kubernetes).await;
                }
            })*
        }
    };
}
pub(crate) use on_every_engine;

/// Tests use only the engine that scripts/with-docker.sh starts, never one of the user's.
pub fn has_docker() -> bool {
    has_part(std::env::var_os("EVOLVE_TEST_IMAGE").is_some(), "scripts/with-docker.sh")
}

/// Tests use only the cluster that scripts/with-kubernetes.sh starts.
pub fn has_kubernetes() -> bool {
    has_part(registry().is_some(), "scripts/with-kubernetes.sh")
}

pub fn registry() -> Option<String> {
    std::env::var("EVOLVE_TEST_REGISTRY").ok()
}

pub fn sandboxes(kind: Kind) -> Sandboxes {
    let kubernetes = KubernetesConfig { registry: registry(), ..KubernetesConfig::default() };
    Sandboxes::new(&SandboxConfig { kind, kubernetes, ..SandboxConfig::default() })
}

pub async fn say(sandbox: &dyn Sandbox, role: Role, script: &str) -> String {
    sandbox.exec(Command { role, ..Command::new(script) }).await.unwrap().text()
}

pub fn write(path: &Path, content: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// A `test.sh` that gives 1 if the condition holds.
pub fn passes_if(condition: &str) -> String {
    format!("#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n")
}

pub struct TaskFolder {
    pub dir: PathBuf,
    _parent: tempfile::TempDir,
}

impl TaskFolder {
    pub fn empty() -> Self {
        let parent = tempfile::tempdir().unwrap();
        Self { dir: parent.path().join("task"), _parent: parent }
    }

    /// A task that is passed by creating /app/done.
    pub fn new() -> Self {
        Self::empty()
            .with("task.toml", "")
            .with("instruction.md", "Create the file done.")
            .with("tests/test.sh", &passes_if("[ -e done ]"))
            .with("solution/solve.sh", "#!/bin/bash\ntouch done\n")
            .dockerfile("WORKDIR /app")
    }

    pub fn with(self, name: &str, content: &str) -> Self {
        write(&self.dir.join(name), content);
        self
    }

    pub fn without(self, name: &str) -> Self {
        std::fs::remove_file(self.dir.join(name)).unwrap();
        self
    }

    pub fn dockerfile(self, after_from: &str) -> Self {
        self.with("environment/Dockerfile", &format!("FROM {IMAGE}\n{after_from}\n"))
    }

    pub fn load(&self) -> Task {
        Task::load(&self.dir).unwrap()
    }

    pub async fn start(&self, kind: Kind) -> Box<dyn Sandbox> {
        sandboxes(kind).start(&self.load().environment).await.unwrap()
    }

    /// A trial whose agent runs `script` in each step.
    pub async fn try_with(&self, kind: Kind, script: &str) -> Verification {
        trial(&self.load(), kind, Some(script)).await
    }

    pub async fn solve(&self, kind: Kind) -> Verification {
        trial(&self.load(), kind, None).await
    }
}

/// Without a script, the agent is the reference solution.
pub async fn trial(task: &Task, kind: Kind, script: Option<&str>) -> Verification {
    let sandboxes = sandboxes(kind);
    sandboxes.prepare(&task.environment).await.unwrap();
    let sandbox = sandboxes.start(&task.environment).await.unwrap();
    let mut steps = Steps::new(&*sandbox, task);
    while let Some(step) = steps.begin().await {
        match script {
            // The script may bring its sandbox down, which is for the verification to report.
            Some(script) => drop(sandbox.exec(Command::new(script)).await),
            None => drop(run_solution(&*sandbox, &step).await.unwrap()),
        }
        steps.verify().await;
    }
    sandbox.stop().await;
    steps.finish()
}
