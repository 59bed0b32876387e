//! Takes a harness that changes nothing from triage through the gate to `test open`, over many seeds, with
//! the real binary and a scripted student that passes at random. The mean lift should be zero.

#[allow(dead_code)]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::sync::Mutex;

use clap::Parser;
use serde_json::Value;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use support::lab::{Lab, SOLVE};
use support::student::{Say, Student};

const TASKS: usize = 14;
/// Most tasks go to Test, where they narrow the interval.
const SETTINGS: &str = "[split]\ndev = 0.1\nval = 0.4\ntest = 0.5\n[gate]\nrule = 'sequential'";

#[derive(Parser)]
struct Arguments {
    /// Projects to run, each with a seed of its own
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u64).range(2..))]
    seeds: u64,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Experiment {
    accepted: bool,
    lift: f64,
    /// What the lift would be if the trials that chose the tasks were the baseline.
    lift_over_triage: f64,
}

/// Passes each task with a chance of its own, whatever the harness says.
fn random_student(seed: u64) -> Student {
    let mut random = fastrand::Rng::with_seed(seed).fork();
    let chances: Vec<f64> = (0..TASKS).map(|_| 0.3 + 0.5 * random.f64()).collect();
    let random = Mutex::new(random);
    Student::start(move |chat| {
        let task: usize = chat.instruction().trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
        let solves = chat.turn() == 0 && random.lock().unwrap().f64() < chances[task];
        if solves { Say::bash(SOLVE) } else { Say::text("That is all.") }
    })
}

fn experiment(seed: u64) -> Experiment {
    let student = random_student(seed);
    let lab = Lab::new(&student, SETTINGS);
    (0..TASKS).for_each(|task| lab.add_task(&format!("job-{task}")));
    let triage = lab.json(&["triage"]);
    lab.ok(&["split", "--seed", &seed.to_string()]);
    let record = lab.offer("AGENTS.md", "This line changes nothing.\n");
    assert!(record["trials"].as_u64() > Some(0), "the block was never tried: {record}");
    let opening = lab.json(&["test", "open"]).remove(0);

    let number = |value: &Value| value.as_f64().unwrap();
    let in_test = triage.iter().filter(|row| opening["tasks"].get(row["id"].as_str().unwrap()).is_some());
    let triage_rate = in_test.map(|row| number(&row["passes"]["hits"]) / number(&row["passes"]["of"])).mean();
    Experiment {
        accepted: record["verdict"] == "accepted",
        lift: number(&opening["result"]["lift"]["value"]),
        lift_over_triage: number(&opening["result"]["after"]["pass_at_1"]["value"]) - triage_rate,
    }
}

fn mean_with_interval(shares: impl Iterator<Item = f64>) -> String {
    let points: Vec<f64> = shares.map(|share| 100.0 * share).collect();
    let count = points.len() as f64;
    let t = StudentsT::new(0.0, 1.0, count - 1.0).unwrap().inverse_cdf(0.975);
    let (mean, reach) = (points.iter().mean(), t * points.iter().std_dev() / count.sqrt());
    format!("{mean:+.1} points (95%: {:+.1} to {:+.1})", mean - reach, mean + reach)
}

fn main() {
    let Arguments { seeds, .. } = Arguments::parse();
    let runs: Vec<Experiment> = (0..seeds).map(experiment).collect();
    let accepted = runs.iter().filter(|run| run.accepted).count();
    println!("The gate accepted the idle block in {accepted} of {seeds} projects.");
    println!("Mean Test lift: {}", mean_with_interval(runs.iter().map(|run| run.lift)));
    println!(
        "Against triage's trials it would be: {}",
        mean_with_interval(runs.iter().map(|run| run.lift_over_triage))
    );
}
