//! A project in a temporary folder, driven through the real binary.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::student::{Chat, Say, Student};

/// What a helpful block says, and what [`obedient`] needs to hear before it does a target task.
pub const NUDGE: &str = "KEEP-GOING";
pub const SOLVE: &str = "touch done";

pub struct Lab {
    folder: tempfile::TempDir,
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Does the guards unprompted, and the other tasks only once nudged.
pub fn obedient(chat: &Chat) -> Say {
    let willing = chat.instruction().contains("guard-") || chat.mentions(NUDGE);
    if willing && !chat.mentions(SOLVE) { Say::bash(SOLVE) } else { Say::text("That is all.") }
}

/// A phase A block that refuses the first stop with these words.
pub fn nudging_block(words: &str) -> String {
    format!(
        "// summary: Refuses the first stop.
export default function (pi: any): void {{
  let refused = false;
  pi.on('agent_before_settle', (event: any) => {{
    if (refused) return undefined;
    refused = true;
    const nudge = {{ type: 'custom_message', customType: 'nudge', content: {words:?}, display: true }};
    return {{ entries: [...event.entries, nudge], continue: true }};
  }});
}}
"
    )
}

impl Lab {
    /// A project with the shipped harness and prompts, and no tasks. `settings` ends its evolve.toml.
    pub fn new(student: &Student, settings: &str) -> Self {
        let lab = Self { folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir_all(lab.path("tasks")).unwrap();
        lab.ok(&["init"]);
        lab.configure(student, settings);
        lab
    }

    /// With lists of this many Dev, Val, Test and guard tasks, named `dev-0` and so on.
    pub fn with_splits(student: &Student, settings: &str, sizes: [usize; 4]) -> Self {
        let lab = Self::new(student, settings);
        for (split, size) in ["dev", "val", "test", "guard"].into_iter().zip(sizes) {
            let ids: Vec<String> = (0..size).map(|n| format!("{split}-{n}")).collect();
            ids.iter().for_each(|id| lab.add_task(id));
            lab.write(&format!("splits/{split}.txt"), ids.join("\n"));
        }
        lab
    }

    pub fn configure(&self, student: &Student, settings: &str) {
        let url = student.base_url();
        self.write(
            "evolve.toml",
            format!("[student]\napi = 'openai'\nbase_url = '{url}'\nmodel = 'scripted'\n{settings}"),
        );
    }

    /// A task that passes once its working directory has a file called `done`.
    pub fn add_task(&self, id: &str) {
        self.write(&format!("tasks/{id}/task.toml"), "");
        self.write(&format!("tasks/{id}/instruction.md"), format!("Do job {id}."));
        self.write(
            &format!("tasks/{id}/environment/Dockerfile"),
            "FROM python:3.12-bookworm\nWORKDIR /app\n",
        );
        self.write(&format!("tasks/{id}/solution/solve.sh"), format!("#!/bin/sh\n{SOLVE}\n"));
        let test = "#!/bin/sh\nif [ -e done ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n";
        self.write(&format!("tasks/{id}/tests/test.sh"), test);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("project").join(name)
    }

    /// A path that is not within the project.
    pub fn outside(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        if name.ends_with(".sh") {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        evolve(&self.path(""), args)
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn ok(&self, args: &[&str]) -> Run {
        let run = self.run(args);
        assert_eq!(run.code, Some(0), "evolve {args:?}\n{}\n{}", run.stdout, run.stderr);
        run
    }

    /// What a refused command printed. It must name a next step.
    pub fn refused(&self, args: &[&str]) -> String {
        let run = self.run(args);
        assert_eq!(run.code, Some(1), "evolve {args:?}\n{}\n{}", run.stdout, run.stderr);
        assert!(run.stderr.contains("\nnext: "), "{}", run.stderr);
        run.stderr
    }

    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        self.ok(&[args, &["--json"]].concat()).lines()
    }

    /// Runs one cycle with this file, and returns its record.
    pub fn offer(&self, name: &str, content: &str) -> Value {
        self.write(name, content);
        self.json(&["cycle", "--phase", "A", "--block", name]).remove(0)
    }

    pub fn git(&self, args: &[&str]) -> String {
        let run: Run =
            Command::new("git").arg("-C").arg(self.path("archive")).args(args).output().unwrap().into();
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        run.stdout
    }
}

pub fn evolve(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_evolve"));
    command.current_dir(folder).args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

impl Run {
    pub fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }
}
