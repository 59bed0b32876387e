//! The tables with a column for each harness: tasks, and failure modes.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::data::Data;
use super::html::{Html, each, html, note, number, table};
use crate::format::label;
use crate::stats::Count;
use crate::trial::{FailureMode, Purpose, Trial};

/// Beyond these a grid is too slow to draw and too large to read. The trial list has the rest.
const MOST_COLUMNS: usize = 40;
const MOST_ROWS: usize = 500;
const SPLIT_ORDER: [&str; 5] = ["test", "val", "guard", "dev", ""];

pub(super) struct Columns<'a> {
    shown: Vec<Column<'a>>,
    left_out: usize,
}

struct Column<'a> {
    harness: &'a str,
    /// Triage chose the tasks, so its trials are never counted with others.
    triage: bool,
    title: String,
    trials: Vec<&'a Trial>,
}

impl<'a> Columns<'a> {
    pub fn of(data: &'a Data) -> Self {
        let mut groups: BTreeMap<(&str, bool), Vec<&Trial>> = BTreeMap::new();
        for trial in data.comparable().filter(|trial| trial.passed().is_some()) {
            groups.entry((&trial.key.harness, trial.key.purpose == Purpose::Triage)).or_default().push(trial);
        }
        let column = |((harness, triage), trials)| {
            let title = format!("{}{}", data.name(harness), if triage { " (triage)" } else { "" });
            Column { harness, triage, title, trials }
        };
        let mut shown: Vec<Column> = groups.into_iter().map(column).collect();
        let accepted = data.history.accepted().map(|entry| entry.record.cycle.as_str());
        let main_line: HashSet<&str> = accepted.chain(["bare", "start"]).collect();
        shown.sort_by_cached_key(|column| {
            (!main_line.contains(data.name(column.harness)), std::cmp::Reverse(data.place(column.harness)))
        });
        let left_out = shown.drain(shown.len().min(MOST_COLUMNS)..).count();
        shown.sort_by_cached_key(|column| (data.place(column.harness), !column.triage));
        Self { shown, left_out }
    }

    fn titles(&self) -> impl Iterator<Item = &str> {
        self.shown.iter().map(|column| column.title.as_str())
    }

    pub fn tasks(&self, data: &Data) -> Html {
        // A task that was edited is another task, and gets another row.
        let mut rows: BTreeMap<(usize, &str, &str), HashMap<usize, Count>> = BTreeMap::new();
        for (index, column) in self.shown.iter().enumerate() {
            for trial in &column.trials {
                let split = data.splits().name_of(&trial.key.task).unwrap_or_default();
                let rank = SPLIT_ORDER.iter().position(|name| *name == split).unwrap_or_default();
                let row = rows.entry((rank, &trial.key.task, &trial.key.task_digest)).or_default();
                row.entry(index).or_default().add(trial.passed() == Some(true));
            }
        }
        if rows.is_empty() {
            return Html::default();
        }
        let row = |(&(rank, task, _), counts): (&(usize, &str, &str), &HashMap<usize, Count>)| {
            let cell = |(index, column): (usize, &Column)| match counts.get(&index) {
                None => html!("<td></td>"),
                Some(count) => html!(
                    "<td><button style='--share:{}' data-harness='{}'>{}</button></td>",
                    format!("{:.0}%", count.share() * 100.0),
                    data.name(column.harness),
                    count
                ),
            };
            html!(
                "<th>{}</th><td class='note'>{}</td>{}",
                task,
                SPLIT_ORDER[rank],
                each(self.shown.iter().enumerate(), cell)
            )
        };
        let left_out = [
            (rows.len().saturating_sub(MOST_ROWS), "more tasks"),
            (self.left_out, "more harnesses"),
            (data.under_other_conditions(), "trials with another student, agent or limits"),
        ];
        let left_out = left_out.into_iter().filter(|(count, _)| *count > 0);
        html!(
            "{}{}{}",
            note(
                "Passes out of valid attempts; choose a cell to list its trials. The gate retries a task because of how it \
                  went, so these are counts and not rates. The Val cells of an accepted harness are selected."
            ),
            table(
                "grid",
                ["task", "split"].into_iter().chain(self.titles()),
                rows.iter().take(MOST_ROWS).map(row)
            ),
            each(left_out, |(count, what)| note(format!(
                "{} {what} are only in the trial list.",
                number(count)
            )))
        )
    }

    pub fn failure_modes(&self) -> Html {
        let mut modes: BTreeMap<FailureMode, HashMap<usize, (u32, u32)>> = BTreeMap::new();
        let mut failures = vec![0u32; self.shown.len()];
        for (index, column) in self.shown.iter().enumerate() {
            for (place, mode) in
                column.trials.iter().flat_map(|trial| trial.failure_modes().into_iter().enumerate())
            {
                let (primary, shown) = modes.entry(mode).or_default().entry(index).or_default();
                (*primary, *shown) = (*primary + u32::from(place == 0), *shown + 1);
                failures[index] += u32::from(place == 0);
            }
        }
        if modes.is_empty() {
            return Html::default();
        }
        let row = |(mode, counts): (&FailureMode, &HashMap<usize, (u32, u32)>)| {
            let cell = |index: usize| match counts.get(&index) {
                None => html!("<td></td>"),
                Some((primary, shown)) => html!(
                    "<td><span style='--share:{}%'>{} <small>({})</small></span></td>",
                    100 * shown / failures[index],
                    shown,
                    primary
                ),
            };
            html!(
                "<th>{}<small>{}</small></th>{}",
                label(mode),
                mode.meaning(),
                each(0..self.shown.len(), cell)
            )
        };
        let total = |(column, failed): (&Column, &u32)| html!("<td>{}/{}</td>", failed, column.trials.len());
        let totals = html!("<th>failed trials</th>{}", each(self.shown.iter().zip(&failures), total));
        html!(
            "{}{}",
            note(
                "Failed trials that show each mode, and in brackets those in which it is the primary one. A trial can show \
                  several. The harnesses did not all meet the same tasks."
            ),
            table(
                "grid modes",
                ["mode"].into_iter().chain(self.titles()),
                modes.iter().map(row).chain([totals])
            )
        )
    }
}
