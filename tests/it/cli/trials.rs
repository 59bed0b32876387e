use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use serde_json::json;

use super::{CYCLE, FIXED};
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Say, Student};

#[test]
fn the_harness_loads_whatever_the_working_directory_and_every_trial_proves_it() {
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "");
    lab.write("harness/extensions/nudge.ts", nudging_block(NUDGE));
    for (id, workdir) in
        [("a", "WORKDIR /app"), ("b", "WORKDIR /root"), ("c", "WORKDIR /srv/my site"), ("d", "")]
    {
        lab.add_task(id);
        lab.write(&format!("tasks/{id}/environment/Dockerfile"), format!("FROM x\n{workdir}\n"));
    }
    let trials = lab.json(&["run"]);
    assert_eq!(trials.len(), 4);
    for trial in trials {
        assert_eq!(
            json!([trial["status"], trial["ending"], trial["attempt"]]),
            json!(["passed", "finished", 1])
        );
        let acts = json!({"AGENTS.md": 0, "extensions/loop-guard.ts": 0, "extensions/nudge.ts": 1, "extensions/verify-gate.ts": 0});
        assert_eq!(trial["blocks"], acts);
        let trace = lab.json(&["trace", trial["id"].as_str().unwrap()]);
        assert_eq!((&trace[1]["type"], &trace[1]["harness"]), (&json!("loaded"), &trial["harness"]));
    }
}

#[test]
fn a_harness_that_cannot_load_is_an_error_and_not_a_score() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    lab.write("harness/extensions/odd.ts", "export default (pi: any) => pi.on('user_bash', () => {});");
    assert!(
        lab.refused(&["run"]).contains("extensions/odd.ts")
            && lab.refused(&CYCLE).contains("extensions/odd.ts")
    );
    assert!(lab.refused(&["run", "--harness", "tasks"]).contains("holds no harness"));
    assert_eq!(student.requests().len(), 0);
}

#[test]
fn trials_at_different_concurrency_are_never_paired() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, FIXED, [1, 3, 1, 0]);
    lab.offer("idle.ts", &nudging_block("Hm."));
    lab.configure(&student, &format!("{FIXED}[run]\nconcurrency = 2\n"));
    lab.write("nudge.ts", nudging_block(NUDGE));
    let cycle = [&CYCLE[..], &["--block", "nudge.ts"]].concat();
    let refusal = lab.refused(&cycle);
    assert!(
        refusal.contains("run.concurrency was 1 and is now 2") && refusal.contains("--rerun"),
        "{refusal}"
    );

    assert_eq!(lab.json(&[&cycle[..], &["--rerun"]].concat())[0]["verdict"], "accepted");
    let tasks = lab.json(&["show", "A2"])[0]["tasks"].clone();
    let paired = tasks
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|task| [&task["parent"], &task["child"]])
        .flat_map(|side| side.as_array().unwrap());
    let concurrency: Vec<_> = paired
        .map(|trial| {
            lab.json(&["trace", trial[0].as_str().unwrap()])[0]["conditions"]["run.concurrency"].clone()
        })
        .collect();
    assert!(concurrency.len() >= 12 && concurrency.iter().all(|value| value == "2"), "{concurrency:?}");
}

#[test]
fn no_more_agents_are_in_flight_than_configured() {
    let (now, most) = (AtomicU32::new(0), Arc::new(AtomicU32::new(0)));
    let student = Student::start({
        let most = most.clone();
        move |chat| {
            if chat.turn() == 0 {
                most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
                return Say::bash("sleep 0.2");
            }
            now.fetch_sub(1, SeqCst);
            Say::text("No.")
        }
    });
    let lab = Lab::with_splits(&student, "[run]\nconcurrency = 2\n", [8, 0, 0, 0]);
    assert_eq!(lab.json(&["run", "--harness", "bare"]).len(), 8);
    assert_eq!(most.load(SeqCst), 2);
}

#[test]
fn a_budget_stops_cleanly_and_nothing_is_paid_for_twice() {
    let student = Student::start(|_| Say::text("No."));
    let lab = Lab::with_splits(&student, "", [5, 0, 0, 0]);
    let stopped = lab.ok(&["run", "--budget", "3", "--json"]);
    assert!(stopped.stderr.contains("budget is spent after 3 trials"), "{}", stopped.stderr);
    assert_eq!((stopped.lines().len(), student.requests().len()), (3, 3));
    assert_eq!((lab.json(&["run"]).len(), student.requests().len()), (5, 5));
    lab.write("tasks/dev-0/instruction.md", "Another job.");
    assert_eq!((lab.json(&["run"]).len(), student.requests().len()), (5, 6));
}

#[test]
fn a_budget_too_small_for_a_cycle_says_so_first_and_gives_no_verdict() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [2, 6, 1, 0]);
    let run = lab.ok(&[&CYCLE[..], &["--budget", "5", "--json"]].concat());
    assert!(
        run.stderr.contains("The budget buys about 0 of 3 cycles") && run.stdout.is_empty(),
        "{}",
        run.stderr
    );
    assert_eq!(lab.json(&["status"])[0]["trials"], 5);
}

#[test]
fn long_work_needs_a_yes() {
    let student =
        Student::start(|chat| if chat.turn() == 0 { Say::bash("sleep 1") } else { Say::text("No.") });
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    lab.ok(&["run"]);
    let refusal = lab.refused(&["run", "--attempts", "5000"]);
    assert!(refusal.contains("about 4999 trials") && refusal.contains("--yes"), "{refusal}");
    assert_eq!(student.requests().len(), 2);
}

#[test]
fn a_rig_fault_is_retried_twice_and_an_outage_burns_no_attempt() {
    let down = Arc::new(AtomicBool::new(false));
    let student = Student::start({
        let down = down.clone();
        move |chat| match down.load(SeqCst) || chat.instruction().contains("dev-0") {
            true => Say::status(400, r#"{"error": "bad request"}"#),
            false if chat.turn() == 0 => Say::bash(SOLVE),
            false => Say::text("Done."),
        }
    });
    let lab = Lab::with_splits(&student, "", [1, 4, 0, 0]);
    let trial = lab.json(&["run", "dev-0"]).remove(0);
    assert_eq!(json!([trial["status"], trial["retry"], trial["reward"]]), json!(["invalid", 2, null]));
    assert!(lab.ok(&["run", "dev-0", "val-0"]).stdout.contains("1 invalid and left out"));

    down.store(true, SeqCst);
    let rest = ["run", "val-1", "val-2", "val-3"];
    assert!(lab.refused(&rest).contains("the rig keeps failing"));
    down.store(false, SeqCst);
    assert!(lab.json(&rest).iter().all(|trial| trial["status"] == "passed"));
}

#[test]
fn what_the_agent_brought_about_is_a_failure_and_no_retry() {
    let student = Student::start(|_| Say::bash("touch done; kill -9 -1"));
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    let trial = lab.json(&["run"]).remove(0);
    assert_eq!(
        json!([trial["status"], trial["ending"], trial["retry"]]),
        json!(["failed", "killed_sandbox", 0])
    );
}

#[test]
fn a_students_text_cannot_drive_the_terminal() {
    let student = Student::start(|_| Say::text("\u{1b}]0;owned\u{7}\u{1b}[2J"));
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    let trial = lab.json(&["run"]).remove(0);
    let shown = lab.ok(&["trace", &trial["id"].as_str().unwrap()[..6]]).stdout;
    assert!(shown.contains("owned") && !shown.contains('\u{1b}'));
}
