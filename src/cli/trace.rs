use serde_json::json;

use super::Context;
use super::output::duration;
use crate::agent::atif;
use crate::digest::short;
use crate::error::Result;
use crate::format::label;
use crate::report::Passage;
use crate::trial::{Trace, Trial};

/// Show one trial, step by step
#[derive(clap::Args)]
pub struct Args {
    /// A trial id, or its start, from `run` or `show --trials`
    trial: String,
    /// Print it as an ATIF trajectory, the format that Harbor reads
    #[arg(long)]
    atif: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (project, out) = (context.project()?, &context.out);
    let ledger = project.ledger()?;
    let trial = ledger.trial(args.trial.trim())?;
    project.check_visible(&trial.key.task)?;
    let trace = Trace::read(&ledger.trace_path(&trial.id))?;
    let conditions = ledger.conditions(&trial.key.conditions)?;

    if args.atif {
        let about = atif::About {
            trial_id: trial.id.clone(),
            model_name: conditions.0.get("student.model").cloned(),
            extra: [
                ("task", json!(trial.key.task)),
                ("status", json!(trial.status)),
                ("reward", json!(trial.reward)),
                ("conditions", json!(conditions)),
            ]
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect(),
        };
        let trajectory = atif::trajectory(&trace.steps, &about);
        out.record(&trajectory);
        out.patch(format!("{trajectory:#}\n").as_bytes());
        return Ok(());
    }

    out.record(&json!({"type": "trial", "trial": trial, "conditions": conditions}));
    trace.steps.iter().for_each(|step| out.record(step));
    out.record(&json!({"type": "verifier", "output": trace.verifier_output}));

    out.text(heading(&trial));
    let passages = trace.steps.iter().flat_map(Passage::of).chain([Passage::verifier(&trial, &trace)]);
    passages.for_each(|passage| out.text(section(passage)));
    Ok(())
}

fn heading(trial: &Trial) -> String {
    let Trial { id, key, status, cost, .. } = trial;
    let [prefill, decode, tools] =
        [cost.timing.prefill_ms, cost.timing.decode_ms, cost.tool_ms].map(|ms| duration(ms as f64 / 1000.0));
    let problems =
        trial.problem.clone().into_iter().chain(trial.block_fault.as_ref().map(ToString::to_string));
    format!(
        "Trial {id} {}: {}, attempt {} ({}), harness {}\nPrefill {prefill}, decode {decode}, tools {tools}; {} prompt tokens ({} cached), {} output tokens{}",
        label(status),
        key.task,
        key.attempt,
        label(&key.purpose),
        short(&key.harness),
        cost.usage.prompt_tokens,
        cost.usage.cached_tokens,
        cost.usage.output_tokens,
        trial
            .replay
            .iter()
            .map(|replay| format!("\nReplay: {replay}"))
            .chain(problems.map(|problem| format!("\nProblem: {problem}")))
            .collect::<String>()
    )
}

/// The body is indented, so that no text of the student's can pass for a heading.
fn section(Passage { title, body, .. }: Passage) -> String {
    format!("\n[{title}]{}", body.lines().map(|line| format!("\n    {line}")).collect::<String>())
}
