//! The report: one HTML file that needs no network. Everything but the trial list and the traces is plain markup.

mod activity;
mod data;
mod grid;
mod html;
mod lineage;
mod results;
mod trials;

use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use self::data::Data;
use self::html::{Html, cells, each, html, note, number, table};
use crate::cycle::Verdict;
use crate::error::{Error, Result};
use crate::files::write_atomic;
use crate::format::{duration, now};
use crate::harness::transpile;
use crate::project::Project;
use crate::stats::show_p;
use crate::trial::Cost;

/// How every report begins, by which one that may be replaced is known.
const OPENING: &str = "<!doctype html><html lang='en' data-evolve-report='1'>";

#[derive(Debug, Serialize)]
pub struct Written {
    pub path: PathBuf,
    pub bytes: usize,
    pub cycles: usize,
    pub trials: usize,
    pub traces: usize,
    pub unreadable_traces: usize,
}

/// Takes in trace files of up to `trace_bytes` in all. It replaces an earlier report, and no other file.
pub fn write_report(project: &Project, path: &Path, trace_bytes: u64) -> Result<Written> {
    let path = std::path::absolute(path)?;
    if path.exists() && !is_report(&path) {
        return Err(Error::new(format!("{} exists, and is not a report", path.display()))
            .hint("name another file, such as report.html"));
    }
    let data = Data::read(project)?;
    let listing = trials::list(&data, trace_bytes);
    let columns = grid::Columns::of(&data);
    let sections = [
        ("results", "Results", results::overview(&data)),
        ("comparisons", "Comparisons", results::comparisons(&data)),
        ("lineage", "Lineage", lineage::graph(&data)),
        ("cycles", "Cycles", lineage::cycles(&data)?),
        ("tasks", "Tasks", columns.tasks(&data)),
        ("failures", "Failure modes", columns.failure_modes()),
        ("blocks", "Block activity", activity::blocks(&data)),
        ("costs", "Costs", activity::costs(&data)),
        ("trials", "Trials", listing.html),
        ("conditions", "Conditions", conditions(&data)),
    ];
    let shown = || sections.iter().filter(|(_, _, body)| !body.is_empty());
    let script = transpile("viewer.ts", include_str!("viewer.ts")).expect("the viewer is valid").javascript;
    let name = project.root.file_name().unwrap_or_default().display();
    let page = html!(
        "{}<head><meta charset='utf-8'><meta name='viewport' content='width=device-width,initial-scale=1'>\
         <meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'\">\
         <title>{}: evolve report</title><style>{}</style></head>\
         <body><nav><b>evolve</b>{}</nav><main><header><h1>{}</h1>{}{}</header>{}</main>\
         <script type='module'>{}</script></body></html>\n",
        Html::trusted(OPENING),
        BASE64_STANDARD.encode(Sha256::digest(&script)),
        name,
        Html::trusted(include_str!("style.css")),
        each(shown(), |(id, title, _)| html!("<a href='#{}'>{}</a>", id, title)),
        name,
        note(byline(&data)),
        headline(&data)?,
        each(shown(), |(id, title, body)| html!("<section id='{}'><h2>{}</h2>{}</section>", id, title, body)),
        Html::trusted(script),
    )
    .into_string();
    write_atomic(&path, &page)?;
    Ok(Written {
        path,
        bytes: page.len(),
        cycles: data.history.entries.len(),
        trials: data.trials.len(),
        traces: listing.traces,
        unreadable_traces: listing.unreadable,
    })
}

fn is_report(path: &Path) -> bool {
    let mut start = [0; OPENING.len()];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == OPENING.as_bytes()
}

fn byline(data: &Data) -> String {
    let student = data.setting.0.get("student.model").map(|model| format!("Student: {model}."));
    let splits = data.seal.as_ref().map(|seal| format!("{}.", seal.splits));
    let made = format!("Made on {} by evolve {}.", now(), env!("CARGO_PKG_VERSION"));
    Vec::from_iter(student.into_iter().chain(splits).chain([made])).join(" ")
}

fn headline(data: &Data) -> Result<Html> {
    let card = |title: &str, value: String, detail: String| {
        html!("<div><span>{}</span><strong>{}</strong><small>{}</small></div>", title, value, detail)
    };
    let test = match data.opening().map(|opening| (opening, &opening.result)) {
        Some((opening, Some(result))) => {
            let [lift, low, high] =
                [result.lift.value, result.lift.low, result.lift.high].map(|it| it * 100.0);
            let detail = format!("95%: {low:+.1} to {high:+.1}; p = {}", show_p(result.p_value));
            card(
                &format!("Test pass@1, {} against bare", opening.harness_name),
                format!("{lift:+.1} points"),
                detail,
            )
        }
        Some((_, None)) => card("Test", "being opened".into(), "evolve test open finishes it".into()),
        None if data.seal.is_some() => card("Test", "sealed".into(), "hidden until evolve test open".into()),
        None => card("Test", "no splits yet".into(), "evolve cycle makes and seals them".into()),
    };
    let best = data.history.best()?;
    let accepted = data.records().filter(|record| record.verdict == Verdict::Accepted).count();
    let cost: Cost = data.trials.iter().map(|trial| trial.spent()).sum();
    let tokens = number(cost.usage.output_tokens);
    Ok(html!(
        "<div class='cards'>{}{}{}{}</div>",
        card("Best harness", best.name, format!("{} blocks", best.harness.blocks().len())),
        test,
        card("Cycles", format!("{accepted} accepted"), format!("of {}", data.history.entries.len())),
        card(
            "Student time",
            duration(cost.student_seconds()),
            format!("{} trials, {tokens} output tokens", number(data.trials.len()))
        ),
    ))
}

fn conditions(data: &Data) -> Html {
    table("", ["condition", "value"], data.setting.0.iter().map(|(name, value)| cells([name, value])))
}
