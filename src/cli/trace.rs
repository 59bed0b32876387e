use serde_json::{Value, json};

use super::Context;
use super::output::duration;
use crate::agent::{Step, atif};
use crate::digest::short;
use crate::error::Result;
use crate::format::label;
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
    trace.steps.iter().for_each(|step| out.text(describe(step)));
    out.text(section(
        &format!(
            "verifier: reward {}",
            trial.reward.map_or("missing".to_owned(), |reward| reward.to_string())
        ),
        &trace.verifier_output,
    ));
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

fn describe(step: &Step) -> String {
    match step {
        Step::Loaded { blocks, .. } => section("loaded", &blocks.join("\n")),
        Step::Start { system, instruction, .. } => {
            format!("{}\n{}", section("system", system), section("task", instruction))
        }
        Step::Reply(reply) => {
            section("student", &format!("{}\n{}", reply.message.reasoning, reply.message.text))
        }
        Step::Tool { name, arguments, output, is_error, blocked_by, .. } => {
            let call = arguments
                .get("command")
                .and_then(Value::as_str)
                .map_or_else(|| json!(arguments).to_string(), |command| format!("$ {command}"));
            let fate =
                blocked_by.as_ref().map_or(if *is_error { ": error" } else { "" }.to_owned(), |block| {
                    format!(": blocked by {block}")
                });
            section(&format!("{name}{fate}"), &format!("{call}\n{output}"))
        }
        Step::Notice { text } => section("notice", text),
        Step::Acted { block, event, action, .. } => {
            section(&format!("{block} acts on {event}: {}", label(action)), "")
        }
        Step::End { ending } => section(&format!("ending: {}", label(ending)), ""),
    }
}

/// The body is indented, so that no text of the student's can pass for a heading.
fn section(title: &str, body: &str) -> String {
    format!("\n[{title}]{}", body.trim().lines().map(|line| format!("\n    {line}")).collect::<String>())
}
