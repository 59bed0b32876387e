//! Finding a model's folder, and filling it from the hub on first use.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{CONTENT_RANGE, ETAG, IF_RANGE, RANGE};
use tokio::time::{sleep, timeout};

use super::chat::TOKENIZER;
use super::checkpoint::{CONFIG, Config, WEIGHTS};
use crate::error::{Context, Error, Result};
use crate::model::{OnProgress, Progress, http_client};

const SIZES: [&str; 3] = ["135M", "360M", "1.7B"];
const DEFAULT_SIZE: &str = "360M";
const NAMES: &str = "name 135M, 360M, 1.7B, a hub model (owner/name) or a folder";
const STALL: Duration = Duration::from_secs(120);
/// Attempts in a row that may add nothing to a file.
const FRUITLESS_ATTEMPTS: u32 = 3;
const MAX_ATTEMPTS: u32 = 50;
const PAUSE: Duration = Duration::from_millis(300);
const LOCK_POLLS: u32 = 12_000;

pub struct Source {
    pub name: String,
    pub folder: PathBuf,
    /// Where the files come from, unless the folder is the user's own.
    url: Option<String>,
}

enum Failure {
    Passing(Error),
    Lasting(Error),
}

impl Source {
    pub fn named(model: Option<&str>) -> Result<Self> {
        let model = model.unwrap_or(DEFAULT_SIZE).trim();
        let name = match SIZES.iter().find(|size| size.eq_ignore_ascii_case(model)) {
            Some(size) => format!("HuggingFaceTB/SmolLM2-{size}-Instruct"),
            None if Path::new(model).is_dir() => {
                return Ok(Self { name: model.into(), folder: model.into(), url: None });
            }
            None if is_hub_name(model) => model.to_owned(),
            None => {
                return Err(Error::new(format!("the embedded student has no model `{model}`")).hint(NAMES));
            }
        };
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let cache = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let cache = cache.ok_or_else(|| {
            Error::new("there is no folder to keep the model in").hint("set XDG_CACHE_HOME")
        })?;
        let hub = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let url = format!("{}/{name}/resolve/main", hub.to_string_lossy().trim_end_matches('/'));
        Ok(Self { folder: cache.join("evolve/models").join(&name), name, url: Some(url) })
    }

    /// What to do about files that do not load.
    pub fn advice(&self) -> String {
        match self.url {
            Some(_) => format!("delete {} to download the model again", self.folder.display()),
            None => format!("the folder must hold a SmolLM2 model's {CONFIG}, {TOKENIZER} and {WEIGHTS}"),
        }
    }

    /// Downloads what is missing. A file gets its real name only once it is whole.
    pub async fn fetch(&self, on_progress: &OnProgress) -> Result<()> {
        let missing =
            || [CONFIG, TOKENIZER, WEIGHTS].into_iter().filter(|file| !self.folder.join(file).exists());
        let Some(url) = self.url.as_ref().filter(|_| missing().next().is_some()) else { return Ok(()) };
        let _lock =
            self.lock(on_progress).await.context(format_args!("cannot use {}", self.folder.display()))?;
        for file in missing() {
            if file != CONFIG {
                // A model that cannot run is refused before its weights are paid for.
                Config::read(&self.folder)?;
            }
            let report = |done, total| on_progress(Progress::Download { file: file.into(), done, total });
            download(&format!("{url}/{file}"), &self.folder.join(file), &report)
                .await
                .context(format_args!("cannot download {file} of {}", self.name))
                .hint("check the network and the free disk space, then run again: the download resumes")?;
        }
        Ok(())
    }

    async fn lock(&self, on_progress: &OnProgress) -> Result<File> {
        std::fs::create_dir_all(&self.folder)?;
        let lock = File::create(self.folder.join(".lock"))?;
        let reason = format!("another process is downloading {}", self.name);
        for poll in 0..LOCK_POLLS {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if poll == 0 => {
                    on_progress(Progress::Waiting { reason: reason.clone() })
                }
                Err(TryLockError::WouldBlock) => sleep(PAUSE).await,
            }
        }
        Err(Error::new(reason).hint("run again when it has finished"))
    }
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

async fn download(url: &str, path: &Path, report: &(impl Fn(u64, u64) + Sync)) -> Result<()> {
    let client = http_client()?;
    let (partial, version) = (path.with_added_extension("part"), path.with_added_extension("etag"));
    let mut file = File::options().create(true).append(true).open(&partial)?;
    let (mut length, mut fruitless, mut attempts) = (file.metadata()?.len(), 0, 0);
    while let Err(failure) = resume(client.get(url), &mut file, &version, report).await {
        let before = std::mem::replace(&mut length, file.metadata()?.len());
        fruitless = if length > before { 0 } else { fruitless + 1 };
        attempts += 1;
        match failure {
            Failure::Passing(_) if fruitless < FRUITLESS_ATTEMPTS && attempts < MAX_ATTEMPTS => {
                sleep(PAUSE * fruitless.pow(2)).await
            }
            Failure::Passing(error) | Failure::Lasting(error) => return Err(error),
        }
    }
    file.sync_data()?;
    std::fs::rename(partial, path)?;
    Ok(std::fs::remove_file(version)?)
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Passing(error.into())
    }
}

