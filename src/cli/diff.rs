use std::collections::BTreeSet;

use serde_json::json;
use similar::TextDiff;

use super::Context;
use crate::cycle::History;
use crate::error::Result;

/// Show how two harnesses differ
#[derive(clap::Args)]
pub struct Args {
    from: String,
    to: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let history = History::read(&context.project()?)?;
    let (from, to) = (history.resolve(&args.from)?.harness, history.resolve(&args.to)?.harness);
    for path in from.files().keys().chain(to.files().keys()).collect::<BTreeSet<_>>() {
        let (old, new) = (from.files().get(path), to.files().get(path));
        if old == new {
            continue;
        }
        let [old_text, new_text] =
            [old, new].map(|content| String::from_utf8_lossy(content.map_or(&[], Vec::as_slice)));
        let name =
            |side, content: Option<_>| content.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"));
        let diff = TextDiff::from_lines(old_text.as_ref(), new_text.as_ref())
            .unified_diff()
            .header(&name("a", old), &name("b", new))
            .to_string();
        context.out.record(&json!({"path": path, "diff": diff}));
        context.out.patch(diff.as_bytes());
    }
    Ok(())
}
