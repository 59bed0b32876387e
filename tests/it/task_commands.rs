//! Imported tasks, through the real program.

use serde_json::json;

use crate::support::lab::{Lab, obedient};
use crate::support::student::{Say, Student};
use crate::task_folder::{TaskFolder, passes_if};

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
    let lab = Lab::new(&student, "");
    let imported = lab.json(&["tasks", "import", task.dir.to_str().unwrap()]);
    assert_eq!(imported, [json!({ "id": "task", "result": "added" })]);
    let trials = lab.json(&["run", "--harness", "bare", "--attempts", "1"]);
    assert_eq!((&trials[0]["status"], &trials[0]["reward"]), (&json!("passed"), &json!(1.0)));
}

#[test]
fn a_harbor_job_adds_to_the_users_buckets() {
    let lab = Lab::new(&Student::start(obedient), "");
    lab.write("splits/labels.txt", "mine floor");
    for name in ["job/config.json", "job/result.json"] {
        lab.write(name, "{}");
    }
    for id in ["mine", "half", "elsewhere"] {
        let result = json!({
            "task_name": id, "trial_name": id, "task_id": {}, "agent_info": { "name": "pi" },
            "verifier_result": { "rewards": { "reward": 0.5 } },
        });
        lab.write(&format!("job/{id}/result.json"), result.to_string());
    }
    for id in ["mine", "half"] {
        lab.add_task(id);
    }
    assert_eq!(lab.json(&["tasks", "import", "job"]), [json!({ "id": "half", "bucket": "learnable" })]);
    assert_eq!(lab.read("splits/labels.txt"), "mine floor\nhalf learnable\n");
}
