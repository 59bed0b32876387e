use super::Context;
use super::context::Spending;
use super::output::duration;
use crate::agent::strict::calibrate::{Fit, HIGHEST_LEVEL};
use crate::cycle::calibrate;
use crate::error::Result;

/// Find how many inputs the student can handle in one step, and have strict mode split any larger step
#[derive(clap::Args)]
pub struct Args {
    /// Each is one reply of the student
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(8..=1000))]
    probes: u16,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let found = calibrate(&context.session(&Spending::default())?, args.probes.into()).await?;
    let (out, probes, Fit { midpoint, band: (low, high), split_above }) =
        (&context.out, &found.staircase.probes, found.fit);
    out.record(&found);
    let marks = probes.iter().map(|(level, passed)| format!(" {level}{}", if *passed { '+' } else { '-' }));
    out.text(format!("Probes:{}", String::from_iter(marks)));
    out.text(match probes.iter().filter(|(_, passed)| *passed).count() {
        _ if midpoint < 1.0 => format!("{} fails most steps even with one input.", found.student),
        passes if passes == probes.len() => {
            format!("{} passed every probe, up to {HIGHEST_LEVEL} inputs.", found.student)
        }
        _ => format!(
            "{} passes half of its steps at {midpoint:.1} inputs; the band is {low:.1} to {high:.1}.",
            found.student
        ),
    });
    out.text(format!(
        "Strict mode now splits its steps above {split_above}. This took {} of student time.",
        duration(found.student_seconds)
    ));
    Ok(())
}
