//! Pass rates with their intervals: the opened Test, the evolution's own trials, and each comparison.

use std::collections::{BTreeMap, BTreeSet};

use super::data::{Data, purpose};
use super::html::{Html, cells, each, html, note, table};
use crate::cycle::REPORTED_K;
use crate::report::{Bias, BlockEffect, Compared, Side};
use crate::stats::{Comparison, Count, Estimate, Rates};
use crate::trial::{Purpose, Trial};

pub(super) fn overview(data: &Data) -> Html {
    let test = data.opening().and_then(|opening| {
        let (result, name) = (opening.result.as_ref()?, &opening.harness_name);
        let dropped = (opening.dropped > 0).then(|| {
            note(format!("{} pairs of attempts are left out because the rig failed.", opening.dropped))
        });
        Some(html!(
            "<h3>Test, opened on {}</h3>{}<p>{} against bare: {}.</p>{}",
            opening.opened_at,
            both_sides("bare", name, result),
            name,
            result,
            dropped.unwrap_or_default()
        ))
    });
    [test.unwrap_or_default(), along_the_way(data)].into_iter().collect()
}

fn along_the_way(data: &Data) -> Html {
    let mut groups: BTreeMap<(String, &str), BTreeMap<&str, Vec<&Trial>>> = BTreeMap::new();
    for trial in data.comparable() {
        let split = data.splits().name_of(&trial.key.task).unwrap_or_default();
        let counts = match trial.key.purpose {
            Purpose::Dev | Purpose::Run => true,
            Purpose::Gate => split == "val",
            // Once they have chosen the tasks, these trials are no evidence about them.
            Purpose::Triage => data.seal.is_none(),
            _ => false,
        };
        if counts {
            groups
                .entry((purpose(trial), split))
                .or_default()
                .entry(&trial.key.harness)
                .or_default()
                .push(trial);
        }
    }
    let (mut rows, mut biases) = (Vec::new(), Vec::<Bias>::new());
    for ((purpose, split), by_harness) in groups {
        let lists = data.splits().lists();
        let whole =
            lists.iter().find(|(name, _)| *name == split && purpose != "run").map_or(0, |(_, ids)| ids.len());
        let mut by_harness = Vec::from_iter(by_harness);
        by_harness.sort_by_cached_key(|(harness, _)| data.place(harness));
        for (harness, trials) in by_harness {
            let Some(rates) = whole_rounds(&trials, whole) else { continue };
            let bias = data.bias(harness, split);
            biases.extend(bias.filter(|bias| !biases.contains(bias)));
            let on = match (purpose.as_str(), split) {
                (_, "") => purpose.clone(),
                ("run", _) => format!("{split}, by run"),
                _ => split.to_owned(),
            };
            let tag = each(bias, |bias| html!(" <span class='tag'>{}</span>", bias.word()));
            rows.push((html!("<b>{}</b> on {}{}", data.name(harness), on, tag), rates));
        }
    }
    if rows.is_empty() {
        return Html::default();
    }
    html!(
        "<h3>Along the way</h3>{}{}{}",
        note(
            "Bars are 95% intervals over tasks. Only attempts that were made at every task count, as the gate stops early. \
              These rows were not run side by side: evolve compare gives a paired result."
        ),
        rates_table(rows),
        each(biases, |bias| note(html!("<span class='tag'>{}</span> {}.", bias.word(), bias.meaning())))
    )
}

/// The gate retries a task because of how it went, so only the rounds that reached every task are a fair sample.
fn whole_rounds(trials: &[&Trial], fewest_tasks: usize) -> Option<Rates> {
    let mut tasks: BTreeMap<&str, Vec<&Trial>> = BTreeMap::new();
    for &trial in trials.iter().rev() {
        let kept = tasks.entry(&trial.key.task).or_default();
        let version = |trial: &Trial| (trial.key.task_digest.clone(), trial.key.conditions.clone());
        if kept.first().is_none_or(|latest| version(latest) == version(trial)) {
            kept.push(trial);
        }
    }
    let rounds_at = |trials: &Vec<&Trial>| {
        let attempts: BTreeSet<u32> = trials.iter().map(|trial| trial.key.attempt).collect();
        (1..).take_while(|attempt| attempts.contains(attempt)).count() as u32
    };
    let rounds = tasks.values().map(rounds_at).min().filter(|_| tasks.len() >= fewest_tasks)?;
    let count = |trials: &Vec<&Trial>| -> Count {
        trials.iter().filter(|trial| trial.key.attempt <= rounds).filter_map(|trial| trial.passed()).collect()
    };
    Rates::of(&Vec::from_iter(tasks.values().map(count)), REPORTED_K)
}

fn both_sides(before: &str, after: &str, result: &Comparison) -> Html {
    rates_table(vec![(html!("<b>{}</b>", before), result.before), (html!("<b>{}</b>", after), result.after)])
}

fn rates_table(rows: Vec<(Html, Rates)>) -> Html {
    let most = rows.iter().map(|(_, rates)| rates.k).max().unwrap_or(1);
    let columns = [
        "".into(),
        "tasks".into(),
        "pass@1".into(),
        format!("pass@{most}"),
        format!("pass^{most}"),
        "fragility gap".into(),
    ];
    let row = |(name, rates): (Html, Rates)| {
        let repeated = match rates.k {
            _ if most == 1 => Html::default(),
            k if k == most => each([rates.pass_at_k, rates.pass_all_k, rates.fragility_gap], interval),
            _ => html!("<td colspan='3' class='note'>fewer than {} attempts at some task</td>", most),
        };
        html!("<td>{}</td><td>{}</td>{}{}", name, rates.tasks, interval(rates.pass_at_1), repeated)
    };
    table("rates", columns.into_iter().take(if most == 1 { 3 } else { 6 }), rows.into_iter().map(row))
}

fn interval(estimate: Estimate) -> Html {
    let [value, low, high] =
        [estimate.value, estimate.low, estimate.high].map(|share| format!("{:.1}%", share * 100.0));
    html!(
        "<td>{}<i class='interval' style='--value:{};--low:{};--high:{}'></i></td>",
        estimate.percent(),
        value,
        low,
        high
    )
}

pub(super) fn comparisons(data: &Data) -> Html {
    each(data.comparisons.iter().rev().enumerate(), |(index, compared)| comparison(compared, index == 0))
}

fn comparison(compared: &Compared, open: bool) -> Html {
    let Compared { before, after, result, blocks, .. } = compared;
    let (columns, rows) = compared.task_table();
    html!(
        "<details{}><summary><b>{}</b><span>{}</span></summary><p>{} Student: {}.</p>{}{}{}{}{}</details>",
        if open { " open" } else { "" },
        compared.title(),
        result,
        compared.conclusion(),
        compared.student(),
        both_sides(&before.name, &after.name, result),
        each(compared.notes(), note),
        table("", BlockEffect::COLUMNS, blocks.iter().map(|block| cells(block.row()))),
        table("figures", Side::COLUMNS, [before, after].map(|side| cells(side.row()))),
        html!(
            "<details><summary>Task by task</summary>{}</details>",
            table("", columns, rows.into_iter().map(cells))
        )
    )
}
