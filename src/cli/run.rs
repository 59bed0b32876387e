use std::collections::BTreeMap;
use std::sync::Arc;

use super::Context;
use super::context::Spending;
use super::output::{Output, duration};
use crate::cycle::{History, require_sound};
use crate::error::{Error, Result};
use crate::format::label;
use crate::stats::{Count, Rates};
use crate::trial::{Controller, Cost, Event, Purpose, Spec, Trial};

/// Run trials. Attempts that the ledger already holds are shown, not run again
#[derive(clap::Args)]
pub struct Args {
    /// Task ids; by default all that are not sealed
    tasks: Vec<String>,
    /// The tasks listed in NAME.txt in the tasks folder
    #[arg(long, value_name = "NAME", conflicts_with = "tasks")]
    subset: Option<String>,
    /// [default: best, or bare with no student]
    #[arg(long)]
    harness: Option<String>,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    attempts: u32,
    /// [default: the agent under [run]]
    #[arg(long)]
    agent: Option<Controller>,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (events, out) = (context.events(), context.out.clone());
    let print_trials = move |event: Event| {
        events(event);
        if let Event::Trial { trial, reused } = event {
            out.record(trial);
            let Trial { id, key, status, ending, cost, .. } = trial;
            let time =
                if reused { "recorded earlier".to_owned() } else { duration(cost.wall_ms as f64 / 1000.0) };
            out.text(format!(
                "{id}  {:<7}  {} #{} ({}, {time})",
                label(status),
                key.task,
                key.attempt,
                label(ending)
            ));
        }
    };
    let session = context.session_with(&args.spending, Arc::new(print_trials))?;
    let agent = args.agent.unwrap_or(session.runner.rig.run.agent);
    let name = args.harness.as_deref().unwrap_or(if agent.uses_student() { "best" } else { "bare" });
    let named = History::read(&session.project)?.resolve(name)?;
    require_sound(&named).await?;
    let mut tasks = session.project.select(&args.tasks, args.subset.as_deref())?;
    if args.tasks.is_empty() && args.subset.is_none() {
        session.note_unreadable()?;
    }
    for task in tasks.extract_if(.., |task| agent == Controller::Oracle && !task.has_solution()) {
        session.runner.note(format!("{} has no reference solution, and is left out.", task.id));
    }
    if tasks.is_empty() {
        return Err(Error::new("there is no task to run").hint("`evolve tasks list` shows the tasks"));
    }
    let specs = session.runner.specs(&tasks, &named.harness, Purpose::Run, args.attempts);
    let specs: Vec<Spec> = specs.into_iter().map(|spec| Spec { agent, ..spec }).collect();
    let trials = session.runner.run_stage(&format!("running {}", named.name), &specs).await?;
    context.out.text("");
    summarize(&context.out, &named.name, &trials);
    Ok(())
}

fn summarize(out: &Output, name: &str, trials: &[Trial]) {
    let mut outcomes: BTreeMap<&str, Vec<bool>> = BTreeMap::new();
    trials.iter().for_each(|trial| outcomes.entry(&trial.key.task).or_default().extend(trial.passed()));
    let counts: Vec<Count> = outcomes.into_values().map(Count::from_iter).collect();
    Rates::of(&counts, 3).inspect(|rates| out.rates(&[(name, rates)]));
    let invalid = trials.iter().filter(|trial| trial.passed().is_none()).count();
    let unrewarded = trials.iter().filter(|trial| trial.reward.is_none()).count() - invalid;
    let cost: Cost = trials.iter().map(|trial| trial.cost).sum();
    out.text(format!(
        "{} trials: {invalid} invalid and left out, {unrewarded} failed with no reward. Student time {}, {} output tokens.",
        trials.len(),
        duration(cost.student_seconds()),
        cost.usage.output_tokens
    ));
}
