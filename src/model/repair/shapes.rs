//! Finds the tool calls that a server's parser left in a reply's text, in each model family's own shape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::json::{self, Broken};
use super::{Candidate, arguments, find_tool, parse_arguments};
use crate::model::ToolSpec;

/// Each opener may cost a pass over the text, so this keeps the search linear.
const MAX_OPENERS: usize = 128;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static OPENER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<tag><(?:tool_call|tools|function_call)>)",
        r"|(?<function><function=)",
        r"|(?<python><\|python_(?:tag|start)\|>)",
        r"|(?<mistral>\[TOOL_CALLS\])",
        r"|(?:<\|start\|>assistant ?)?(?:<\|channel\|>[a-z]+ ?)?to=functions\.(?<harmony>[A-Za-z0-9_.-]+)",
        r"(?:[ a-z]|<\|channel\|>|<\|constrain\|>)*<\|message\|>",
        r#"|(?m:^)[ \t]*(?<fence>```[a-z_]*\s*)?(?<bare>(?:\[\s*)?\{\s*["'](?:name|type|function|arguments|parameters)["'])"#,
    ))
});
static NAME_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"["']name["']\s*:\s*["']([^"'\n]{1,64})["']"#));
static PARAMETER_END: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"</parameter>\s*(?:<parameter=|</function>|</tool_call>|\z)"));
static ARG_VALUE_END: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"</arg_value>\s*(?:<arg_key>|</tool_call>|\z)"));

pub struct Found {
    pub span: Range<usize>,
    pub calls: Vec<Candidate>,
}

/// The calls that one opener began, and the text after them.
type Read<'a> = Option<(Vec<Candidate>, &'a str)>;

pub fn find(text: &str, tools: &[ToolSpec]) -> Vec<Found> {
    let (mut found, mut from) = (Vec::new(), 0);
    for _ in 0..MAX_OPENERS {
        let Some(opener) = OPENER.captures_at(text, from) else { break };
        let whole = opener.get_match();
        let (before, after) = (&text[..whole.start()], &text[whole.end()..]);
        from = whole.end();
        if before.ends_with('`') && !before.ends_with("```") {
            // Quoted as code in prose.
            continue;
        }
        let (shape, read, closer) = if let Some(tag) = opener.name("tag") {
            let (shape, read) = tagged(after, tools);
            // `<tools>` is also ordinary XML, and holds calls only as JSON.
            let read = read.filter(|_| shape != "glm_call" || tag.as_str() == "<tool_call>");
            (shape, read, tag.as_str().replace('<', "</"))
        } else if opener.name("function").is_some() {
            ("xml_call", function(after, tools), "</tool_call>".into())
        } else if opener.name("python").is_some() {
            ("llama_call", json_calls(after), "<|python_end|>".into())
        } else if opener.name("mistral").is_some() {
            ("mistral_call", mistral(after), String::new())
        } else if let Some(name) = opener.name("harmony") {
            ("harmony_call", Some(named_json(name.as_str(), after)), "<|call|>".into())
        } else {
            let start = opener.name("bare").map_or(whole.start(), |bare| bare.start());
            let closer = if opener.name("fence").is_some() { "```" } else { "" };
            ("json_call", untagged(&text[start..], tools), closer.into())
        };
        if let Some((mut calls, mut rest)) = read {
            if ends_inside_string(rest)
                && let Some(last) = calls.last_mut()
            {
                last.arguments = Err(Broken::Unreadable("text follows the closing brace".into()));
                rest = "";
            }
            calls.iter_mut().for_each(|call| call.repairs.insert(0, shape));
            from = from.max(text.len() - skip(rest, &closer).len());
            found.push(Found { span: whole.start()..from, calls });
        }
    }
    found
}

/// An unescaped quote can close the JSON early, leaving the end of a command and the real `"}` behind.
fn ends_inside_string(rest: &str) -> bool {
    let leftover = rest.split(['\n', '<']).next().unwrap_or_default();
    leftover.matches('"').count() % 2 == 1 && leftover.trim_end().ends_with('}')
}

