use std::path::PathBuf;

use super::Context;
use crate::error::Result;
use crate::report::{Written, write_report};

/// Write one offline HTML file with the lineage, results, costs and traces
#[derive(clap::Args)]
pub struct Args {
    /// [default: report.html in the project]
    file: Option<PathBuf>,
    /// How many megabytes of trace files to take in, evidence first; 0 leaves them all out
    #[arg(long, value_name = "MB", default_value_t = 100)]
    traces: u32,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let project = context.project()?;
    let file = args.file.unwrap_or_else(|| project.root.join("report.html"));
    let written = write_report(&project, &file, u64::from(args.traces) * 1_000_000)?;
    context.out.record(&written);
    let Written { path, bytes, cycles, trials, traces, .. } = &written;
    context.out.text(format!(
        "Wrote {} ({:.1} MB): {cycles} cycles, {trials} trials, {traces} traces.",
        path.display(),
        *bytes as f64 / 1e6
    ));
    if written.unreadable_traces > 0 {
        context.out.text(format!(
            "{} traces are missing or damaged; `evolve trace` says why.",
            written.unreadable_traces
        ));
    }
    if traces + written.unreadable_traces < *trials && args.traces > 0 {
        context.out.text(format!(
            "The other traces did not fit in {} MB. Raise --traces to take them in.",
            args.traces
        ));
    }
    Ok(())
}
