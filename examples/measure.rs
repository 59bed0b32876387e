//! Runs a project's best harness on some tasks, and prints its pass rate.
//!
//!     cargo run --release --example measure -- PROJECT TASK...

use std::path::Path;
use std::sync::Arc;

use evolve::cycle::{History, Session};
use evolve::error::Result;
use evolve::project::Project;
use evolve::stats::Count;
use evolve::trial::{Allowance, Event, Purpose, Trial};

const ATTEMPTS: u32 = 3;

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let project = Project::find(Path::new(&arguments.next().unwrap_or(".".into())))?;
    let tasks = project.select(&Vec::from_iter(arguments), None)?;
    let best = History::read(&project)?.best()?;

    let on_event = |event: Event| {
        if let Event::Trial { trial, .. } = event {
            eprintln!("{} #{}: {:?}", trial.key.task, trial.key.attempt, trial.status);
        }
    };
    let session = Session::open(project, Allowance::unlimited(), Arc::new(on_event))?;
    let wanted = session.runner.specs(&tasks, &best.harness, Purpose::Run, ATTEMPTS);
    let passes: Count = session.runner.run(&wanted).await?.iter().filter_map(Trial::passed).collect();
    println!("{} passed {passes} trials", best.name);
    Ok(())
}
