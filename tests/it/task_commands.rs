//! Imported tasks, through the real program.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::student::{Say, Student};
use crate::task_folder::{TaskFolder, passes_if, write};

fn evolve(project: &Path, arguments: &[&str]) -> Vec<Value> {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_evolve"));
    let output = command.current_dir(project).arg("--json").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_student_is_taken_through_every_step() {
    let student = Student::start(|chat| match chat.last().as_str() {
        last if last.starts_with("touch ") => Say::bash(last),
        _ => Say::text("Done."),
    });
    let task = TaskFolder::empty()
        .dockerfile("WORKDIR /app")
        .with("task.toml", "[[steps]]\nname = 'a'\n[[steps]]\nname = 'b'")
        .with("steps/a/instruction.md", "touch a")
        .with("steps/a/tests/test.sh", &passes_if("[ -e a -a ! -e b ]"))
        .with("steps/b/instruction.md", "touch b")
        .with("steps/b/tests/test.sh", &passes_if("[ -e a -a -e b ]"));
    let project = tempfile::tempdir().unwrap();
    let config = format!(
        "[sandbox]\nkind = 'local'\n[student]\napi = 'openai'\nmodel = 'scripted'\nbase_url = '{}'",
        student.base_url()
    );
    write(&project.path().join("evolve.toml"), &config);
    let imported = evolve(project.path(), &["tasks", "import", task.dir.to_str().unwrap()]);
    assert_eq!(imported, [json!({ "id": "task", "result": "added" })]);
    let trials = evolve(project.path(), &["run", "--harness", "bare", "--attempts", "1"]);
    assert_eq!((&trials[0]["status"], &trials[0]["reward"]), (&json!("passed"), &json!(1.0)));
}

#[test]
fn a_harbor_job_adds_to_the_users_buckets() {
    let project = tempfile::tempdir().unwrap();
    let root = project.path();
    write(&root.join("evolve.toml"), "");
    write(&root.join("splits/labels.txt"), "mine floor");
    for name in ["job/config.json", "job/result.json", "tasks/.keep"] {
        write(&root.join(name), "{}");
    }
    for id in ["mine", "half", "elsewhere"] {
        let result = json!({
            "task_name": id, "trial_name": id, "task_id": {}, "agent_info": { "name": "pi" },
            "verifier_result": { "rewards": { "reward": 0.5 } },
        });
        write(&root.join("job").join(id).join("result.json"), &result.to_string());
    }
    for id in ["mine", "half"] {
        std::fs::rename(&TaskFolder::new().dir, root.join("tasks").join(id)).unwrap();
    }
    assert_eq!(evolve(root, &["tasks", "import", "job"]), [json!({ "id": "half", "bucket": "learnable" })]);
    assert_eq!(
        std::fs::read_to_string(root.join("splits/labels.txt")).unwrap(),
        "mine floor\nhalf learnable\n"
    );
}
