//! The stock blocks of phases B and C: where each acts, and what the student then sees.

use evolve::agent::Action::{AddTool, BlockCall, EditContext, Exec, RunTool, ShapeResult};
use evolve::model::ToolFormat;
use serde_json::{Value, json};

use super::stock::{Case, case};
use super::{Run, Trial};
use crate::support::student::Say;

const FLOOD: &str = "seq 700; echo 'error: in the middle'; seq 700; false";

fn write(path: &str, content: &str) -> Say {
    Say::call("write", json!({"path": path, "content": content}))
}

fn edit_lines(path: &str, first: u32, last: u32, text: &str) -> Say {
    Say::call("edit_lines", json!({"path": path, "first": first, "last": last, "text": text}))
}

fn failing_edit(path: &str) -> Say {
    Say::call("edit", json!({"path": path, "edits": [{"oldText": "  line40 ", "newText": "x"}]}))
}

/// Each prints 3,000 characters.
fn chatter(turns: usize) -> Vec<Say> {
    (0..turns).map(|turn| Say::bash(format!("yes turn{turn:05} | head -n 300"))).collect()
}

impl Case {
    fn after(mut self, setup: &str) -> Self {
        self.trial.setup = setup.into();
        self
    }

    fn in_window(mut self, tokens: u32) -> Self {
        self.trial.context_window = Some(tokens);
        self
    }
}