fn skip<'a>(text: &'a str, marker: &str) -> &'a str {
    text.trim_start().strip_prefix(marker).unwrap_or(text)
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c)).unwrap_or(text.len()))
}

/// Nothing after a broken call is read: it may be a file's content that only looks like another call.
fn broken<'a>(name: &str, why: Broken) -> (Vec<Candidate>, &'a str) {
    (vec![Candidate::new(name, Err(why))], "")
}

fn tagged<'a>(text: &'a str, tools: &[ToolSpec]) -> (&'static str, Read<'a>) {
    let body = text.trim_start();
    if let Some(rest) = body.strip_prefix("<function=") {
        ("xml_call", function(rest, tools))
    } else if body.starts_with(['{', '[']) {
        ("tagged_call", json_calls(body))
    } else {
        ("glm_call", glm(body, tools))
    }
}

/// Call objects, alone, in an array, or one after another.
fn json_calls(mut text: &str) -> Read<'_> {
    let mut calls = Vec::new();
    loop {
        let next = text.trim_start_matches(|c: char| c.is_whitespace() || c == ';' || c == ',');
        if !(next.starts_with('{') || calls.is_empty() && next.starts_with('[')) {
            break;
        }
        let parsed = match json::read(next) {
            Ok(parsed) => parsed,
            Err(why) => {
                let name = NAME_FIELD.captures(next).map_or("", |name| name.extract::<1>().1[0]);
                calls.extend(broken(name, why).0);
                return Some((calls, ""));
            }
        };
        let objects = parsed.value.as_array().map_or(std::slice::from_ref(&parsed.value), Vec::as_slice);
        let Some(more) = objects.iter().map(call_object).collect::<Option<Vec<_>>>() else { break };
        for mut call in more {
            call.repairs.extend(&parsed.repairs);
            calls.push(call);
        }
        text = parsed.rest;
    }
    (!calls.is_empty()).then_some((calls, text))
}

fn call_object(object: &Value) -> Option<Candidate> {
    let object = if object["function"].is_object() { &object["function"] } else { object };
    let name = object["name"].as_str()?;
    let given = ["arguments", "parameters", "input", "args"].into_iter().find_map(|field| object.get(field));
    match given {
        // A tool's definition, repeated from the prompt.
        _ if object["parameters"]["properties"].is_object() && object["description"].is_string() => None,
        Some(Value::Object(arguments)) => Some(Candidate::new(name, Ok(arguments.clone()))),
        Some(Value::String(text)) => parse_arguments(name, text).into_iter().next(),
        Some(Value::Null) => Some(Candidate::new(name, Ok(Map::new()))),
        Some(_) => Some(Candidate::new(name, Err(Broken::Unreadable("expected a JSON object".into())))),
        None => {
            let mut arguments = object.as_object()?.clone();
            arguments.shift_remove("name");
            let mut call = Candidate::new(name, Ok(arguments));
            call.repairs.push("flat_arguments");
            Some(call)
        }
    }
}

/// With no marker, JSON is a call only if it names an offered tool and has a field for its arguments.
fn untagged<'a>(text: &'a str, tools: &[ToolSpec]) -> Read<'a> {
    let has_arguments = text.contains("arguments") || text.contains("parameters");
    json_calls(text).filter(|(calls, _)| {
        let is_call = |call: &Candidate| {
            find_tool(tools, &call.name).is_some() && !call.repairs.contains(&"flat_arguments")
        };
        has_arguments && calls.iter().all(is_call)
    })
}

fn named_json<'a>(name: &str, text: &'a str) -> (Vec<Candidate>, &'a str) {
    match json::read(text) {
        Ok(parsed) => {
            let rest = parsed.rest;
            (vec![Candidate::from_json(name, parsed)], rest)
        }
        Err(_) if text.trim().is_empty() => broken(name, Broken::CutOff),
        Err(why) => broken(name, why),
    }
}

