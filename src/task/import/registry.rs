//! Harbor's `registry.json`: named datasets whose tasks are folders, mostly in git repositories.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::git::Checkout;
use super::{Shelf, copy_folder};
use crate::error::{Context, Error, Result};
use crate::files::read_text;
use crate::task::files::inside;

#[derive(Deserialize)]
struct Dataset {
    name: String,
    version: String,
    tasks: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    path: PathBuf,
    git_url: Option<String>,
    git_commit_id: Option<String>,
}

pub fn import(file: &Path, wanted: Option<&str>, shelf: &mut Shelf) -> Result<()> {
    let datasets: Vec<Dataset> = serde_json::from_str(&read_text(file)?)
        .context(file.display())
        .hint("a registry is a list of datasets; give a JSON Lines file a name that ends in .jsonl")?;
    let mut checkouts = HashMap::new();
    for Entry { name, path, git_url, git_commit_id } in &choose(&datasets, wanted)?.tasks {
        shelf.add(name.rsplit('/').next().unwrap_or_default(), |to| {
            let Some(url) = git_url else { return copy_folder(&file.with_file_name("").join(path), to) };
            let fetch = || Checkout::fetch(url, git_commit_id.as_deref());
            let checkout = checkouts.entry((url, git_commit_id)).or_insert_with(fetch);
            let root = checkout.as_ref().map_err(Error::clone)?.path();
            copy_folder(&inside(root, &root.join(path))?, to)
        });
    }
    Ok(())
}

fn choose<'a>(datasets: &'a [Dataset], wanted: Option<&str>) -> Result<&'a Dataset> {
    let label = |dataset: &Dataset| format!("{}@{}", dataset.name, dataset.version);
    let fits =
        |dataset: &&Dataset| wanted.is_none_or(|wanted| wanted == dataset.name || wanted == label(dataset));
    let (problem, choices) = match datasets.iter().filter(fits).collect::<Vec<_>>() {
        fitting if fitting.len() == 1 => return Ok(fitting[0]),
        fitting if fitting.is_empty() => ("the registry has no such dataset", datasets.iter().collect()),
        fitting => ("the registry has several datasets", fitting),
    };
    let choices: Vec<_> = choices.into_iter().map(label).collect();
    Err(Error::new(problem).hint(format!("pass --dataset with one of: {}", choices.join(", "))))
}
