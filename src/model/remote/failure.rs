//! What a failed request means, read from the many ways in which servers say it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::Error;
use crate::model::ModelError;

const MAX_QUOTED_CHARS: usize = 400;

/// llama.cpp's "Context size has been exceeded" is not here: other requests filled a cache that they share.
const OVERFLOW: [&str; 11] = [
    "exceed_context_size_error",
    "exceeds the available context size",
    "maximum context length",
    "context_length_exceeded",
    "longer than the context length",
    "greater than the context length",
    "longer than the maximum model length",
    "prompt too long",
    "prompt is too long",
    "request_too_large",
    // Ollama has cut the user's turn to make the rest fit.
    "no user query found in messages",
];
const OUT_OF_CREDIT: [&str; 3] =
    ["enforced_spend_limit_reached", "insufficient_quota", "credit balance is too low"];
const BUSY: [&str; 4] = ["overloaded_error", "rate_limit_error", "server busy", "loading model"];
/// The server cannot render this history, and never will.
const BAD_HISTORY: [&str; 2] = ["failed to parse tool call arguments", "jinja exception"];
const GARBLED_CALL: [&str; 2] = ["failed to parse input at pos", "error parsing tool call"];
const NO_TOOLS: [&str; 3] = ["--enable-auto-tool-choice", "--jinja", "does not support tools"];

#[derive(Debug)]
pub enum Failure {
    /// Nothing answers.
    Away(String),
    /// The server asks for the request to be sent later.
    Busy {
        reason: String,
        retry_after: Option<Duration>,
    },
    /// This attempt went wrong, and the next may not.
    Flaky(String),
    /// The server could not parse the call that its own model wrote.
    GarbledCall,
    /// The server will never take this request as it is.
    Refused(String),
    /// The prompt fits, but only with an output limit of this many tokens.
    RoomFor(u32),
    Final(ModelError),
}

impl Failure {
    pub fn fatal(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Final(ModelError::Fatal(Error::new(message).hint(hint)))
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self::Final(error)
    }
}

impl From<Failure> for ModelError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Final(error) => error,
            other => Self::Unavailable(Error::new(other.to_string()).hint("check the model server's log")),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Away(reason) | Self::Busy { reason, .. } | Self::Flaky(reason) | Self::Refused(reason) => {
                f.write_str(reason)
            }
            Self::GarbledCall => f.write_str("the model server could not parse its model's output"),
            Self::RoomFor(_) => ModelError::Overflow.fmt(f),
            Self::Final(error) => error.fmt(f),
        }
    }
}

pub fn transport(error: reqwest::Error) -> String {
    let outermost: &dyn std::error::Error = &error.without_url();
    std::iter::successors(Some(outermost), |error| error.source()).last().unwrap_or(outermost).to_string()
}

/// The failure that an event inside a successful response reports, if it reports one.
pub fn in_event(event: &Value, redacted: impl FnOnce() -> String) -> Option<Failure> {
    if event["error"].is_null() && event["object"] != "error" {
        return None;
    }
    let code = event["error"]["code"].as_u64().or(event["code"].as_u64());
    let status = code.filter(|code| (400..600).contains(code)).unwrap_or(500);
    Some(classify(status as u16, &HeaderMap::new(), &redacted()))
}

pub fn classify(status: u16, headers: &HeaderMap, body: &str) -> Failure {
    let lower = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let reason = format!("the model server answered {status}: {}", message_in(body));
    let retry_after = retry_after(headers);
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    match status {
        // The body is left out: some servers quote a part of the key.
        401 => Failure::fatal(
            "the model server answered 401: it does not accept the API key, or was sent none",
            "set api_key_env to the name of a variable that holds a valid key",
        ),
        // Before the other phrases, as this body quotes the model.
        _ if says(&GARBLED_CALL) => Failure::GarbledCall,
        _ if says(&OUT_OF_CREDIT) || status == 402 => {
            Failure::fatal(reason, "raise the account's spending limit")
        }
        _ if status != 429 && says(&OVERFLOW) || status == 413 => {
            room_left(body).map_or(Failure::Final(ModelError::Overflow), Failure::RoomFor)
        }
        _ if says(&NO_TOOLS) => {
            Failure::fatal(reason, "start the server with tool calling on, or set tool_format = \"text\"")
        }
        300..=399 => Failure::fatal(reason, "set base_url to the address that it redirects to"),
        403 => Failure::fatal(reason, "check that the key in api_key_env may use this model"),
        404 | 405 => Failure::fatal(reason, "check model, and base_url, which usually ends in /v1"),
        _ if should_retry == Some(false) || says(&BAD_HISTORY) => Failure::Refused(reason),
        429 | 529 => Failure::Busy { reason, retry_after },
        500.. if says(&BUSY) || retry_after.is_some() => Failure::Busy { reason, retry_after },
        408 | 409 | 500.. => Failure::Flaky(reason),
        _ if should_retry == Some(true) => Failure::Flaky(reason),
        _ => Failure::Refused(reason),
    }
}

/// Bodies nest the message under `error`, make `error` a string, are flat, or are not JSON.
fn message_in(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or(body);
    let words = message.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join(" ") {
        line if line.is_empty() => "no message".into(),
        line => line.chars().take(MAX_QUOTED_CHARS).collect(),
    }
}

/// Older vLLM also refuses a prompt that fits when the output limit on top of it does not.
fn room_left(body: &str) -> Option<u32> {
    static SIZES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"maximum context length is (\d+) tokens.*?(\d+) (?:in the messages|input tokens)")
            .expect("a valid pattern")
    });
    let (_, [window, prompt]) = SIZES.captures(body)?.extract();
    window.parse::<u32>().ok()?.checked_sub(prompt.parse().ok()?).filter(|room| *room > 0)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str| header(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header("retry-after")?).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}
