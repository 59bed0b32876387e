//! Importing tasks, and reading Harbor's results.

use std::path::Path;

use evolve::error::Result;
use evolve::sandbox::Kind;
use evolve::task::harbor_job::{self, JobOutcome, JobTrial};
use evolve::task::{Import, Imported, Task, import};
use evolve::trial::verify::Outcome;
use serde_json::json;

use crate::task_folder::{TaskFolder, trial, write};

fn run(source: impl AsRef<Path>, dataset: Option<&str>, into: &Path) -> Result<Imported> {
    import(&Import { source: source.as_ref().to_str().unwrap(), dataset, into })
}

fn git(repository: &Path, arguments: &[&str]) -> String {
    let mut command = std::process::Command::new("git");
    command.current_dir(repository).args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
    let output = command.args(arguments).output().unwrap();
    assert!(output.status.success());
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// A folder with tasks/first and tasks/second.
fn collection() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("tasks")).unwrap();
    for id in ["first", "second"] {
        std::fs::rename(&TaskFolder::new().dir, dir.path().join("tasks").join(id)).unwrap();
    }
    dir
}

async fn assert_sound(task: &Path) {
    let task = Task::load(task).unwrap();
    assert_eq!(trial(&task, Kind::Local, None).await.outcome, Outcome::Reward(1.0));
    assert_eq!(trial(&task, Kind::Local, Some("true")).await.outcome, Outcome::Reward(0.0));
}

#[test]
fn a_folder_is_imported_without_overwriting() {
    let (source, into) = (collection(), tempfile::tempdir().unwrap());
    write(&source.path().join("tasks/broken/task.toml"), "");
    let imported = run(&source, None, into.path()).unwrap();
    assert_eq!(imported.added, ["first", "second"]);
    assert!(imported.refused[0].1.message.starts_with("cannot read broken/instruction.md"), "{imported:?}");
    write(&into.path().join("second/instruction.md"), "Edited.");
    let again = run(&source, None, into.path()).unwrap();
    assert_eq!((again.added.len(), &*again.unchanged[0], &*again.refused[1].0), (0, "first", "second"));
    assert_eq!(Task::load(&into.path().join("second")).unwrap().instruction, "Edited.");
    assert_eq!(into.path().read_dir().unwrap().count(), 2);
    for bad in ["absent", "tasks/first/tests"] {
        assert!(run(source.path().join(bad), None, into.path()).unwrap_err().hint.is_some());
    }
}

#[test]
fn git_urls_and_registries_give_the_revision_that_they_name() {
    let source = collection();
    let commit = || {
        git(source.path(), &["add", "."]);
        git(source.path(), &["commit", "--no-gpg-sign", "-m", "tasks"]);
        git(source.path(), &["rev-parse", "HEAD"])
    };
    git(source.path(), &["init"]);
    let older = commit();
    write(&source.path().join("tasks/first/instruction.md"), "Newer.");
    commit();
    let url = format!("file://{}", source.path().display());
    let registry = source.path().join("registry.json");
    let entry =
        |path: &str| json!({ "name": "org/first", "path": path, "git_url": url, "git_commit_id": older });
    let datasets = json!([
        { "name": "set", "version": "1", "tasks": [entry("tasks/first"), entry("..")] },
        { "name": "set", "version": "2", "tasks": [{ "name": "first", "path": "tasks/first" }] },
    ]);
    write(&registry, &datasets.to_string());
    let registry = registry.to_str().unwrap();
    for (source, dataset, is_newer) in [
        (&*url, None, true),
        (&format!("{url}#{older}"), None, false),
        (registry, Some("set@1"), false),
        (registry, Some("set@2"), true),
    ] {
        let into = tempfile::tempdir().unwrap();
        run(source, dataset, into.path()).unwrap();
        assert_eq!(
            Task::load(&into.path().join("first")).unwrap().instruction == "Newer.",
            is_newer,
            "{source}"
        );
    }
    let into = tempfile::tempdir().unwrap();
    assert!(run(registry, Some("set"), into.path()).unwrap_err().hint.unwrap().contains("set@1, set@2"));
    assert!(run(format!("{url}#absent"), None, into.path()).unwrap_err().message.contains("cannot fetch"));
}

#[tokio::test]
async fn a_users_own_jobs_become_tasks() {
    let dir = tempfile::tempdir().unwrap();
    let lines = [
        json!({ "id": "upper", "instruction": "Put it in capitals.", "setup": "echo \"it's\" >text", "timeout_sec": 9,
                "check": "[ \"$(ls)\" = text ]\ngrep -q \"IT'S\" text\ntrue", "solution": "sed -i 's/.*/\\U&/' text" }),
        json!({ "instruction": "Nameless.", "check": "true" }),
        json!({ "instruction": "Misspelt.", "chek": "true" }),
        json!({ "id": "../out", "instruction": "Misplaced.", "check": "true" }),
    ];
    let file = dir.path().join("jobs.jsonl");
    write(&file, &format!("\u{feff}{}", lines.map(|line| line.to_string()).join("\r\n\r\n")));
    let imported = run(&file, None, &dir.path().join("tasks")).unwrap();
    assert!(imported.added[0] == "upper" && imported.added[1].starts_with("job-"));
    assert_eq!(imported.refused.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["line 5", "../out"]);
    assert_sound(&dir.path().join("tasks/upper")).await;

    let job = json!({ "instruction": "Nameless.", "check": "true" });
    for text in [format!("# Ours\r{job},\r"), format!("```json\n{job}\n```"), format!("{:#}", json!([job]))] {
        write(&file, &text);
        let again = run(&file, None, &dir.path().join("tasks")).unwrap();
        assert_eq!((again.unchanged.as_slice(), again.refused.len()), (&imported.added[1..], 0), "{text}");
    }
}

