use serde_json::json;

use super::Context;
use crate::cycle::{Finding, examine};
use crate::error::{Error, Result};

/// Check the tasks, sandbox, student, teacher, harness and archive, and name each fix
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, context: &Context) -> Result<()> {
    let findings = examine(&context.project()?, context.events()).await;
    for Finding { part, state } in &findings {
        let (ok, detail, hint) = match state {
            Ok(detail) => (true, detail, None),
            Err(error) => (false, &error.message, error.hint.as_ref()),
        };
        context.out.record(&json!({"check": part, "ok": ok, "detail": detail, "hint": hint}));
        context.out.text(format!("{:<4}  {part:<7}  {detail}", if ok { "ok" } else { "FAIL" }));
        hint.inspect(|hint| context.out.text(format!("{:15}next: {hint}", "")));
    }
    match findings.iter().filter(|finding| finding.state.is_err()).count() {
        0 => Ok(()),
        failed => Err(Error::new(format!("{failed} of {} checks failed", findings.len()))
            .hint("make the fixes named above")),
    }
}
