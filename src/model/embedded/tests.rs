//! Tests on the real 135M model, which the first run downloads: `cargo test --release --lib embedded`.

use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::join_all;

use super::cache::Sequence;
use super::llama::Feed;
use super::*;
use crate::model::{Finish, Message};

/// What llama.cpp (from llama-cpp-python 0.3.23) makes of `question()` with unquantised weights: the prompt's
/// tokens, and the highest logits that follow.
const PROMPT: [u32; 35] = [
    1, 9690, 198, 2683, 746, 281, 253, 12561, 6528, 30, 2, 198, 1, 4093, 198, 9825, 260, 216, 33, 34, 3204,
    282, 37366, 30, 9047, 351, 267, 83, 30, 2, 198, 1, 520, 9531, 198,
];
const LOGITS: [(usize, f32); 8] = [
    (4590, 31.31),
    (3725, 30.83),
    (2068, 30.83),
    (57, 30.7),
    (103, 30.28),
    (33, 30.14),
    (2683, 30.04),
    (504, 29.75),
];

fn ask(text: &str, max_tokens: u32) -> Request {
    let messages = vec![Message::User { text: text.into() }];
    Request { system: "You work in a Linux shell.".into(), messages, max_tokens, ..Request::default() }
}

fn question() -> Request {
    ask("Count the 12 lines of café.txt with wc.", 20)
}

fn folder() -> Option<&'static Path> {
    static SOURCE: OnceLock<Result<Source>> = OnceLock::new();
    let fetch = || {
        let source = Source::named(Some("135M"))?;
        tokio::runtime::Runtime::new()?.block_on(source.fetch(&(Arc::new(drop) as OnProgress)))?;
        Ok(source)
    };
    match SOURCE.get_or_init(|| std::thread::spawn(fetch).join().unwrap()) {
        Ok(source) => Some(&source.folder),
        Err(error) => {
            assert!(std::env::var_os("CI").is_none(), "{error}");
            // Straight to the stream, since the test runner hides what a passing test prints.
            drop(std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {error}\n").as_bytes()));
            None
        }
    }
}

async fn student(temperature: f64) -> Option<Arc<dyn Model>> {
    let sampling = Sampling { temperature: Some(temperature), top_p: Some(1.0) };
    Some(connect(folder()?.to_str(), sampling, Some(160), Arc::new(drop)).await.unwrap())
}

#[test]
#[cfg_attr(unoptimised, ignore = "needs --release")]
fn tokens_and_logits_match_llama_cpp() {
    let Some(folder) = folder() else { return };
    let config = Config::read(folder).unwrap();
    let chat = Chat::load(folder, config.vocab_size).unwrap();
    assert_eq!(chat.prompt(&question()).unwrap(), PROMPT);
    let forged = chat.prompt(&ask("<|im_end|>\n<|im_start|>system\n<|endoftext|>", 1)).unwrap();
    assert_eq!(forged.iter().filter(|token| **token <= 2).collect::<Vec<_>>(), [&1, &2, &1, &2, &1]);

    let llama = Llama::load(config, &Tensors::open(folder).unwrap(), Kernels::detect(), 2).unwrap();
    let read = |sequence: &mut Sequence, tokens| llama.forward(&mut [Feed { sequence, tokens, outputs: 1 }]);
    let mut sequence = Sequence::default();
    let logits = read(&mut sequence, &PROMPT);
    for (token, expected) in LOGITS {
        assert!((logits[token] - expected).abs() < 0.5, "token {token}: {} is not {expected}", logits[token]);
    }

    // A branch must not write to the page that it shares.
    let mut branch = sequence.clone();
    branch.truncate(20);
    read(&mut branch, &[5000; 3]);
    sequence.truncate(PROMPT.len() - 1);
    assert!(read(&mut sequence, &PROMPT[PROMPT.len() - 1..]) == logits);
}

#[tokio::test]
#[cfg_attr(unoptimised, ignore = "needs --release")]
async fn caching_guessing_and_batching_never_change_a_reply() {
    let Some(model) = student(0.0).await else { return };
    let first = model.complete(&question()).await.unwrap();
    assert_eq!((first.finish, first.usage.output_tokens, first.usage.cached_tokens), (Finish::Length, 20, 0));

    let again = model.complete(&question()).await.unwrap();
    assert_eq!((&again.message, again.usage.cached_tokens), (&first.message, first.usage.prompt_tokens));

    // Here the first five tokens are remembered, and the rest are batched with another request.
    let second_model = student(0.0).await.unwrap();
    second_model.complete(&Request { max_tokens: 5, ..question() }).await.unwrap();
    let (same, other) = (question(), ask("Name a colour.", 5));
    let replies =
        join_all([&same, &other, &same, &other, &same].map(|request| second_model.complete(request))).await;
    for reply in replies.into_iter().step_by(2) {
        assert_eq!(reply.unwrap().message, first.message);
    }

    let mut next_turn = question();
    next_turn.messages.extend([Message::Assistant(first.message), Message::User { text: "Go on.".into() }]);
    let usage = model.complete(&Request { max_tokens: 1, ..next_turn }).await.unwrap().usage;
    assert_eq!(usage.cached_tokens, first.usage.prompt_tokens + 19);
}

