//! Reading tasks and sets of them.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use evolve::sandbox::Kind;
use evolve::task::{Task, TaskSet};

use crate::task_folder::{TaskFolder, sandboxes, write};

#[test]
fn both_spellings_of_the_schema_mean_the_same() {
    let older =
        "version = '1.0'\n[environment]\nmemory = '1.5g'\nstorage = '512M'\nallow_internet = false\ncpus = 2";
    let newer = "schema_version = '1.4'\nunknown = 1\n[task]\nname = 'org/name'\n\
        [environment]\nmemory_mb = 1536\nstorage_mb = 512\nnetwork_mode = 'no-network'\ncpus = 2.0";
    for toml in [older, newer] {
        let task = TaskFolder::new().with("task.toml", toml).load();
        let needs = task.environment;
        assert_eq!((needs.memory_mb, needs.storage_mb, needs.cpus), (Some(1536), Some(512), Some(2.0)));
        assert_eq!((needs.network, &*task.id, &*task.difficulty), (false, "task", "unknown"));
        assert_eq!((task.agent_timeout, task.verifier.timeout), (None, Duration::from_secs(600)));
    }
}

#[test]
fn only_canaries_at_the_top_are_removed() {
    let text = "\u{feff}<!-- CANARY 1 -->\r\n# a canary\r\n\r\n- do x\r\n# canary below\r\n";
    assert_eq!(TaskFolder::new().with("instruction.md", text).load().instruction, "- do x\n# canary below");
}

#[test]
fn skillsbench_prompts_stop_at_reserved_headings() {
    for table in ["sandbox", "environment"] {
        let settings =
            format!("---\nimage: a/b\nmetadata: {{difficulty: hard}}\n{table}:\n  memory_mb: 64\n---\n");
        for body in [
            "Do it.\n## Notes\nWell.\n## role:coach\nNo.",
            "Intro\n## Prompt\n\nDo it.\n## Notes\nWell.\n## User-Persona",
        ] {
            let folder = TaskFolder::empty()
                .with("task.md", &format!("{settings}{body}"))
                .with("verifier/test.sh", "");
            let task = folder.load();
            assert_eq!((&*task.instruction, &*task.difficulty), ("Do it.\n## Notes\nWell.", "hard"));
            assert_eq!(
                (task.environment.image.as_deref(), task.environment.memory_mb),
                (Some("a/b"), Some(64))
            );
            assert!(!task.has_solution());
        }
    }
}

#[test]
fn a_broken_task_says_what_is_wrong() {
    let toml = |text| TaskFolder::new().with("task.toml", text);
    let cases = [
        (toml("[agent"), "task.toml"),
        (toml("[agent]\ntimeout_sec = -1"), "expected seconds"),
        (toml("[environment]\nmemory = '2GB'"), "\"2GB\" is not a size"),
        (toml("[environment]\nmemory = '2G'\nmemory_mb = 1"), "disagree"),
        (toml("[environment]\nworkdir = 'app'"), "absolute"),
        (toml("[verifier]\nenvironment_mode = 'shared'\nenvironment = {}"), "shared verifier"),
        (toml("[[steps]]\nname = '../x'"), "step's name"),
        (TaskFolder::new().with("instruction.md", "# canary\n"), "instruction is empty"),
        (TaskFolder::new().without("tests/test.sh"), "no test.sh"),
        (TaskFolder::new().without("environment/Dockerfile"), "no environment"),
        (TaskFolder::empty().with("task.md", "No settings."), "no settings"),
    ];
    for (task, cause) in cases {
        let error = Task::load(&task.dir).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn links_do_not_bring_in_the_hosts_files() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    let folder = TaskFolder::new();
    symlink(secret.path(), folder.dir.join("tests/link")).unwrap();
    let task = folder.load();
    assert!(task.pack(&task.verifier.tests).unwrap_err().message.contains("leads out"));
    let folder = folder.without("instruction.md");
    symlink(secret.path(), folder.dir.join("instruction.md")).unwrap();
    assert!(Task::load(&folder.dir).unwrap_err().message.contains("leads out"));
}

#[tokio::test]
async fn what_no_sandbox_provides_is_refused_by_name() {
    for (toml, need) in [
        ("[environment]\ngpus = 1", "a GPU"),
        ("[environment]\nos = 'Windows'", "other than Linux"),
        ("[environment]\nallowed_hosts = ['example']", "a host allowlist"),
        ("[[environment.mcp_servers]]\nname = 'a'", "MCP servers"),
        ("[agent]\nnetwork_mode = 'no-network'", "a network that changes"),
        ("[verifier.environment]\ngpus = 1", "a GPU"),
        ("[verifier.env]\nKEY = '${CARGO_PKG_NAME}'", "the host variable CARGO_PKG_NAME"),
    ] {
        let task = TaskFolder::new().with("task.toml", toml);
        let error = sandboxes(Kind::Local).prepare(&task.load().environment).await.unwrap_err();
        assert!(error.message.contains(need) && error.hint.is_some(), "{error}");
    }
    assert!(
        TaskFolder::new().with("trajectory.json", "{}").load().environment.unsupported[0]
            .contains("trajectory")
    );
}

#[test]
fn the_digest_follows_content_and_not_place() {
    let digest = |task: TaskFolder| task.load().digest().unwrap();
    let plain = digest(TaskFolder::new());
    assert_eq!(digest(TaskFolder::new().with("README.md", "notes")), plain);
    assert_ne!(digest(TaskFolder::new().with("tests/test.sh", "other")), plain);
    let with_file = |name| digest(TaskFolder::new().with(name, ""));
    assert_ne!(with_file("environment/a"), with_file("environment/b"));
    let executable = TaskFolder::new();
    std::fs::set_permissions(executable.dir.join("tests/test.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_ne!(digest(executable), plain);
}

#[test]
fn one_broken_task_does_not_hide_the_rest() {
    let dir = tempfile::tempdir().unwrap();
    for id in ["sort-lines", "broken", "count-words"] {
        std::fs::rename(&TaskFolder::new().dir, dir.path().join(id)).unwrap();
    }
    write(&dir.path().join("broken/task.toml"), "=");
    write(&dir.path().join("shared/helper.sh"), "");
    let set = TaskSet::load(dir.path()).unwrap();
    assert_eq!(set.tasks.iter().map(|task| &task.id).collect::<Vec<_>>(), ["count-words", "sort-lines"]);
    assert_eq!(set.broken.len(), 1);
    assert!(set.get("broken").unwrap_err().message.contains("task.toml"));
    assert_eq!(set.get("sort-line").unwrap_err().hint.unwrap(), "did you mean sort-lines?");
    assert!(TaskSet::load(dir.path().join("absent")).unwrap_err().hint.is_some());
}
