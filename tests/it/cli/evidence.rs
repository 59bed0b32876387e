//! What is counted, kept and reused, where other optimisers have gone wrong.

use serde_json::json;

use super::{CYCLE, FIXED};
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Say, Student};

#[test]
fn a_missing_reward_is_counted_apart_from_zero() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [2, 0, 0, 0]);
    lab.write("tasks/dev-0/task.toml", "[verifier]\ntimeout_sec = 0.2\n");
    lab.write("tasks/dev-0/tests/test.sh", "#!/bin/sh\nsleep 60\n");
    assert!(lab.ok(&["run"]).stdout.contains("0 invalid and left out, 1 failed with no reward"));
    let reward = |task| lab.json(&["run", task])[0]["reward"].clone();
    assert_eq!([reward("dev-0"), reward("dev-1")], [json!(null), json!(0.0)]);
}

#[test]
fn work_done_before_an_overflow_is_verified() {
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash(SOLVE),
        _ => Say::status(400, json!({"error": {"type": "exceed_context_size_error", "message": "too long"}})),
    });
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    let trial = lab.json(&["run"]).remove(0);
    assert_eq!(json!([trial["status"], trial["ending"]]), json!(["passed", "context_overflow"]));
    assert_eq!(student.requests().len(), 2);
}

#[test]
fn a_dev_result_never_stands_in_for_the_val_task_at_the_same_position() {
    let student = Student::start(|chat| match chat.instruction().contains("dev") && chat.turn() == 0 {
        true => Say::bash(SOLVE),
        false => Say::text("No."),
    });
    let lab = Lab::with_splits(&student, "", [1, 1, 0, 0]);
    let status = |task| lab.json(&["run", task])[0]["status"].clone();
    assert_eq!([status("dev-0"), status("val-0"), status("dev-0")], ["passed", "failed", "passed"]);
}

#[test]
fn a_budget_one_trial_short_of_a_verdict_loses_nothing() {
    let student = Student::start(obedient);
    let [whole, cut] = [(); 2].map(|()| Lab::with_splits(&student, FIXED, [1, 3, 1, 0]));
    let trials = |lab: &Lab| lab.json(&["status"])[0]["trials"].as_u64().unwrap();
    whole.offer("nudge.ts", &nudging_block(NUDGE));
    let (needed, requests) = (trials(&whole), student.requests().len());

    cut.write("nudge.ts", nudging_block(NUDGE));
    let budget = (needed - 1).to_string();
    assert!(cut.json(&[&CYCLE[..], &["--block", "nudge.ts", "--budget", &budget]].concat()).is_empty());
    assert_eq!(cut.offer("nudge.ts", &nudging_block(NUDGE))["verdict"], "accepted");
    assert_eq!((trials(&cut), student.requests().len()), (needed, 2 * requests));
}

#[test]
fn reused_trials_give_the_teacher_the_same_evidence_and_no_word_of_the_budget() {
    let student =
        Student::start(|chat| if chat.turn() == 0 { Say::bash("cat absent") } else { Say::text("No.") });
    let lab = Lab::with_splits(&student, "", [2, 3, 1, 0]);
    let first = lab.json(&["brief"])[0]["brief"].clone();
    let requests = student.requests().len();
    assert!(first.as_str().unwrap().contains("no_such_file"), "{first}");
    assert_eq!(lab.json(&["brief", "--budget", "987"])[0]["brief"], first);
    assert_eq!(student.requests().len(), requests);
}
