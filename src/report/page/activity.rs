//! What the blocks did, and what it all cost.

use std::collections::BTreeMap;

use super::data::{Data, purpose};
use super::html::{Html, cells, html, note, number, table};
use crate::format::duration;
use crate::stats::Count;
use crate::trial::{Cost, Trial};

pub(super) fn blocks(data: &Data) -> Html {
    #[derive(Default)]
    struct Activity {
        acted: Count,
        times: u32,
        passes_when_acting: Count,
        faults: usize,
    }
    let mut blocks: BTreeMap<&str, Activity> = BTreeMap::new();
    for trial in &data.trials {
        let Some(passed) = trial.passed() else { continue };
        for (block, &times) in trial.blocks.iter().filter(|(block, _)| block.ends_with(".ts")) {
            let activity = blocks.entry(block).or_default();
            activity.acted.add(times > 0);
            activity.times += times;
            activity.faults +=
                usize::from(trial.block_fault.as_ref().is_some_and(|fault| fault.block == *block));
            if times > 0 {
                activity.passes_when_acting.add(passed);
            }
        }
    }
    let row = |(block, activity): (&str, Activity)| {
        let Activity { acted, times, passes_when_acting, faults } = activity;
        html!(
            "<td><code>{}</code></td><td>{}</td><td>{}<i class='share' style='--share:{}'></i></td>{}",
            block,
            number(acted.of),
            number(acted.hits),
            format!("{:.1}%", acted.share() * 100.0),
            cells([number(times), number(passes_when_acting.hits), number(faults)])
        )
    };
    let columns = ["block", "loaded in", "acted in", "actions", "passed after acting", "its code failed"];
    let table = table("figures", columns, blocks.into_iter().map(row));
    if table.is_empty() {
        return table;
    }
    let caveat = "In valid trials. A block acts where the student is in trouble, so this does not show what it is worth: \
                  evolve compare --leave-out does.";
    html!("{}{}", note(caveat), table)
}

pub(super) fn costs(data: &Data) -> Html {
    let mut by_purpose: BTreeMap<String, Vec<&Trial>> = BTreeMap::new();
    let mut by_harness: BTreeMap<&str, Vec<&Trial>> = BTreeMap::new();
    for trial in &data.trials {
        by_purpose.entry(purpose(trial)).or_default().push(trial);
        by_harness.entry(&trial.key.harness).or_default().push(trial);
    }
    let mut by_harness = Vec::from_iter(by_harness);
    by_harness.sort_by_cached_key(|(harness, _)| data.place(harness));
    let columns = |first| {
        [
            first,
            "trials",
            "invalid",
            "prompt tokens",
            "cached",
            "output tokens",
            "prefill",
            "decode",
            "tools",
            "verifier",
        ]
    };
    let all = (!data.trials.is_empty()).then(|| cost_row("all", &Vec::from_iter(&data.trials)));
    let purposes = by_purpose.iter().map(|(purpose, trials)| cost_row(purpose, trials)).chain(all);
    let harnesses = by_harness.iter().map(|(harness, trials)| cost_row(data.name(harness), trials));
    let sealed = (data.sealed_trials > 0).then(|| {
        note(format!("{} trials of sealed tasks are left out of this report.", number(data.sealed_trials)))
    });
    html!(
        "{}{}{}",
        table("figures totals", columns("purpose"), purposes),
        table("figures", columns("harness"), harnesses),
        sealed.unwrap_or_default()
    )
}

fn cost_row(name: &str, trials: &[&Trial]) -> Html {
    let Cost { usage, timing, tool_ms, verify_ms, .. } = trials.iter().map(|trial| trial.spent()).sum();
    let counts = [
        name.to_owned(),
        number(trials.len()),
        number(trials.iter().filter(|trial| trial.passed().is_none()).count()),
        number(usage.prompt_tokens),
        format!("{}%", 100 * usage.cached_tokens / usage.prompt_tokens.max(1)),
        number(usage.output_tokens),
    ];
    let times =
        [timing.prefill_ms, timing.decode_ms, tool_ms, verify_ms].map(|ms| duration(ms as f64 / 1000.0));
    cells(counts.into_iter().chain(times))
}
