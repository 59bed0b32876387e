//! How two harnesses differ.

use std::collections::BTreeSet;

use serde::Serialize;
use similar::TextDiff;

use crate::harness::Harness;

#[derive(Debug, Serialize)]
pub struct Patch {
    pub path: String,
    pub diff: String,
}

/// A unified diff of each file that differs.
pub fn patches(from: &Harness, to: &Harness) -> Vec<Patch> {
    let patch = |path: &String| {
        let (old, new) = (from.files().get(path), to.files().get(path));
        if old == new {
            return None;
        }
        let [old_text, new_text] =
            [old, new].map(|content| String::from_utf8_lossy(content.map_or(&[], Vec::as_slice)));
        let name =
            |side, content: Option<_>| content.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"));
        let diff = TextDiff::from_lines(old_text.as_ref(), new_text.as_ref())
            .unified_diff()
            .header(&name("a", old), &name("b", new))
            .to_string();
        Some(Patch { path: path.clone(), diff })
    };
    let paths: BTreeSet<&String> = from.files().keys().chain(to.files().keys()).collect();
    paths.into_iter().filter_map(patch).collect()
}
