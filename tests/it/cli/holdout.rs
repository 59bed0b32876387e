use std::sync::Mutex;

use serde_json::json;

use super::FIXED;
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Say, Student};

#[test]
fn triage_sorts_tasks_by_its_stated_rule_and_labels_override_it() {
    let tries = Mutex::new(0);
    let student = Student::start(move |chat| {
        match (chat.instruction().trim_end_matches('.').rsplit(' ').next().unwrap(), chat.turn()) {
            ("always", 0) => Say::bash(SOLVE),
            ("sometimes", 0) if std::mem::replace(&mut *tries.lock().unwrap(), 1) == 0 => Say::bash(SOLVE),
            ("careful", 0) => Say::bash("ls; touch wrong; ls"),
            _ => Say::text("No."),
        }
    });
    let lab = Lab::new(&student, "");
    for (id, difficulty) in [
        ("always", "easy"),
        ("careful", "easy"),
        ("idle", "easy"),
        ("sometimes", "medium"),
        ("steep", "hard"),
        ("unsound", "easy"),
    ] {
        lab.add_task(id);
        lab.write(&format!("tasks/{id}/task.toml"), format!("[metadata]\ndifficulty = '{difficulty}'"));
    }
    lab.write("tasks/unsound/solution/solve.sh", "#!/bin/sh\n");
    let buckets = |args: &[&str]| -> Vec<String> {
        let mut rows: Vec<String> = lab
            .json(args)
            .iter()
            .map(|row| format!("{} {}", row["id"], row["bucket"]).replace('"', ""))
            .collect();
        rows.sort();
        rows
    };
    assert_eq!(
        buckets(&["triage"]),
        [
            "always saturated",
            "careful floor",
            "idle learnable",
            "sometimes learnable",
            "steep floor",
            "unsound invalid"
        ]
    );
    assert!(lab.refused(&["split"]).contains("only 2 tasks are learnable"));

    let paid = student.requests().len();
    lab.write("mine.csv", "\u{feff}task,bucket\r\n\r\nsteep, Learnable\r\n");
    assert!(buckets(&["triage", "--labels", "mine.csv"]).contains(&"steep learnable".to_owned()));
    assert_eq!(lab.json(&["split"])[0]["guard"], json!(["always"]));
    assert_eq!(student.requests().len(), paid);
}

#[test]
fn no_command_runs_or_shows_a_sealed_task() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    let before = lab.json(&["run", "test-0"]).remove(0);
    lab.ok(&["test", "seal"]);
    let paid = student.requests().len();
    for args in
        [&["run", "test-0"][..], &["tasks", "check", "test-0"], &["trace", before["id"].as_str().unwrap()]]
    {
        assert!(lab.refused(args).contains("sealed Test split"));
    }
    for args in [
        &["run"][..],
        &["tasks", "list"],
        &["tasks", "check"],
        &["triage"],
        &["status"],
        &["test", "seal"],
        &["show", "start", "--trials"],
        &["brief"],
    ] {
        for run in [lab.ok(args), lab.ok(&[args, &["--json"]].concat())] {
            assert!(!(run.stdout + &run.stderr).contains("test-0"), "{args:?}");
        }
    }
    assert!(student.requests()[paid..].iter().all(|request| !request.to_string().contains("test-0")));
    assert!(lab.refused(&["split", "--force"]).contains("sealed"));
}

#[test]
fn an_edited_split_or_task_and_a_missing_archive_are_refused() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    lab.write("splits/guard.txt", "val-0");
    assert!(lab.refused(&["test", "seal"]).contains("val-0 is in both"));
    lab.write("splits/guard.txt", "");
    lab.ok(&["test", "seal"]);
    for (file, edit, complaint) in [
        ("splits/val.txt", "val-0\nval-1", "splits/val.txt was edited"),
        ("tasks/val-1/tests/test.sh", "#!/bin/sh", "the task val-1 was edited"),
        ("tasks/test-0/instruction.md", "Easier.", "a Test task was edited"),
    ] {
        let original = lab.read(file);
        lab.write(file, edit);
        assert!(
            lab.refused(&super::CYCLE).contains(complaint)
                && lab.refused(&["test", "open"]).contains(complaint)
        );
        lab.write(file, original);
    }
    lab.write("splits/val.txt", "\u{feff}val-2\r\n\r\n val-1\r\nval-0");
    lab.ok(&["test", "seal"]);
    std::fs::remove_dir_all(lab.path("archive")).unwrap();
    assert!(lab.refused(&["test", "seal"]).contains("archive that recorded it is missing"));
    assert_eq!(student.requests().len(), 0);
}

#[test]
fn test_opens_once_with_both_sides_fresh_and_interleaved() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, FIXED, [1, 3, 4, 0]);
    lab.ok(&["run", "--harness", "bare", "--attempts", "3", "test-0"]);
    lab.offer("nudge.ts", &nudging_block(NUDGE));
    lab.ok(&["archive", "backup", &lab.outside("before")]);
    let paid = student.requests().len();
    let opening = lab.json(&["test", "open"]).remove(0);
    let result = &opening["result"];
    assert_eq!(
        json!([opening["harness_name"], result["lift"]["value"], result["fixed"], result["p_value"]]),
        json!(["A1", 1.0, 4, 0.0625])
    );
    let requests = student.requests();
    let firsts = requests[paid..].iter().filter(|request| request["messages"].as_array().unwrap().len() == 2);
    let is_bare: Vec<bool> =
        firsts.map(|request| !request.to_string().contains("Work in three steps")).collect();
    assert!(is_bare.len() == 24 && is_bare.chunks(2).all(|pair| pair[0] != pair[1]), "{is_bare:?}");

    assert_eq!(lab.json(&["test", "open"])[0], opening);
    assert!(lab.refused(&["test", "open", "--harness", "start"]).contains("Test opens once"));
    assert_eq!(lab.offer("later.md", "x")["test_held_out"], false);

    // Neither copy of the record can be dropped or rolled back to get a second opening.
    std::fs::remove_file(lab.path("splits/seal.json")).unwrap();
    lab.ok(&["test", "seal"]);
    std::fs::remove_dir_all(lab.path("archive")).unwrap();
    lab.ok(&["archive", "restore", &lab.outside("before")]);
    assert_eq!(lab.json(&["test", "open"])[0], opening);
    assert_eq!(student.requests().len(), requests.len());
}

/// Triage keeps the tasks on which bare was unlucky, so its trials would flatter any other harness.
/// `benches/null_lift.rs` shows the same over many seeds with a random student.
#[test]
fn the_trials_that_chose_the_tasks_are_not_the_baseline() {
    let seen = Mutex::new(0);
    let student = Student::start(move |chat| {
        let mut seen = seen.lock().unwrap();
        *seen += u32::from(chat.turn() == 0);
        if *seen > 18 && chat.turn() == 0 { Say::bash(SOLVE) } else { Say::text("No.") }
    });
    let lab = Lab::new(&student, "");
    (0..6).for_each(|n| lab.add_task(&format!("job-{n}")));
    lab.ok(&["split"]);
    lab.ok(&["test", "seal"]);
    let result = lab.json(&["test", "open", "--harness", "bare"])[0]["result"].clone();
    assert_eq!(json!([result["before"]["pass_at_1"]["value"], result["lift"]["value"]]), json!([1.0, 0.0]));
}
