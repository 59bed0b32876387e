//! The data for viewer.ts: a row for every trial, and traces in compressed bundles that it unpacks on demand.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::data::{Data, purpose};
use super::html::{Html, each, html};
use crate::agent::{Ending, Step};
use crate::cycle::Record;
use crate::format::{duration, label};
use crate::report::passage::{Passage, Voice};
use crate::trial::{Key, Ledger, Purpose, Status, Trace, Trial};

/// Traces that are compressed together share their prompts, and are still quick to unpack.
const BUNDLE_TRACES: usize = 32;
const PASSAGE_BYTES: usize = 6000;

pub(super) struct Listing {
    pub html: Html,
    pub traces: usize,
    pub unreadable: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    task: &'a str,
    harness: &'a str,
    purpose: String,
    attempt: u32,
    status: Status,
    ending: Ending,
    mode: String,
    turns: u32,
    tokens: u64,
    time: String,
    problem: String,
    /// The same attempt under the parent harness.
    parent: Option<&'a str>,
    bundle: Option<usize>,
}

/// The cycle that made each harness.
type Origins<'a> = HashMap<&'a str, &'a Record>;

pub(super) fn list(data: &Data, trace_bytes: u64) -> Listing {
    if data.trials.is_empty() {
        return Listing { html: Html::default(), traces: 0, unreadable: 0 };
    }
    let origins: Origins = data
        .records()
        .filter(|record| data.name(record.harness.as_deref().unwrap_or_default()) == record.cycle)
        .filter_map(|record| Some((record.harness.as_deref()?, record)))
        .collect();
    let (chosen, ledger) = (choose(data, trace_bytes), &data.ledger);
    let bundles =
        in_parallel(&Vec::from_iter(chosen.chunks(BUNDLE_TRACES)), |trials| bundle(ledger, &origins, trials));
    let bundled: HashMap<&str, usize> = bundles
        .iter()
        .enumerate()
        .flat_map(|(index, (ids, _))| ids.iter().map(move |&id| (id, index)))
        .collect();

    let attempts: HashMap<_, &str> =
        data.trials.iter().map(|trial| (attempt(&trial.key, &trial.key.harness), &*trial.id)).collect();
    let mut rows = Vec::new();
    for trial in data.trials.iter().rev() {
        let Trial { id, key, .. } = trial;
        let parent = origins
            .get(key.harness.as_str())
            .and_then(|origin| attempts.get(&attempt(key, &origin.parent_harness)));
        let fault = trial.block_fault.as_ref().map(ToString::to_string);
        rows.push(Row {
            id,
            task: &key.task,
            harness: data.name(&key.harness),
            purpose: purpose(trial),
            attempt: key.attempt,
            status: trial.status,
            ending: trial.ending,
            mode: trial.failure_modes().first().map_or_default(label),
            turns: trial.symptoms.turns,
            tokens: trial.spent().usage.output_tokens,
            time: duration(trial.spent().student_seconds()),
            problem: trial.problem.clone().or(fault).unwrap_or_default(),
            parent: parent.copied(),
            bundle: bundled.get(id.as_str()).copied(),
        });
    }
    let html = html!(
        "<noscript><p>The trial list and the traces need JavaScript.</p></noscript><form id='filters'></form>\
         <div class='scroll'><table id='list'></table></div><p id='pages'></p><dialog id='viewer'></dialog>\
         <script type='application/json' id='rows'>{}</script>{}",
        Html::json(&rows),
        each(bundles.iter().enumerate(), |(index, (_, packed))| {
            html!("<script type='text/plain' id='bundle-{}'>{}</script>", index, packed)
        })
    );
    Listing { html, traces: bundled.len(), unreadable: chosen.len() - bundled.len() }
}

fn attempt<'a>(key: &'a Key, harness: &'a str) -> impl std::hash::Hash + Eq + 'a {
    (harness, &key.task_digest, &key.conditions, key.purpose, key.attempt)
}

/// The evidence for a result comes first, and then the newest.
fn choose(data: &Data, mut bytes_left: u64) -> Vec<&Trial> {
    let mut trials: Vec<&Trial> = data.trials.iter().rev().collect();
    trials.sort_by_key(|trial| match trial.key.purpose {
        Purpose::Test | Purpose::TestBaseline => 0,
        Purpose::Gate | Purpose::Dev => 1,
        _ => 2,
    });
    trials.retain(|trial| {
        let bytes = data.ledger.trace_path(&trial.id).metadata().map_or(1, |file| file.len().max(1));
        bytes_left.checked_sub(bytes).inspect(|&left| bytes_left = left).is_some()
    });
    trials
}

fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads).max(1));
        let workers =
            Vec::from_iter(shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(&work)))));
        workers.into_iter().flat_map(|worker| worker.join().expect("packing does not panic")).collect()
    })
}

/// The ids of the traces that could be read, and their passages as gzipped JSON in base 64.
fn bundle<'a>(ledger: &Ledger, origins: &Origins, trials: &[&'a Trial]) -> (Vec<&'a str>, String) {
    let read = |&trial: &&'a Trial| {
        let trace = Trace::read(&ledger.trace_path(&trial.id)).ok()?;
        Some((trial.id.as_str(), passages(trial, &trace, origins.get(trial.key.harness.as_str()).copied())))
    };
    let traces: BTreeMap<&str, Vec<Passage>> = trials.iter().filter_map(read).collect();
    let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
    let json = serde_json::to_vec(&traces).expect("ids are strings");
    let packed = packer.write_all(&json).and_then(|()| packer.finish()).expect("memory takes any write");
    (traces.into_keys().collect(), BASE64_STANDARD.encode(packed))
}

fn passages(trial: &Trial, trace: &Trace, origin: Option<&Record>) -> Vec<Passage> {
    let fork = origin.and_then(|origin| fork(trace, origin));
    let mut passages = Vec::new();
    for (index, step) in trace.steps.iter().enumerate() {
        passages.extend(fork.iter().filter(|(at, _)| *at == index).map(|(_, mark)| mark.clone()));
        passages.extend(Passage::of(step));
    }
    passages.push(Passage::verifier(trial, trace));
    passages.iter_mut().for_each(|passage| clip(&mut passage.body));
    passages
}

/// The step before which a child left its parent, and the mark that goes there.
fn fork(trace: &Trace, origin: &Record) -> Option<(usize, Passage)> {
    let Record { cycle, parent, path, .. } = origin;
    let path = path.as_deref()?;
    let acts = |step: &Step| matches!(step, Step::Acted { block, .. } if block == path);
    let (at, title) = match trace.steps.iter().position(acts) {
        _ if !path.ends_with(".ts") => {
            (0, format!("{cycle} leaves {parent} at the start: {path} changes the prompt"))
        }
        Some(at) => (at, format!("{cycle} leaves {parent} here: {path} first acts")),
        None => (0, format!("{path} never acts in this trial")),
    };
    Some((at, Passage::new(Voice::Fork, title, "")))
}

/// Keeps both ends, as an error is as often at the end as at the start.
fn clip(text: &mut String) {
    if text.len() > PASSAGE_BYTES {
        let cut = text.floor_char_boundary(PASSAGE_BYTES / 2)
            ..text.ceil_char_boundary(text.len() - PASSAGE_BYTES / 2);
        let notice = format!("\n[{} bytes are left out; evolve trace shows them]\n", cut.len());
        text.replace_range(cut, &notice);
    }
}
