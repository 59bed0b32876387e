use super::Context;
use super::cycle::DEFAULT_CYCLES;
use super::output::duration;
use crate::cycle::{Outlook, plan};
use crate::error::Result;

/// Estimate what a phase will cost and what gains it can detect, from the trials measured so far
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = DEFAULT_CYCLES, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    cycles: u32,
    /// Gains to look for, in points of pass@1 on Val
    #[arg(long, value_name = "POINTS", value_delimiter = ',', default_value = "0,5,10,20", value_parser = points)]
    gain: Vec<f64>,
    /// Other sizes of Val to consider [default: twice and four times today's]
    #[arg(long, value_name = "TASKS", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..=2000))]
    val: Vec<u16>,
}

fn points(text: &str) -> Result<f64, &'static str> {
    let points = text.trim().trim_end_matches('%').parse::<f64>().ok();
    let points = points.filter(|points| (0.0..=100.0).contains(points));
    points.map(|points| points / 100.0).ok_or("give points of pass@1 from 0 to 100, such as 10")
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let more_val: Vec<usize> = args.val.into_iter().map(usize::from).collect();
    let (plan, out) = (plan(&context.project()?, args.cycles as usize, &args.gain, &more_val)?, &context.out);
    out.record(&plan);
    out.text(format!(
        "From {}: {} Val tasks at {:.0}% pass@1 over {} trials, {} guards, {} a trial.",
        plan.harness,
        plan.val,
        plan.pass_at_1 * 100.0,
        plan.measured_trials,
        plan.guards,
        duration(plan.seconds_per_trial)
    ));
    out.text(format!(
        "Simulated: {} cycles in which every block has the gain shown, with every trial live.",
        plan.cycles
    ));
    let row = |Outlook { val, gain, forecast, trials, hours }: &Outlook| {
        let [low, high] = forecast.accept_range.map(|share| share * 100.0);
        [
            format!("{val}{}", if *val == plan.val { " (yours)" } else { "" }),
            format!("+{:.1}", gain * 100.0).replace(".0", ""),
            format!("{:.0}% ({low:.0}-{high:.0})", forecast.accept_chance * 100.0),
            format!("{:.0}", forecast.child_trials),
            format!("{trials:.0}"),
            duration(hours * 3600.0),
        ]
    };
    out.table(
        ["Val tasks", "gain", "accepted (95%)", "trials a block", "trials in all", "time"],
        plan.outlooks.iter().map(row),
    );
    if plan.val < plan.smallest_val {
        out.text(format!(
            "No block can be accepted: this gate needs at least {} Val tasks.",
            plan.smallest_val
        ));
    }
    if let Some(share) = plan.share_paid.filter(|share| *share < 0.995) {
        out.text(format!(
            "With replay, your candidates so far paid {:.0}% of their trials' student time.",
            share * 100.0
        ));
    }
    Ok(())
}
