use std::collections::BTreeSet;

use crate::support::lab::{Lab, Run, evolve, obedient};
use crate::support::student::Student;

#[test]
fn every_starter_task_passes_with_its_solution_and_fails_with_no_action() {
    let folder = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| Run::from(evolve(folder.path(), args).output().unwrap());
    assert!(run(&["status"]).stderr.contains("evolve init"));
    assert_eq!(run(&["init", "new"]).code, Some(0));
    let checks = run(&["-C", "new/tasks", "tasks", "check", "--json"]).lines();
    assert!(checks.len() >= 60);
    for check in checks {
        assert!(check["solution"] == "passed" && check["no_action"] == "failed", "{check}");
    }
    let tasks = run(&["tasks", "list", "-C", "new", "--json"]).lines();
    let values = |key| tasks.iter().map(|task| task[key].as_str().unwrap()).collect::<BTreeSet<_>>();
    assert_eq!(values("difficulty"), ["easy", "hard", "medium"].into());
    assert_eq!(
        values("category"),
        ["bugfix", "build", "data", "files", "git", "media", "prose", "text"].into()
    );
    assert!(run(&["tasks", "list", "-C", "new", "--subset", "quick", "--json"]).lines().len() >= 20);
}

#[test]
fn completions_and_the_schema_need_no_project() {
    let folder = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| Run::from(evolve(folder.path(), args).output().unwrap()).stdout;
    let complete = "COMP_WORDS=(evolve cal); COMP_CWORD=1; _evolve evolve cal evolve; echo $COMPREPLY";
    std::fs::write(folder.path().join("script"), run(&["completions", "bash"]) + complete).unwrap();
    let completed = std::process::Command::new("bash").arg(folder.path().join("script")).output().unwrap();
    assert_eq!(completed.stdout, b"calibrate\n");
    let schema: serde_json::Value = serde_json::from_str(&run(&["schema"])).unwrap();
    assert_eq!(schema["$defs"]["GateConfig"]["properties"]["alpha"]["default"], 0.15);
    assert_eq!(schema["additionalProperties"], false);
}

#[test]
fn init_overwrites_nothing() {
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "");
    assert!(lab.refused(&["init"]).contains("already a project"));
    std::fs::remove_file(lab.path("evolve.toml")).unwrap();
    lab.write("harness/AGENTS.md", "Mine.");
    assert!(lab.ok(&["init"]).stdout.contains("Kept your own archive, harness"));
    assert_eq!(lab.read("harness/AGENTS.md"), "Mine.");
}

#[test]
fn tasks_check_names_each_unsound_task_without_hiding_the_rest() {
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "[sandbox]\nkind = 'local'\n");
    ["docker", "free", "good", "unreadable", "unsolved"].iter().for_each(|id| lab.add_task(id));
    lab.write("tasks/docker/environment/Dockerfile", "FROM x\nRUN true\n");
    lab.write("tasks/free/tests/test.sh", "#!/bin/sh\necho 1 > /logs/verifier/reward.txt");
    lab.write("tasks/unreadable/task.toml", "[oops");
    lab.write("tasks/unsolved/solution/solve.sh", "#!/bin/sh\n");
    let run = lab.run(&["tasks", "check", "--json"]);
    assert!(run.code == Some(1) && run.stderr.contains("4 of 5 tasks are not sound"), "{}", run.stderr);
    let problem =
        |id| run.lines().into_iter().find(|check| check["id"] == id).unwrap()["problem"].to_string();
    for (id, words) in [
        ("docker", "Docker"),
        ("free", "passes with no action"),
        ("good", "null"),
        ("unreadable", "task.toml"),
        ("unsolved", "solution does not pass"),
    ] {
        assert!(problem(id).contains(words), "{id}: {}", problem(id));
    }
}

#[test]
fn doctor_names_the_fix_for_each_part() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    assert!(lab.json(&["doctor"]).iter().all(|finding| finding["ok"] == true));
    lab.configure(&student, "api_key_env = 'EVOLVE_TEST_UNSET_KEY'\n");
    lab.write("harness/extensions/bad.ts", "(");
    let run = lab.run(&["doctor", "--json"]);
    let failed: Vec<_> = run
        .lines()
        .into_iter()
        .filter(|finding| finding["ok"] == false && finding["hint"].is_string())
        .collect();
    assert_eq!(
        (run.code, failed.iter().map(|finding| finding["check"].as_str().unwrap()).collect()),
        (Some(1), vec!["student", "harness"])
    );
}