/// Appends the rest of the file, or starts again if the hub's copy is no longer the one in `version`.
async fn resume(
    mut request: reqwest::RequestBuilder,
    file: &mut File,
    version: &Path,
    report: &(impl Fn(u64, u64) + Sync),
) -> Result<(), Failure> {
    let mut done = file.metadata()?.len();
    if done > 0 {
        request = request.header(RANGE, format!("bytes={done}-"));
        if let Some(etag) = std::fs::read(version).ok().filter(|etag| !etag.is_empty()) {
            request = request.header(IF_RANGE, etag);
        }
    }
    let response = timeout(STALL, request.send()).await??;
    let header = |name| response.headers().get(name).map_or(&[][..], |value| value.as_bytes());
    if !header(CONTENT_RANGE).starts_with(format!("bytes {done}-").as_bytes()) {
        match response.status() {
            StatusCode::OK | StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
                file.set_len(0)?
            }
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
                return Err(Failure::Lasting(Error::new(format!("the hub answered {status}")).hint(NAMES)));
            }
            _ => {}
        }
        if response.status() != StatusCode::OK {
            return Err(Failure::Passing(Error::new(format!("the hub answered {}", response.status()))));
        }
        done = 0;
    }
    std::fs::write(version, header(ETAG))?;
    let total = done + response.content_length().unwrap_or(0);
    let mut response = response;
    while let Some(bytes) = timeout(STALL, response.chunk()).await?? {
        file.write_all(&bytes)?;
        done += bytes.len() as u64;
        report(done, total.max(done));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use axum::body::Body;
    use axum::http::{HeaderMap, Response};
    use futures_util::{StreamExt, stream};

    use super::*;

    const CONTENT: &[u8] = b"0123456789";

    /// A hub that breaks every answer after four bytes. Returns its address and where each answer started.
    async fn unreliable_hub() -> (String, Arc<Mutex<Vec<usize>>>) {
        let starts = Arc::<Mutex<Vec<usize>>>::default();
        let log = starts.clone();
        let answer = async move |headers: HeaderMap| {
            let is_current = headers.get(IF_RANGE).is_none_or(|etag| etag == "new");
            let range = headers.get(RANGE).filter(|_| is_current).map(|range| range.to_str().unwrap());
            let start =
                range.map_or(0, |range| range.trim_matches(|c: char| !c.is_numeric()).parse().unwrap());
            log.lock().unwrap().push(start);
            let response = Response::builder().header(ETAG, "new");
            let response = match start {
                0 => response,
                10.. => return response.status(416).body(Body::empty()).unwrap(),
                _ => response.status(206).header(CONTENT_RANGE, format!("bytes {start}-9/10")),
            };
            let part = stream::iter([Ok(&CONTENT[start..CONTENT.len().min(start + 4)])]);
            let broken = stream::once(sleep(Duration::from_millis(20))).map(|()| Err("broken"));
            response.header("content-length", 10 - start).body(Body::from_stream(part.chain(broken))).unwrap()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/file", axum::routing::get(answer));
        tokio::spawn(axum::serve(listener, routes).into_future());
        (url, starts)
    }

    #[tokio::test]
    async fn a_download_resumes_only_the_same_version() {
        for (left_behind, etag, expected_starts) in [
            ("", "", vec![0, 4, 8]),
            ("012", "new", vec![3, 7]),
            ("abcdefghi", "old", vec![0, 4, 8]),
            ("abcdefghijk", "new", vec![11, 0, 4, 8]),
        ] {
            let ((url, starts), folder) = (unreliable_hub().await, tempfile::tempdir().unwrap());
            let path = folder.path().join("file");
            std::fs::write(path.with_extension("part"), left_behind).unwrap();
            std::fs::write(path.with_extension("etag"), etag).unwrap();
            let report = |done, total| assert!(done <= total && total == 10 && !path.exists());
            download(&format!("{url}/file"), &path, &report).await.unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), CONTENT);
            assert_eq!(*starts.lock().unwrap(), expected_starts);
            assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
        }
    }

    #[tokio::test]
    async fn an_unknown_model_names_the_choices() {
        let ((url, _), folder) = (unreliable_hub().await, tempfile::tempdir().unwrap());
        let source = Source { name: "a/b".into(), folder: folder.path().into(), url: Some(url) };
        let error = source.fetch(&(Arc::new(drop) as OnProgress)).await.unwrap_err();
        assert_eq!(error.message, "cannot download config.json of a/b: the hub answered 404 Not Found");
        assert_eq!(error.hint.as_deref(), Some(NAMES));
    }
}
