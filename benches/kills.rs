//! Kills a phase 200 times at random moments, and compares its end with that of an unbroken run.

#[allow(dead_code)]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::time::Duration;

use evolve::trial::Ledger;
use serde_json::{Value, json};
use support::lab::{Lab, NUDGE, Run, nudging_block, obedient};
use support::student::{Say, Student};

const KILLS: u32 = 200;
const CYCLE: [&str; 6] = ["cycle", "--phase", "A", "--cycles", "3", "--json"];

fn project(student: &Student, teacher: &Student) -> Lab {
    let lab = Lab::new(
        student,
        &format!("[teacher]\napi = 'openai'\nmodel = 'scripted'\nbase_url = '{}'", teacher.base_url()),
    );
    (0..100)
        .map(|n| format!("job-{n}"))
        .chain((0..8).map(|n| format!("guard-{n}")))
        .for_each(|id| lab.add_task(&id));
    lab
}

fn trials(lab: &Lab) -> BTreeSet<String> {
    let trials = Ledger::open(&lab.path("archive")).unwrap().trials().unwrap();
    trials
        .into_iter()
        .map(|trial| json!([trial.id, trial.status, trial.started_at, trial.cost]).to_string())
        .collect()
}

fn verdicts(lab: &Lab) -> Vec<Value> {
    let gist = |it: &Value| json!([it["cycle"], it["reason"], it["harness"], it["p_value"], it["trials"]]);
    lab.json(&["lineage"]).iter().map(gist).collect()
}

fn main() {
    let student = Student::start(|chat| {
        std::thread::sleep(Duration::from_millis(20));
        obedient(chat)
    });
    let teacher = Student::start(|chat| {
        let words = if chat.mentions("- A2") {
            "Hm again."
        } else if chat.mentions("- A1") {
            NUDGE
        } else {
            "Hm."
        };
        Say::text(format!(
            "Why not.\n<file path=\"extensions/n{}.ts\">\n{}</file>",
            words.len(),
            nudging_block(words)
        ))
    });
    let (unbroken, start) = (project(&student, &teacher), std::time::Instant::now());
    unbroken.ok(&CYCLE);
    // Long enough to get somewhere, and short enough that the phase outlasts the kills.
    let mut longest = start.elapsed() * 2 / KILLS;

    let (broken, mut random, mut kept, mut kills) =
        (project(&student, &teacher), fastrand::Rng::with_seed(1), BTreeSet::new(), 0);
    let mut stages = BTreeSet::new();
    while kills < KILLS {
        let mut run = broken.command(&CYCLE).spawn().unwrap();
        std::thread::sleep(longest.mul_f64(random.f64()));
        run.kill().unwrap();
        let run = Run::from(run.wait_with_output().unwrap());
        assert_eq!(run.code, None, "it ended by itself after {kills} kills: {}", run.stderr);
        stages.extend(
            run.stderr
                .lines()
                .last()
                .and_then(|line| line.rsplit_once(':'))
                .map(|(stage, _)| stage.to_owned()),
        );
        let now = trials(&broken);
        assert!(now.is_superset(&kept), "a finished trial was lost or changed");
        let is_behind = now.len() * (KILLS as usize) < trials(&unbroken).len() * kills as usize * 8 / 10;
        longest = longest.mul_f64(if is_behind { 1.1 } else { 0.8 });
        (kept, kills) = (now, kills + 1);
    }
    broken.ok(&CYCLE);
    assert_eq!(verdicts(&broken), verdicts(&unbroken));
    println!("Killed in: {stages:?}");
    println!(
        "{kills} kills, over {} of the phase's {} trials; unbroken, it had {}.",
        kept.len(),
        trials(&broken).len(),
        trials(&unbroken).len()
    );
    println!("The same verdicts: {}", json!(verdicts(&broken)));
}
