//! Whole runs in a real Docker engine and under real Pi.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::FIXED;
use crate::agent::pi::kit;
use crate::sandbox_docker::{docker, exists};
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Say, Student};
use crate::task_folder::{IMAGE, has_docker};

const DOCKER: &str = "[sandbox]\nkind = 'docker'\n";

/// From the baseline to an export, whose conditions it returns.
fn evolve_a_harness(settings: &str) -> Value {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, &format!("{FIXED}{settings}"), [1, 3, 1, 1]);
    let record = lab.offer("nudge.ts", &nudging_block(NUDGE));
    assert_eq!(json!([record["verdict"], record["fixed"], record["broken"]]), json!(["accepted", 3, 0]));
    lab.ok(&["test", "open"]);
    let export = lab.json(&["export", &lab.outside("export")]).remove(0);
    assert_eq!(export["test"]["harness"], record["harness"]);
    export["measured_under"].clone()
}

#[test]
fn a_whole_evolution_runs_in_docker() {
    if has_docker() {
        assert_eq!(evolve_a_harness(DOCKER)["sandbox.engine"], "docker");
    }
}

#[test]
fn a_whole_evolution_runs_under_pi() {
    if let Some(kit) = kit() {
        assert_eq!(evolve_a_harness("[run]\nagent = 'pi'\n")["run.pi"], kit.version);
    }
}

#[test]
fn a_container_removed_between_two_calls_is_retried_and_the_student_never_hears_of_it() {
    if !has_docker() {
        return;
    }
    for agent in ["native"].into_iter().chain(kit().map(|_| "pi")) {
        let removed = AtomicBool::new(false);
        let student = Student::start(move |chat| match chat.turn() {
            0 => Say::bash("hostname"),
            1 => {
                if !removed.swap(true, SeqCst) {
                    docker(&["rm", "-f", chat.last().trim()]);
                }
                Say::bash(SOLVE)
            }
            _ => Say::text("Done."),
        });
        let lab = Lab::with_splits(&student, DOCKER, [1, 0, 0, 0]);
        let trial = lab.json(&["run", "--harness", "bare", "--agent", agent]).pop().unwrap();
        assert_eq!(json!([trial["status"], trial["retry"]]), json!(["passed", 1]), "{agent}");
        assert_eq!(student.requests().len(), 2 + 3, "{agent}");
    }
}

#[test]
fn a_loop_that_ignores_signals_ends_with_its_trial_and_its_container() {
    if !has_docker() {
        return;
    }
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash("hostname"),
        _ => Say::bash("touch done; trap '' TERM INT HUP; while :; do sleep 0.1; done"),
    });
    let lab = Lab::with_splits(&student, &format!("{DOCKER}[run]\nseconds = 5\n"), [1, 0, 0, 0]);
    let trial = lab.json(&["run", "--harness", "bare"]).remove(0);
    assert_eq!(json!([trial["status"], trial["ending"]]), json!(["passed", "time_limit"]));
    assert!(!exists(student.requests()[1]["messages"][3]["content"].as_str().unwrap()));
}

#[test]
fn doctor_builds_no_image_but_finds_what_would_be_refused() {
    if !has_docker() {
        return;
    }
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [2, 0, 0, 0]);
    lab.write("tasks/dev-0/environment/Dockerfile", format!("FROM {IMAGE}\nRUN false\n"));
    assert!(lab.ok(&["doctor"]).stdout.contains("docker, local; allow_network is off, and 2 of 2"));
    lab.write("tasks/dev-0/environment/docker-compose.yaml", "services: { main: { privileged: true } }");
    let run = lab.run(&["doctor"]);
    assert!(run.code == Some(1) && run.stdout.contains("privileged"), "{}", run.stdout);
}
