//! Reads the almost-JSON that models write. Only slips with one possible meaning are mended, and nothing
//! is ever completed: `rm -r build/cach` must not run because `e"}` was lost.

use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub enum Broken {
    CutOff,
    Unreadable(String),
}

pub struct Parsed<'a> {
    pub value: Value,
    pub rest: &'a str,
    pub repairs: Vec<&'static str>,
}

/// Reads the object or array at the start of `text`.
pub fn read(text: &str) -> Result<Parsed<'_>, Broken> {
    let mut rest = text.trim_start();
    if !rest.starts_with(['{', '[']) {
        return Err(Broken::Unreadable("expected a JSON object".into()));
    }
    let (mut json, mut repairs, mut depth) = (String::new(), Vec::new(), 0usize);
    loop {
        let next = rest.chars().next().ok_or(Broken::CutOff)?;
        let mut length = next.len_utf8();
        match next {
            '"' | '\'' => length = copy_string(rest, next, &mut json, &mut repairs)?,
            ',' if rest[1..].trim_start().starts_with(['}', ']']) => repairs.push("trailing_comma"),
            'a'..='z' | 'A'..='Z' | '_' => {
                length = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').ok_or(Broken::CutOff)?;
                copy_word(&rest[..length], &rest[length..], &mut json, &mut repairs);
            }
            '<' | '`' => return Err(Broken::Unreadable("a closing brace or bracket is missing".into())),
            _ => json.push(next),
        }
        rest = &rest[length..];
        match next {
            '{' | '[' => depth += 1,
            '}' | ']' if depth == 1 => break,
            '}' | ']' => depth -= 1,
            _ => {}
        }
    }
    let value = serde_json::from_str(&json).map_err(|error| Broken::Unreadable(error.to_string()))?;
    Ok(Parsed { value, rest, repairs })
}

fn copy_word(word: &str, after: &str, json: &mut String, repairs: &mut Vec<&'static str>) {
    if after.trim_start().starts_with(':') {
        repairs.push("bare_key");
        *json += &format!("\"{word}\"");
    } else if let "True" | "False" | "None" = word {
        repairs.push("python_literal");
        *json += &word.replace("None", "null").to_lowercase();
    } else {
        *json += word;
    }
}

/// Copies the string that starts `text` as valid JSON, and returns how long it was.
fn copy_string(
    text: &str,
    quote: char,
    json: &mut String,
    repairs: &mut Vec<&'static str>,
) -> Result<usize, Broken> {
    let is_escape = |after: &str| match after.as_bytes() {
        [b'u', digits @ ..] => digits.get(..4).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
        _ => after.starts_with(['"', '\\', '/', 'b', 'f', 'n', 'r', 't', quote]),
    };
    let (mut has_stray_backslash, mut chars) = (false, text.char_indices().skip(1));
    let end = loop {
        match chars.next().ok_or(Broken::CutOff)? {
            (at, '\\') => {
                has_stray_backslash |= !is_escape(&text[at + 1..]);
                chars.next();
            }
            (at, c) if c == quote => break at,
            _ => {}
        }
    };
    repairs.extend(has_stray_backslash.then_some("stray_backslash"));
    repairs.extend((quote == '\'').then_some("single_quotes"));

    json.push('"');
    let mut chars = text[1..end].chars();
    while let Some(c) = chars.next() {
        let after = chars.as_str();
        match c {
            // Beside a `\d`, a `\b` is a regular expression's word boundary and not a backspace.
            '\\' if !is_escape(after) || has_stray_backslash && after.starts_with(['b', 'f']) => {
                *json += "\\\\"
            }
            '\\' if after.starts_with('\'') => json.extend(chars.next()),
            '\\' => json.extend(std::iter::once(c).chain(chars.next())),
            '"' => *json += "\\\"",
            '\0'..='\x1f' => {
                repairs.push("raw_control_character");
                *json += &format!("\\u{:04x}", c as u32);
            }
            _ => json.push(c),
        }
    }
    json.push('"');
    Ok(end + 1)
}
