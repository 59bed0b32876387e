//! The lineage graph, and each cycle's verdict and diff.

use super::data::Data;
use super::html::{Html, each, html, table};
use crate::cycle::{Entry, Record, TaskEvidence, Verdict};
use crate::error::Result;
use crate::format::{duration, label};
use crate::report::patches;
use crate::trial::Status;

const NODE: (usize, usize) = (200, 46);
const GAP: (usize, usize) = (36, 10);
const NODE_CHARACTERS: usize = 24;

/// The accepted harnesses run along the top. Each rejected candidate hangs below the place that it tried for.
pub(super) fn graph(data: &Data) -> Html {
    if data.history.entries.is_empty() {
        return Html::default();
    }
    let corner = |column: usize, row: usize| (column * (NODE.0 + GAP.0) + 1, row * (NODE.1 + GAP.1) + 1);
    let node = |(x, y): (usize, usize), class: &str, name: &str, block: &str, verdict: &str| {
        html!(
            "<g class='{}' transform='translate({} {})'><rect width='{}' height='{}' rx='7'/>\
             <text x='10' y='19'><tspan class='name'>{}</tspan> {}</text><text x='10' y='36' class='verdict'>{}</text></g>",
            class,
            x,
            y,
            NODE.0,
            NODE.1,
            name,
            block,
            verdict
        )
    };
    let mut nodes = vec![node(corner(0, 0), "start", "start", "", "the starting harness")];
    let (mut edges, mut parent_column, mut rejected, mut extent) = (Vec::new(), 0, 0, (0, 0));
    for record in data.records() {
        let accepted = record.verdict == Verdict::Accepted;
        rejected = if accepted { 0 } else { rejected + 1 };
        let (from, to) = (corner(parent_column, 0), corner(parent_column + 1, rejected));
        let (x, y, class) = (from.0 + NODE.0, from.1 + NODE.1 / 2, label(&record.verdict));
        edges.push(html!(
            "<path class='{}' d='M{} {}h{}V{}H{}'/>",
            class,
            x,
            y,
            GAP.0 / 2,
            to.1 + NODE.1 / 2,
            to.0
        ));
        let drawn = node(to, &class, &record.cycle, &block_name(record), &record.outcome());
        nodes.push(html!("<a href='#cycle-{}'>{}</a>", record.cycle, drawn));
        extent = (extent.0.max(to.0), extent.1.max(to.1));
        parent_column += usize::from(accepted);
    }
    html!(
        "<div class='scroll graph'><svg width='{}' height='{}' aria-label='The lineage of harnesses'>{}{}</svg></div>",
        extent.0 + NODE.0 + 1,
        extent.1 + NODE.1 + 1,
        Html::from_iter(edges),
        Html::from_iter(nodes)
    )
}

fn block_name(record: &Record) -> String {
    let path = record.path.as_deref().unwrap_or("no file");
    let name = path.trim_start_matches("extensions/").trim_end_matches(".ts");
    match name.char_indices().nth(NODE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

pub(super) fn cycles(data: &Data) -> Result<Html> {
    data.history.entries.iter().map(|entry| cycle(data, entry)).collect()
}

fn cycle(data: &Data, entry: &Entry) -> Result<Html> {
    let record = &entry.record;
    let facts = [
        ("Verdict", Some(record.detail.clone())),
        ("Parent", Some(record.parent.clone())),
        ("Teacher", Some(record.teacher.clone())),
        ("Rationale", Some(record.rationale.clone())),
        ("Post-mortem", data.history.text(entry, "post-mortem.md")?),
        (
            "Cost",
            Some(format!("{} trials, {} of student time", record.trials, duration(record.student_seconds))),
        ),
        (
            "Test",
            (!record.test_held_out)
                .then(|| "had been opened, so it is not held out from this cycle".to_owned()),
        ),
    ];
    let facts =
        facts.into_iter().filter_map(|(name, text)| Some((name, text.filter(|text| !text.is_empty())?)));
    let harness =
        |name: &str| data.lineage.iter().find(|named| named.name == name).map(|named| &named.harness);
    let patches =
        harness(&record.parent).zip(harness(&record.cycle)).map(|(parent, child)| patches(parent, child));
    let evidence = data.history.evidence(entry)?;
    let row = |TaskEvidence { task, split, parent, child }: &TaskEvidence| {
        html!(
            "<td>{}</td><td>{}</td><td>{}</td><td>{}</td>",
            task,
            split,
            each(parent, mark),
            each(child, mark)
        )
    };
    let tried = evidence.iter().filter(|task| task.split != "dev" || !task.child.is_empty());
    Ok(html!(
        "<details id='cycle-{}'><summary><b>{}</b><span class='tag {}'>{}</span><code>{}</code><span>{}</span></summary>\
         <dl>{}</dl>{}{}</details>",
        record.cycle,
        record.cycle,
        label(&record.verdict),
        record.outcome(),
        record.path.as_deref().unwrap_or("no file"),
        each(record.val_evidence(), |evidence| html!("Val: {}", evidence)),
        each(facts, |(name, text)| html!("<dt>{}</dt><dd>{}</dd>", name, text.trim())),
        each(patches.into_iter().flatten(), |patch| html!(
            "<pre class='diff'>{}</pre>",
            each(patch.diff.lines().enumerate(), diff_line)
        )),
        table("", ["task", "split", &record.parent, &record.cycle], tried.map(row))
    ))
}

fn mark((trial, status): &(String, Status)) -> Html {
    let sign = match status {
        Status::Passed => "✓",
        Status::Failed => "✕",
        Status::Invalid => "?",
    };
    html!("<a class='mark {}' href='#trial-{}'>{}</a>", label(status), trial, sign)
}

fn diff_line((index, line): (usize, &str)) -> Html {
    let class = match line.chars().next() {
        _ if index < 2 => "place",
        Some('@') => "place",
        Some('+') => "added",
        Some('-') => "removed",
        _ => "",
    };
    html!("<span class='{}'>{}\n</span>", class, line)
}