fn mistral(text: &str) -> Read<'_> {
    let (name, rest) = split_name(text.trim_start());
    if name.is_empty() {
        return json_calls(text);
    }
    let rest = rest.strip_prefix("[CALL_ID]").map_or(rest, |id| split_name(id).1);
    let rest = skip(rest, "[ARGS]");
    (rest.trim().is_empty() || rest.trim_start().starts_with('{')).then(|| named_json(name, rest))
}

/// What follows `<function=`: Qwen's parameters, or Llama's JSON.
fn function<'a>(text: &'a str, tools: &[ToolSpec]) -> Read<'a> {
    let (name, rest) = split_name(text);
    let Some(mut rest) = rest.strip_prefix('>') else {
        return rest.is_empty().then(|| broken(name, Broken::CutOff));
    };
    if rest.trim_start().starts_with('{') {
        let (calls, rest) = named_json(name, rest);
        return Some((calls, skip(rest, "</function>")));
    }
    let mut pairs = Vec::new();
    while let Some(parameter) = rest.trim_start().strip_prefix("<parameter=") {
        let read =
            parameter.split_once('>').and_then(|(key, text)| Some((key, text, PARAMETER_END.find(text)?)));
        let Some((key, text, end)) = read else {
            return Some(broken(name, unclosed(parameter, "parameter")));
        };
        // The template puts one newline on each side of a value. Any more belong to it.
        let value = text[..end.start()].trim_prefix('\n');
        pairs.push((key, value.trim_suffix('\n')));
        rest = &text[end.start() + "</parameter>".len()..];
    }
    let end = rest.trim_start();
    if end.starts_with("</function>") || end.starts_with("</tool_call>") {
        return Some((vec![from_pairs(name, &pairs, tools)], skip(rest, "</function>")));
    }
    (!pairs.is_empty() || end.is_empty() || end.starts_with('<'))
        .then(|| broken(name, unclosed(end, "function")))
}

fn glm<'a>(text: &'a str, tools: &[ToolSpec]) -> Read<'a> {
    let (name, mut rest) = split_name(text);
    if !name.is_empty() && rest.trim_start().starts_with('{') {
        return Some(named_json(name, rest));
    }
    let mut pairs = Vec::new();
    while let Some(argument) = rest.trim_start().strip_prefix("<arg_key>") {
        let read = argument.split_once("</arg_key>").and_then(|(key, text)| {
            let text = text.trim_start().strip_prefix("<arg_value>")?;
            Some((key, text, ARG_VALUE_END.find(text)?))
        });
        let Some((key, text, end)) = read else { return Some(broken(name, unclosed(argument, "arg_value"))) };
        pairs.push((key, &text[..end.start()]));
        rest = &text[end.start() + "</arg_value>".len()..];
    }
    let end = rest.trim_start();
    if end.starts_with("</tool_call>") && !name.is_empty() {
        return Some((vec![from_pairs(name, &pairs, tools)], rest));
    }
    // Prose that only mentions the tag goes on with other words.
    (!pairs.is_empty() || end.is_empty() || end.starts_with('<'))
        .then(|| broken(name, unclosed(end, "tool_call")))
}

fn unclosed(rest: &str, tag: &str) -> Broken {
    if rest.contains("</tool_call>") {
        Broken::Unreadable(format!("</{tag}> is missing"))
    } else {
        Broken::CutOff
    }
}

fn from_pairs(name: &str, pairs: &[(&str, &str)], tools: &[ToolSpec]) -> Candidate {
    let schema = find_tool(tools, name).map_or(&Value::Null, |tool| &tool.parameters);
    let typed = pairs.iter().map(|(key, text)| {
        let key = key.trim();
        (key.to_owned(), arguments::from_text(text, &schema["properties"][key]))
    });
    Candidate::new(name, Ok(typed.collect()))
}
