//! Every input of a plan needs a source before anything runs.

use std::collections::BTreeSet;

use super::log::Intent;

/// Below this likeness, a name is not taken for a slip of another.
const LIKENESS: f64 = 0.9;

/// Corrects the names that nearly match a source, and takes out those that match none. Returns the latter.
pub fn repair(steps: &mut [Intent], mut sources: BTreeSet<String>, workdir: &str) -> Vec<String> {
    let plain = |name: &String| {
        let name = name
            .strip_prefix(workdir)
            .filter(|rest| rest.starts_with('/'))
            .map_or(name.as_str(), |rest| &rest[1..]);
        name.trim_start_matches("./").trim_end_matches('/').to_owned()
    };
    let mut unsourced = Vec::new();
    for step in steps {
        for name in std::mem::take(&mut step.consumes).iter().map(plain) {
            match nearest(&name, &sources) {
                Some(source) => step.consumes.push(source.clone()),
                // The disk outside the working directory is not tracked.
                None if name.starts_with('/') => {}
                None => unsourced.push(name),
            }
        }
        step.produces = step.produces.iter().map(plain).collect();
        sources.extend(step.produces.iter().cloned());
    }
    unsourced
}

fn nearest<'a>(name: &str, sources: &'a BTreeSet<String>) -> Option<&'a String> {
    let likeness = |source: &String| match source.rsplit('/').next() == Some(name) {
        true => LIKENESS,
        false => strsim::normalized_damerau_levenshtein(&source.to_lowercase(), &name.to_lowercase()),
    };
    sources.get(name).or_else(|| {
        let alike = sources
            .iter()
            .map(|source| (likeness(source), source))
            .filter(|(likeness, _)| *likeness >= LIKENESS);
        alike.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, source)| source)
    })
}
