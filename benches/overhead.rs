//! Prints the whole cost of a local trial through the binary, with a model that answers at once.
//! It covers start-up, the sandbox, the harness, one tool call, the verifier and the ledger.
//! Pi is measured too after scripts/install-pi.sh.

#[allow(dead_code)]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use evolve::agent::pi::Kit;
use support::lab::{Lab, SOLVE};
use support::student::{Say, Student};

const TRIALS: u32 = 50;
const RUNS: usize = 5;

fn time_per_trial(student: &Student, agent: &str, harness: &str) -> Duration {
    // A new project, since attempts that the ledger holds are not run again.
    let lab = Lab::new(student, &format!("[run]\nconcurrency = 1\nagent = '{agent}'"));
    lab.add_task("job");
    let start = Instant::now();
    let trials = lab.json(&["run", "job", "--harness", harness, "--attempts", &TRIALS.to_string()]);
    let time = start.elapsed();
    assert_eq!(trials.iter().filter(|trial| trial["status"] == "passed").count(), TRIALS as usize);
    time / TRIALS
}

fn main() {
    let student = Student::start(|chat| if chat.turn() == 0 { Say::bash(SOLVE) } else { Say::text("Done.") });
    let pi = Kit::find().is_ok().then_some(("pi", "start"));
    for (agent, harness) in [("native", "bare"), ("native", "start")].into_iter().chain(pi) {
        let mut times = [(); RUNS].map(|()| time_per_trial(&student, agent, harness));
        times.sort();
        let (least, median, most) = (times[0], times[RUNS / 2], times[RUNS - 1]);
        println!(
            "{agent}, {harness}: {median:.1?} a trial ({least:.1?} to {most:.1?} in {RUNS} runs of {TRIALS})"
        );
    }
}