#[tokio::test]
async fn polyglot_exercises_hide_their_tests_and_answers() {
    let dir = tempfile::tempdir().unwrap();
    let files =
        json!({ "solution": ["twice.py"], "test": ["twice_test.py"], "example": [".meta/example.py"] });
    let test = "import unittest, twice\nclass T(unittest.TestCase):\n  def test(self) -> None: self.assertEqual(twice.FOUR, 4)";
    for (name, content) in [
        (".meta/config.json", &*json!({ "files": files }).to_string()),
        (".meta/example.py", "FOUR: int = 4"),
        (".docs/instructions.md", "Double two."),
        (".docs/instructions.append.md", "Use a constant."),
        ("twice.py", "FOUR: int = 0"),
        ("twice_test.py", test),
    ] {
        write(&dir.path().join("python/exercises/practice/twice").join(name), content);
    }
    assert_eq!(run(&dir, None, &dir.path().join("into")).unwrap().added, ["python-twice"]);
    let folder = dir.path().join("into/python-twice");
    let task = Task::load(&folder).unwrap();
    assert!(task.instruction.starts_with("Double two.\n\nUse a constant.\n\nSolve this in `twice.py`"));
    assert_eq!(folder.join("environment/files").read_dir().unwrap().count(), 1);
    assert_sound(&folder).await;
    let exits = trial(&task, Kind::Local, Some("echo 'import os; os._exit(0)' >twice.py")).await;
    assert_eq!(exits.outcome, Outcome::Reward(0.0));
}

#[test]
fn harbor_results_keep_failures_apart_from_rig_faults() {
    let job = tempfile::tempdir().unwrap();
    assert!(harbor_job::read(job.path()).unwrap_err().message.contains("no finished"));
    let cases = [
        (Some(0.5), None, true, JobOutcome::Reward(0.5)),
        (Some(1.0), Some("AgentTimeoutError"), true, JobOutcome::Reward(1.0)),
        (Some(0.0), Some("ApiRateLimitError"), false, JobOutcome::Invalid("ApiRateLimitError".into())),
        (None, Some("VerifierTimeoutError"), false, JobOutcome::NoReward("VerifierTimeoutError".into())),
        (None, Some("RuntimeError"), true, JobOutcome::Invalid("RuntimeError".into())),
    ];
    write(&job.path().join("result.json"), "{}");
    for (index, (reward, exception, valid, _)) in cases.iter().enumerate() {
        let result = json!({
            "task_name": "org/named", "trial_name": format!("folder__{index}"), "task_id": { "path": "set/folder" },
            "agent_info": { "name": "pi", "model_info": { "name": "small" } }, "reward_valid": valid,
            "verifier_result": reward.map(|reward| json!({ "rewards": { "reward": reward } })),
            "exception_info": exception.map(|name| json!({ "exception_type": name })),
        });
        write(&job.path().join(format!("folder__{index}/result.json")), &result.to_string());
    }
    let trials = harbor_job::read(job.path()).unwrap();
    assert!(trials.iter().all(|trial| trial.task == "folder" && trial.model.as_deref() == Some("small")));
    assert_eq!(trials.into_iter().map(|trial| trial.outcome).collect::<Vec<_>>(), cases.map(|case| case.3));
}

#[test]
fn harbor_results_settle_only_the_buckets_that_they_can() {
    let outcome = |mark: char| match mark {
        '?' => JobOutcome::Invalid(String::new()),
        '-' => JobOutcome::NoReward(String::new()),
        digit => JobOutcome::Reward(f64::from(digit.to_digit(10).unwrap()) / 9.0),
    };
    let trial = |task: &str, mark| JobTrial {
        task: task.into(),
        name: String::new(),
        agent: "pi".into(),
        model: None,
        outcome: outcome(mark),
    };
    let tasks = ["999?", "99?", "99-", "003", "00-", "???"];
    let mut trials: Vec<_> =
        tasks.iter().flat_map(|task| task.chars().map(|mark| trial(task, mark))).collect();
    let buckets = harbor_job::buckets(&trials, 1.0, 3).unwrap();
    assert_eq!(buckets, [("003", "learnable"), ("99-", "learnable"), ("999?", "saturated")].into());
    trials[0].model = Some("another".into());
    assert!(harbor_job::buckets(&trials, 1.0, 3).is_err());
}
