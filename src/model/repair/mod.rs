//! Turns what a model meant as tool calls into calls that can run, or into a fault that it can read.
//! Each repair is named in the reply, so a trace can count them.

mod arguments;
pub(crate) mod json;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{Finish, Reply, Request, ToolCall, ToolSpec};
use json::{Broken, Parsed};

const THINKING_TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("<|channel|>analysis<|message|>", "<|end|>")];

/// A call as a server sent it.
#[derive(Debug, Default)]
pub(super) struct RawCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl RawCall {
    /// Stands for a call that the server could not parse and did not pass on.
    pub fn unreadable() -> Self {
        Self { arguments: "not JSON".into(), ..Self::default() }
    }
}

/// A call as far as it could be read.
struct Candidate {
    id: String,
    name: String,
    arguments: Result<Map<String, Value>, Broken>,
    repairs: Vec<&'static str>,
}

impl Candidate {
    fn new(name: &str, arguments: Result<Map<String, Value>, Broken>) -> Self {
        Self { id: String::new(), name: name.into(), arguments, repairs: Vec::new() }
    }

    fn from_json(name: &str, parsed: Parsed) -> Self {
        let arguments = match parsed.value {
            Value::Object(arguments) => Ok(arguments),
            _ => Err(Broken::Unreadable("expected a JSON object".into())),
        };
        Self { repairs: parsed.repairs, ..Self::new(name, arguments) }
    }
}

/// Nine letters and digits, the only kind of id that Mistral's templates accept.
pub fn call_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}

/// Moves thinking out of the reply's text, then, if the reply has no calls, recovers any from its text or
/// from the end of its reasoning. With no tools on offer the reply is left as it is.
pub fn recover_calls(reply: &mut Reply, tools: &[ToolSpec]) {
    if tools.is_empty() {
        return;
    }
    separate_thinking(reply);
    let message = &mut reply.message;
    if !message.calls.is_empty() {
        return;
    }
    let is_in_reasoning = message.text.trim().is_empty();
    if is_in_reasoning && reply.finish == Finish::Length {
        // The model was still thinking, and had decided nothing.
        return;
    }
    let source = if is_in_reasoning { &mut message.reasoning } else { &mut message.text };
    let mut found = shapes::find(source, tools);
    if is_in_reasoning {
        // A call that more thought follows was only being considered.
        let mut end = source.len();
        let closing = found.iter().rev().take_while(|found| {
            let is_last = source[found.span.end..end].trim().is_empty();
            end = found.span.start;
            is_last
        });
        found.drain(..found.len() - closing.count());
    }
    if found.is_empty() {
        return;
    }
    for found in found.iter().rev() {
        source.replace_range(found.span.clone(), "");
    }
    *source = source.trim().into();
    for mut call in found.into_iter().flat_map(|found| found.calls) {
        call.repairs.extend(is_in_reasoning.then_some("call_in_reasoning"));
        add_call(reply, call, tools);
    }
}

/// Gives the reply the calls that the server parsed, or else those that it missed.
pub(super) fn settle(reply: &mut Reply, raw_calls: Vec<RawCall>, request: &Request) {
    let mut used_ids: HashSet<String> = request.calls().map(|call| call.id.clone()).collect();
    let mut calls = Vec::new();
    for raw in raw_calls {
        let first = calls.len();
        calls.extend(parse_arguments(&raw.name, &raw.arguments));
        if used_ids.insert(raw.id.clone()) {
            calls[first].id = raw.id;
        }
    }
    // Some servers close the JSON of a call that the limit cut short, so looking whole proves nothing.
    if let Some(last) = calls.last_mut().filter(|_| reply.finish == Finish::Length) {
        last.arguments = Err(Broken::CutOff);
    }
    for call in calls {
        add_call(reply, call, &request.tools);
    }
    recover_calls(reply, &request.tools);
}

/// The arguments of a call that a client already holds in its history. Sent on as they are, unreadable ones
/// would fail every later request.
pub(super) fn past_arguments(text: &str) -> Map<String, Value> {
    parse_arguments("", text).swap_remove(0).arguments.unwrap_or_default()
}

