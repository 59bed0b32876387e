//! Results on stdout: tables and sentences for people, or JSON Lines.

use std::io::Write;
use std::sync::Arc;

use comfy_table::{Table, presets};
use serde::Serialize;

use super::progress::Progress;
pub use crate::format::duration;
use crate::format::printable;
use crate::stats::{Estimate, Rates};

#[derive(Clone)]
pub struct Output {
    pub json: bool,
    pub progress: Arc<Progress>,
}

impl Output {
    /// Printed only with `--json`.
    pub fn record(&self, record: &impl Serialize) {
        if self.json {
            self.bytes(
                format!("{}\n", serde_json::to_string(record).expect("records have string keys")).as_bytes(),
            );
        }
    }

    /// Printed only without `--json`.
    pub fn text(&self, text: impl AsRef<str>) {
        if !self.json {
            self.bytes(format!("{}\n", printable(text.as_ref().trim_end())).as_bytes());
        }
    }

    pub fn table<const N: usize>(&self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        if self.json {
            return;
        }
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        self.text(table.trim_fmt());
    }

    /// A reader that has gone away, such as `head`, is no reason to stop a run.
    pub fn bytes(&self, bytes: &[u8]) {
        self.progress.aside(|| drop(std::io::stdout().write_all(bytes)));
    }

    /// A patch is printed exactly, except to a terminal.
    pub fn patch(&self, patch: &[u8]) {
        if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            self.text(String::from_utf8_lossy(patch));
        } else if !self.json {
            self.bytes(patch);
        }
    }

    /// One row per harness. They share a `k`.
    pub fn rates(&self, rows: &[(&str, &Rates)]) {
        let k = rows.first().map_or(1, |(_, rates)| rates.k);
        let row = |(name, rates): &(&str, &Rates)| {
            let [once, any, all, gap] =
                [rates.pass_at_1, rates.pass_at_k, rates.pass_all_k, rates.fragility_gap]
                    .map(Estimate::percent);
            [(*name).to_owned(), rates.tasks.to_string(), once, any, all, gap]
        };
        if k == 1 {
            self.table(
                ["", "tasks", "pass@1 (95%)"],
                rows.iter().map(row).map(|[name, tasks, once, ..]| [name, tasks, once]),
            );
        } else {
            self.table(
                ["", "tasks", "pass@1 (95%)", &format!("pass@{k}"), &format!("pass^{k}"), "fragility gap"],
                rows.iter().map(row),
            );
        }
    }
}
