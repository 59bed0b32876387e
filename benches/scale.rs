//! Prints how long each command takes on a small project, and on one with 5,000 tasks, 100,000 trials and 500 cycles.
//! A scripted student goes through a real evolution. Its trials and one of its cycles are then copied.

#[allow(dead_code)]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use evolve::archive::tree::File;
use evolve::archive::{Archive, MAIN, rejected_ref};
use evolve::error::Result;
use serde_json::Value;
use support::grow::grow_ledger;
use support::lab::{Lab, NUDGE, nudging_block, obedient};
use support::student::Student;

const COMMANDS: [&str; 16] = [
    "status",
    "lineage",
    "show",
    "show A1",
    "show --trials",
    "diff start best",
    "trace TRIAL",
    "tasks list",
    "doctor",
    "brief",
    "plan",
    "run dev-0",
    "export NEW",
    "report",
    "archive backup NEW",
    "cycle --phase A --block nudge.ts",
];

fn project(student: &Student, tasks: usize, trials: usize, cycles: usize) -> Result<Lab> {
    let lab = Lab::with_splits(student, "", [4, 20, tasks / 3, 4]);
    (28 + tasks / 3..tasks).for_each(|n| lab.add_task(&format!("other-{n}")));
    lab.offer("idle.ts", &nudging_block("Nothing."));
    lab.offer("nudge.ts", &nudging_block(NUDGE));
    lab.ok(&["brief"]);
    lab.ok(&["run", "dev-0"]);
    grow_ledger(&lab.path("archive"), trials, str::to_owned)?;

    let archive = Archive::create(&lab.path("archive"))?;
    let seed = archive.tip(&rejected_ref("A1"))?.expect("A1 was rejected");
    let mut files = archive
        .folder(seed, "harness")?
        .into_iter()
        .map(|(path, file)| (format!("harness/{path}"), file))
        .collect::<evolve::archive::tree::Files>();
    files.extend(
        archive.folder(seed, "cycle")?.into_iter().map(|(path, file)| (format!("cycle/{path}"), file)),
    );
    let mut record: Value = serde_json::from_slice(&files["cycle/record.json"].content)?;
    for number in 3..=cycles {
        (record["cycle"], record["number"]) = (format!("A{number}").into(), number.into());
        files.insert("cycle/record.json".into(), File::plain(record.to_string()));
        archive.commit(&rejected_ref(&format!("A{number}")), archive.tip(MAIN)?, &files, "A copy")?;
    }
    Ok(lab)
}

fn median(lab: &Lab, command: &str) -> Duration {
    let trial = lab.json(&["show", "A1"])[0]["tasks"][0]["child"][0][0].as_str().unwrap().to_owned();
    let mut times = [(); 3].map(|()| {
        let command =
            command.replace("TRIAL", &trial).replace("NEW", &lab.outside(&fastrand::u64(..).to_string()));
        let start = Instant::now();
        lab.ok(&Vec::from_iter(command.split(' ')));
        start.elapsed()
    });
    times.sort();
    times[1]
}

fn main() -> Result<()> {
    let student = Student::start(obedient);
    let labs = [project(&student, 45, 0, 2)?, project(&student, 5000, 100_000, 500)?];
    println!("| Command | Small, ms | Large, ms |\n|---|---|---|");
    for command in COMMANDS {
        let [small, large] = labs.each_ref().map(|lab| median(lab, command).as_millis());
        println!("| `{command}` | {small} | {large} |");
    }
    Ok(())
}
