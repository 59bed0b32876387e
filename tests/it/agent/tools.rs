//! The seven tools, in a real sandbox.

use serde_json::{Value, json};

use super::{Run, Trial};
use crate::support::student::Say;

/// Makes each call and compares its result.
async fn check(setup: &str, cases: &[(&str, Value, &str)]) -> Run {
    let replies = cases.iter().map(|(name, arguments, _)| Say::call(*name, arguments.clone()));
    let run = Trial { setup: setup.into(), ..Trial::new(replies) }.native().await;
    assert_eq!(run.outputs(), cases.iter().map(|(_, _, output)| *output).collect::<Vec<_>>());
    run
}

#[tokio::test]
async fn bash_reports_output_exit_codes_and_timeouts() {
    let cases = [
        ("bash", json!({"command": "true"}), "(no output)"),
        ("bash", json!({"command": "echo a; echo b >&2; exit 3"}), "a\nb\n\nCommand exited with code 3"),
        ("bash", json!({"command": "sleep 100", "timeout": 0.3}), "Command timed out after 0.3 seconds"),
        ("bash", json!({"command": "a\0b"}), "An argument contains a NUL character."),
    ];
    check("", &cases).await;
}

#[tokio::test]
async fn files_are_written_edited_and_read_whatever_their_names() {
    let path = "-n $(touch x)/it's.txt";
    let cases = [
        ("write", json!({"path": path, "content": "a\nb\nc\n"}), "Wrote 6 bytes to -n $(touch x)/it's.txt."),
        ("edit", json!({"path": path, "oldText": "a", "newText": "$&"}), "Edited -n $(touch x)/it's.txt."),
        (
            "edit",
            json!({"path": path, "edits": "[{\"oldText\": \"c\", \"newText\": \"c\nd\"}]"}),
            "Edited -n $(touch x)/it's.txt.",
        ),
        ("read", json!({"path": path}), "$&\nb\nc\nd\n"),
        (
            "read",
            json!({"path": path, "offset": "2", "limit": 1}),
            "b\n\n[Lines 2-2 of 4. Use offset=3 to continue.]",
        ),
        (
            "read",
            json!({"path": path, "offset": 9}),
            "The file has only 4 lines, so offset 9 is past its end.",
        ),
        ("read", json!({"path": "none"}), "No such file: none"),
        ("read", json!({"path": "pipe"}), "pipe is not a regular file."),
        ("read", json!({"path": "empty"}), "(empty file)"),
        ("read", json!({"path": "binary"}), "binary is a binary file. Inspect it with bash."),
        ("write", json!({"path": ".", "content": ""}), ". is a folder."),
    ];
    let run = check(r"mkfifo pipe; touch empty; printf 'a\0b' >binary", &cases).await;
    assert_eq!(run.shell("[ -e x ] || echo clean").await, "clean\n");
}

#[tokio::test]
async fn searches_are_sorted_and_skip_git() {
    let setup = "mkdir -p src/deep .git; echo 'id 12' | tee src/b.py src/deep/a.py c.txt .git/x; echo 'ID a.b' >>c.txt";
    let cases = [
        ("grep", json!({"pattern": r"id \d+"}), "c.txt:1:id 12\nsrc/b.py:1:id 12\nsrc/deep/a.py:1:id 12"),
        ("grep", json!({"pattern": "id", "path": "src", "glob": "deep/*.py"}), "deep/a.py:1:id 12"),
        (
            "grep",
            json!({"pattern": "id a.", "path": "c.txt", "literal": true, "ignoreCase": true}),
            "c.txt:2:ID a.b",
        ),
        ("grep", json!({"pattern": "--absent"}), "No matches found"),
        ("grep", json!({"pattern": "("}), "grep: missing closing parenthesis"),
        ("find", json!({"pattern": "*.{py,txt}"}), "c.txt\nsrc/b.py\nsrc/deep/a.py"),
        ("find", json!({"pattern": "src/**/[!b].py"}), "src/deep/a.py"),
        ("find", json!({"pattern": "*", "path": "none"}), "No such path: none"),
        ("ls", json!({}), ".git/\nc.txt\nsrc/"),
        (
            "ls",
            json!({"limit": 2}),
            ".git/\nc.txt\n\n[Only the first 2 lines are shown. Ask for something narrower.]",
        ),
    ];
    check(setup, &cases).await;
}

#[tokio::test]
async fn long_output_is_capped_to_fit_the_context_window() {
    let replies = [
        Say::bash("seq 5000 | tee long; printf 'é%.0s' {1..30000} >wide"),
        Say::call("read", json!({"path": "long"})),
        Say::bash("cat wide"),
        Say::call("read", json!({"path": "wide"})),
    ];
    let run = Trial::new(replies.clone()).native().await;
    let outputs = run.outputs();
    assert!(outputs[0].starts_with("3001\n") && outputs[0].ends_with("More is in /tmp/bash-output-1.log.]"));
    assert!(outputs[1].ends_with("2000\n\n[Lines 1-2000 of 5000. Use offset=2001 to continue.]"));
    assert!(outputs[2..].iter().all(|output| output.matches('é').count() == 25_600));
    assert_eq!(run.shell("cmp long /tmp/bash-output-1.log").await, "");

    let run = Trial { context_window: Some(8192), ..Trial::new(replies) }.native().await;
    assert!(run.outputs().iter().all(|output| (4000..4200).contains(&output.len())));
}