/// One call, or several when objects were run together. Never none.
fn parse_arguments(name: &str, text: &str) -> Vec<Candidate> {
    if matches!(text.trim(), "" | "null") {
        return vec![Candidate::new(name, Ok(Map::new()))];
    }
    if let Ok(inner) = serde_json::from_str::<String>(text) {
        let mut calls = parse_arguments(name, &inner);
        calls[0].repairs.push("json_in_string");
        return calls;
    }
    let (mut calls, mut rest) = (Vec::<Candidate>::new(), text);
    // A surplus closing brace is harmless, but any other leftover means that the object was misread.
    while calls.is_empty() || !rest.trim_matches(|c: char| c == '}' || c.is_whitespace()).is_empty() {
        match json::read(rest) {
            Ok(parsed) => {
                rest = parsed.rest.trim_prefix(',');
                calls.push(Candidate::from_json(name, parsed));
            }
            Err(why) => return vec![Candidate::new(name, Err(why))],
        }
    }
    let were_joined = calls.len() > 1;
    calls.dedup_by(|next, previous| next.arguments == previous.arguments);
    if calls.len() > 1 {
        calls.retain(|call| !call.arguments.as_ref().is_ok_and(Map::is_empty));
    }
    calls[0].repairs.extend(were_joined.then_some("joined_objects"));
    calls[0].repairs.extend((!rest.trim().is_empty()).then_some("surplus_brace"));
    calls
}

fn separate_thinking(reply: &mut Reply) {
    let message = &mut reply.message;
    let text = message.text.trim_start();
    let split = THINKING_TAGS.into_iter().find_map(|(open, close)| match text.strip_prefix(open) {
        Some(rest) => Some(rest.split_once(close).unwrap_or((rest, ""))),
        // A template that opens the thinking itself leaves only its end in the reply.
        None => text.split_once("\n</think>\n").filter(|(before, _)| {
            close == "</think>" && !["<think>", "<tool_call>", "```"].iter().any(|tag| before.contains(tag))
        }),
    });
    if let Some((thinking, answer)) = split {
        let answer = answer.trim_start();
        let answer = answer.trim_prefix("<|start|>assistant<|channel|>final<|message|>");
        message.reasoning += thinking.trim();
        message.text = answer.into();
    }
}

fn bare_name(name: &str) -> &str {
    let name = name.split("<|").next().unwrap_or(name).trim();
    name.trim_prefix("functions.")
}

fn find_tool<'a>(tools: &'a [ToolSpec], name: &str) -> Option<&'a ToolSpec> {
    let exact = tools.iter().find(|tool| tool.name == name);
    exact.or_else(|| tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(bare_name(name))))
}

/// Whatever was wrong, the call that enters the history is one that every server can read back.
fn add_call(reply: &mut Reply, call: Candidate, tools: &[ToolSpec]) {
    let Candidate { id, name: given_name, arguments, mut repairs } = call;
    let tool = find_tool(tools, &given_name);
    let name = tool.map(|tool| tool.name.clone()).unwrap_or_else(|| {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String = bare_name(&given_name).chars().take(64).map(safe).collect();
        if name.is_empty() { "unknown".into() } else { name }
    });
    repairs.extend((name != given_name && !given_name.is_empty()).then_some("tool_name"));
    let (arguments, fault) = match arguments {
        Ok(mut arguments) => {
            if let Some(tool) = tool {
                arguments::fit_all(&mut arguments, &tool.parameters, &mut repairs);
            }
            (arguments, None)
        }
        Err(why) => {
            let (repair, fault) = explain(why, reply.finish);
            repairs.push(repair);
            (Map::new(), Some(fault))
        }
    };
    let mut seen = HashSet::new();
    reply.repairs.extend(repairs.into_iter().filter(|repair| seen.insert(*repair)).map(String::from));
    let id = if id.is_empty() { call_id() } else { id };
    reply.message.calls.push(ToolCall { id, name, arguments, fault });
}

fn explain(why: Broken, finish: Finish) -> (&'static str, String) {
    match why {
        Broken::CutOff if finish == Finish::Length => (
            "cut_off_call",
            "This call was cut off by the output limit and did not run. Do the work in smaller pieces.".into(),
        ),
        Broken::CutOff => (
            "cut_off_call",
            "This call did not run: its arguments end too early. Send it again with every quote, brace and tag closed."
                .into(),
        ),
        Broken::Unreadable(detail) => (
            "unreadable_call",
            format!(
                "This call did not run: its arguments cannot be read ({detail}). Send it again, \
                 and in JSON write \\\" for a quote inside a string."
            ),
        ),
    }
}