pub fn cases() -> Vec<Case> {
    let bash = Say::bash;
    let cut_off =
        Say::text(r#"<tool_call>{"name": "write", "arguments": {"path": "a", "content": "lo"#).cut_off();
    let append = Say::call("append", json!({"path": "a", "text": "3"}));
    vec![
        case(
            "line-edit",
            40,
            &[failing_edit("a"), edit_lines("a", 1, 1, "x")],
            &[(1, Exec), (1, Exec), (1, AddTool), (1, ShapeResult), (2, RunTool), (2, Exec), (2, Exec)],
            3,
        )
        .after("seq 3 > a"),
        case("line-edit", 6, &[bash("sed -i 's/1/2' a")], &[(1, Exec), (1, AddTool), (1, ShapeResult)], 2)
            .after("seq 3 > a"),
        case("line-edit", 6, &[bash("sed -i s/1/2/ a"), bash("false")], &[], 3).after("seq 3 > a"),
        case("append", 40, &[cut_off, append], &[(1, AddTool), (2, RunTool), (2, Exec)], 3),
        case(
            "append",
            6,
            &[bash("echo 1 > a"), bash("echo 1 > a")],
            &[(1, Exec), (1, BlockCall), (1, AddTool)],
            3,
        )
        .after("seq 9 > a"),
        case("append", 40, &[write("a", "1\n2\n3\n"), write("a", "")], &[(1, Exec)], 3),
        case("syntax-check", 40, &[write("a.py", "def f(:\n")], &[(1, Exec), (1, ShapeResult)], 2),
        case("syntax-check", 6, &[bash("echo 'ls' > a.sh"), bash("echo '(' > a.txt")], &[(1, Exec)], 3),
        case("output-digest", 6, &[bash(FLOOD), bash(FLOOD), bash("seq 9")], &[(1, ShapeResult)], 4),
        case("output-digest", 200, &[bash(FLOOD)], &[], 2),
        case(
            "error-hints",
            6,
            &[bash("cat x"), bash("cat y"), bash("cat z"), bash("false"), bash("frobnicate")],
            &[(1, Exec), (1, ShapeResult), (2, Exec), (2, ShapeResult), (5, ShapeResult)],
            6,
        ),
        case(
            "pinned-goal",
            6,
            &[bash("ls"), bash("ls"), bash("ls")],
            &[(2, EditContext), (3, EditContext)],
            4,
        ),
        case("pinned-goal", 200, &[bash("ls"), bash("ls"), bash("ls")], &[], 4),
        case("notes", 40, &[bash("ls"), bash("pwd"), bash("ls")], &[(3, EditContext)], 4),
        case("notes", 6, &[bash("ls"), bash("touch a"), bash("ls"), bash("false")], &[], 5),
        case("compaction", 40, &chatter(6), &[(5, EditContext), (6, EditContext)], 7).in_window(8000),
        case("compaction", 40, &chatter(6), &[], 7),
    ]
}

async fn play(block: &'static str, budget: u32, setup: &str, replies: &[Say]) -> Run {
    case(block, budget, replies, &[], 0).after(setup).trial.native().await
}

/// As a student with no tool calls of its own, on a short budget.
async fn play_in_text(block: &'static str, setup: &str, commands: &[&str]) -> Run {
    let replies: Vec<Say> =
        commands.iter().map(|command| Say::text(format!("```bash\n{command}\n```"))).collect();
    Trial { tool_format: ToolFormat::Text, ..case(block, 6, &replies, &[], 0).after(setup).trial }
        .native()
        .await
}

impl Run {
    fn last_shown(&self) -> &str {
        self.history(self.requests.len() - 1).last().unwrap()["content"].as_str().unwrap()
    }

    fn history(&self, request: usize) -> &[Value] {
        self.requests[request]["messages"].as_array().unwrap()
    }
}

#[tokio::test]
async fn a_line_edit_changes_only_its_lines_and_takes_text_as_text() {
    let name = "-my $(file).txt";
    let replies = [
        failing_edit(name),
        edit_lines(name, 2, 59, "$(touch x) %s \\n\n'b'"),
        edit_lines(name, 1, 1, ""),
        edit_lines(name, 3, 4, "x"),
        edit_lines(name, 0, 1, "x"),
        edit_lines("missing", 1, 1, "x"),
    ];
    let run =
        play("line-edit", 40, &format!("seq -f 'line%g\r' 60 > './{name}'; chmod 750 ./-*"), &replies).await;
    assert!(!run.requests[0].to_string().contains("edit_lines"));
    assert!(
        run.outputs()[0].contains("\n40:line40\n") && !run.outputs()[0].contains("\n1:"),
        "{}",
        run.outputs()[0]
    );
    assert!(
        run.outputs()[3].ends_with("it has only 3 lines.") && run.outputs()[4].contains("was not changed")
    );
    assert_eq!(run.shell("cat ./-*; stat -c %a ./*").await, "$(touch x) %s \\n\r\n'b'\r\nline60\r\n750\n");
}

#[tokio::test]
async fn a_student_that_only_writes_commands_can_use_the_new_tools() {
    let run =
        play_in_text("line-edit", "seq 3 > a", &["sed -i 's/2/two' a", "edit_lines a 2 2 'x = 2'"]).await;
    assert_eq!(run.shell("cat a").await, "1\nx = 2\n3\n");

    let run = play_in_text("append", "printf '11\\n22\\n33' > a", &["echo 4 > a", "append a 4 and 5"]).await;
    assert!(run.outputs()[0].contains("use >>"), "{:?}", run.outputs());
    assert_eq!(run.shell("cat a").await, "11\n22\n33\n4 and 5\n");
}

#[tokio::test]
async fn a_syntax_check_names_the_line_runs_nothing_and_is_bounded() {
    let commands = [
        "echo 'open(\"ran\", \"w\")' > a.py",
        "cat > b.py <<E\nx = 1\nif x\nE",
        "echo '{\"a\": }' > c.json",
        "echo 'if' > d.sh",
    ];
    let run = play_in_text("syntax-check", "", &commands).await;
    let outputs = run.outputs();
    assert!(outputs[1].contains("b.py is written, but") && outputs[1].contains("line 2"), "{outputs:?}");
    assert!(outputs[2].contains("c.json is written, but"), "{outputs:?}");
    assert_eq!([outputs[0], outputs[3]], ["(no output)"; 2]);
    assert_eq!(run.shell("ls").await, "a.py\nb.py\nc.json\nd.sh\n");
}

#[tokio::test]
async fn a_digest_keeps_both_ends_and_the_trouble() {
    let run = play_in_text("output-digest", "", &[FLOOD, FLOOD, "printf %02000d 1"]).await;
    let [digest, whole, one_line] = run.outputs()[..] else { panic!("three calls") };
    assert!(digest.len() <= 1000 && one_line.len() <= 1000 && whole.len() > 5000);
    for part in ["\n1\n2\n", "lines left out]\nerror: in the middle\n[", "700\n\nCommand exited with code 1"]
    {
        assert!(digest.contains(part), "{digest}");
    }
}

#[tokio::test]
async fn a_missing_path_is_answered_with_real_ones() {
    let run =
        play_in_text("error-hints", "mkdir a .git; touch a/deep .git/x top", &["cat /path/to/top"]).await;
    assert!(run.last_shown().ends_with("Files here include: top, a/deep"), "{}", run.last_shown());
}

#[tokio::test]
async fn the_goal_is_pinned_once_with_only_what_the_tools_proved() {
    let commands = ["echo 'exit 1' > test.sh", "echo 'a > b' > /missing/c", "bash test.sh"];
    let run = play_in_text("pinned-goal", "", &commands).await;
    let pin = "You have written test.sh.\nWhen last run, `bash test.sh` failed.\nYour task is still this:\nDo the job.";
    assert!(run.last_shown().ends_with(pin), "{}", run.last_shown());
    assert_eq!(run.requests[3].to_string().matches("still this").count(), 1);
}

#[tokio::test]
async fn notes_hold_the_students_own_facts_and_its_dead_ends() {
    let replies = [
        Say::bash("cat a").saying("Note: the port is 81"),
        Say::bash("# note: use b\npwd"),
        Say::bash("cat a"),
    ];
    let run = play("notes", 40, "", &replies).await;
    let notes = "Notes so far:\n- the port is 81\n- use b\n- `cat a` failed: cat: a: No such file";
    assert!(run.last_shown().starts_with(notes), "{}", run.last_shown());
}

#[tokio::test]
async fn compaction_keeps_a_long_trial_in_its_window_and_mostly_in_the_cache() {
    let run = case("compaction", 200, &chatter(60), &[], 0).in_window(8000).trial.native().await;
    assert_eq!(run.turns(), 61);
    let text = |message: &Value| message["content"].as_str().unwrap_or_default().len();
    assert!((0..61).all(|request| run.history(request).iter().map(text).sum::<usize>() < 16_000));
    assert!(run.history(60)[1]["content"].as_str().unwrap().starts_with("Do the job.\n\n[Your first "));
    assert_eq!(run.last_shown().len(), 2999);
    let rewrites =
        (1..61).filter(|&request| !run.history(request).starts_with(run.history(request - 1))).count();
    assert!(rewrites <= 30, "{rewrites}");
}
