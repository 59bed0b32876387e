use std::path::{Path, PathBuf};

use super::Context;
use super::context::{Spending, racers};
use super::output::Output;
use crate::error::{Error, Result};
use crate::files::read_text;
use crate::model::ModelConfig;
use crate::project::Config;
use crate::report::{BlockEffect, Compared, Comparing, Design, Entrant, Pool, Side, Tokens, compare};
use crate::trial::Controller;

/// Compare two harnesses on fresh, interleaved trials. Name one twice to measure the noise floor
#[derive(clap::Args)]
pub struct Args {
    /// The baseline, such as bare
    before: String,
    /// The harness to judge against it, such as best
    #[arg(required_unless_present = "leave_out")]
    after: Option<String>,
    /// Compare the one harness named with itself, without each of its blocks in turn
    #[arg(long, conflicts_with_all = ["after", "matched_budget"])]
    leave_out: bool,
    /// Retry the baseline until it has spent the other side's tokens; any passing try counts
    #[arg(long, value_name = "TOKENS", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    matched_budget: Option<Tokens>,
    /// Only these splits [default: all that are not sealed]
    #[arg(long, group = "pool", value_delimiter = ',', value_parser = ["dev", "val", "guard", "test"])]
    split: Vec<String>,
    /// The tasks listed in NAME.txt in the tasks folder
    #[arg(long, group = "pool", value_name = "NAME")]
    subset: Option<String>,
    /// Another benchmark: a folder of tasks
    #[arg(long, group = "pool", value_name = "DIR")]
    tasks: Option<PathBuf>,
    /// Per task and side
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    attempts: u32,
    /// Another student: a TOML file with a [student] table
    #[arg(long, value_name = "FILE")]
    student: Option<PathBuf>,
    /// Another student: this model, with the student's other settings
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// One agent for both sides, or one for each, such as native,pi [default: the agent under [run]]
    #[arg(long, value_delimiter = ',')]
    agent: Vec<Controller>,
    /// Racers that share each trial's budget, for both sides or for each, such as 1,3
    #[arg(long, value_delimiter = ',', value_parser = racers())]
    race: Vec<u32>,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let mut session = context.session(&args.spending)?;
    let config = &mut session.project.config;
    if let Some(file) = &args.student {
        config.student = student_in(file)?;
    }
    config.student.model = args.model.or(config.student.model.take());
    session.runner.rig = config.rig(context.events());

    let controllers = per_side(&args.agent, config.run.agent, args.leave_out, "--agent")?;
    let racers = per_side(&args.race, 1, args.leave_out, "--race")?;
    let agents = [0, 1].map(|side| Entrant { controller: controllers[side], racers: racers[side] });
    let design = match args.after {
        Some(after) => Design::Pair { harnesses: [args.before, after], agents, matched: args.matched_budget },
        None => Design::LeaveOut { harness: args.before, agent: agents[0] },
    };
    let pool = match (args.tasks, args.subset) {
        (Some(folder), _) => Pool::Folder(folder),
        (_, Some(name)) => Pool::Subset(name),
        _ if args.split.is_empty() => Pool::Visible,
        _ => Pool::Splits(args.split),
    };
    let results = compare(&session, &Comparing { design, pool, attempts: args.attempts }).await?;
    for (index, compared) in results.iter().enumerate() {
        context.out.record(compared);
        if index > 0 {
            context.out.text("");
        }
        print(&context.out, compared, !args.leave_out);
    }
    if results.len() > 1 {
        context.out.text(format!(
            "\nEach p-value stands alone: none is corrected for the {} blocks tried.",
            results.len()
        ));
    }
    Ok(())
}

fn per_side<T: Copy>(given: &[T], default: T, has_one_side: bool, option: &str) -> Result<[T; 2]> {
    match *given {
        [] => Ok([default; 2]),
        [both] => Ok([both; 2]),
        [before, after] if !has_one_side => Ok([before, after]),
        _ => Err(Error::new(format!("{option} has more values than there are harnesses"))
            .hint("give one, or one for each harness")),
    }
}

/// A file with no such table would quietly mean the embedded student.
fn student_in(file: &Path) -> Result<ModelConfig> {
    let student =
        Config::load(file).map_err(|error| error.hint("give --student a file like evolve.toml"))?.student;
    if !read_text(file)?.parse::<toml::Table>()?.contains_key("student") {
        return Err(Error::new(format!("{} has no [student] table", file.display()))
            .hint("write one as in evolve.toml"));
    }
    Ok(student)
}

fn print(out: &Output, compared: &Compared, with_tasks: bool) {
    let Compared { before, after, result, blocks, .. } = compared;
    if with_tasks {
        let (columns, rows) = compared.task_table();
        out.table(columns, rows);
        out.text("");
    }
    out.rates(&[(&before.name, &result.before), (&after.name, &result.after)]);
    out.text("");
    out.table(Side::COLUMNS, [before.row(), after.row()]);
    out.text("");
    if !blocks.is_empty() {
        out.table(BlockEffect::COLUMNS, blocks.iter().map(BlockEffect::row));
        out.text("");
    }
    out.text(format!("{}, with {}: {result}.", compared.title(), compared.student()));
    out.text(compared.conclusion());
    compared.notes().iter().for_each(|note| out.text(format!("   {note}")));
}