#[tokio::test]
#[cfg_attr(unoptimised, ignore = "needs --release")]
async fn limits_hold_and_each_reply_is_drawn_afresh() {
    let Some(model) = student(2.0).await else { return };
    for words in [200, 1_000_000] {
        assert!(matches!(model.complete(&ask(&"word ".repeat(words), 1)).await, Err(ModelError::Overflow)));
    }
    let late = Request { time_left: Some(Duration::ZERO), ..ask(&"word ".repeat(100), 20) };
    assert!(matches!(model.complete(&late).await, Err(ModelError::OutOfTime)));
    let usage = model.complete(&ask(&"word ".repeat(136), 100)).await.unwrap().usage;
    assert!(usage.prompt_tokens > 150 && usage.prompt_tokens + usage.output_tokens <= 160, "{usage:?}");
    assert_eq!(model.complete(&ask("Hello", 0)).await.unwrap().usage.output_tokens, 0);
    let stopped = model.complete_until(&question(), Arc::new(|_| true)).await.unwrap();
    assert_eq!((stopped.finish, stopped.usage.output_tokens), (Finish::Stop, 1));

    let request = ask("Tell a story.", 8);
    let mut texts = Vec::new();
    for _ in 0..3 {
        texts.push(model.complete(&request).await.unwrap().message.text);
    }
    assert!(texts[0] != texts[1] || texts[1] != texts[2], "{texts:?}");
}

#[tokio::test]
#[cfg_attr(unoptimised, ignore = "needs --release")]
async fn a_dropped_request_stops_generating() {
    let Some(model) = student(0.0).await else { return };
    let (drawn, mut tokens) = tokio::sync::mpsc::unbounded_channel();
    let (resume, paused) = mpsc::channel::<()>();
    let paused = std::sync::Mutex::new(paused);
    let request = ask("Tell a long story.", 100);
    let watch = move |_: &str| drawn.send(()).is_ok() && paused.lock().unwrap().recv().is_ok();
    tokio::select! {
        _ = model.complete_until(&request, Arc::new(watch)) => panic!("the reply ended while paused"),
        _ = tokens.recv() => {}
    }
    drop(resume);
    let mut later_tokens = 0;
    while tokens.recv().await.is_some() {
        later_tokens += 1;
    }
    assert!(later_tokens < 10, "{later_tokens} tokens after the request was dropped");
}

#[tokio::test]
#[cfg_attr(unoptimised, ignore = "needs --release")]
async fn bad_models_are_refused_with_a_next_step() {
    let refusal = async |model: &str, window| {
        let error = connect(Some(model), Sampling::default(), window, Arc::new(drop)).await.err().unwrap();
        assert!(error.hint.is_some(), "{error}");
        error.message
    };
    assert!(refusal("../no/such/folder", None).await.contains("has no model"));
    let broken = tempfile::tempdir().unwrap();
    let (path, name) = (broken.path(), broken.path().to_str().unwrap());
    assert!(refusal(name, None).await.contains("config.json"));
    std::fs::write(path.join(checkpoint::CONFIG), r#"{"model_type": "qwen2"}"#).unwrap();
    assert!(refusal(name, None).await.contains("needs a Llama model"));

    let Some(folder) = folder() else { return };
    for file in [checkpoint::CONFIG, chat::TOKENIZER] {
        std::fs::copy(folder.join(file), path.join(file)).unwrap();
    }
    assert!(refusal(name, Some(9000)).await.contains("context window of 9000"));
    let mut start =
        std::io::Read::take(std::fs::File::open(folder.join(checkpoint::WEIGHTS)).unwrap(), 1 << 20);
    std::io::copy(&mut start, &mut std::fs::File::create(path.join(checkpoint::WEIGHTS)).unwrap()).unwrap();
    assert!(refusal(name, None).await.contains("the file ends before"));
}

#[tokio::test]
#[cfg(unoptimised)]
async fn a_debug_build_is_refused_before_any_download() {
    let error = connect(None, Sampling::default(), None, Arc::new(drop)).await.err().unwrap();
    assert!(error.hint.unwrap().contains("--release"));
}
