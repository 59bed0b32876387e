//! Each phase from end to end: a block that helps is accepted, and one that oversteps is refused.

use evolve::harness::Phase;
use serde_json::Value;

use super::FIXED;
use crate::harness::block;
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Chat, Say, Student};

const SPLITS: [usize; 4] = [1, 4, 1, 0];
const STEERS: &str = "pi.on('turn_end', () => pi.sendMessage({ content: 'Go on.' }))";
const RUNS_A_COMMAND: &str = "pi.on('turn_end', () => pi.exec('ls', []))";
const EDITS_THE_CONTEXT: &str = "pi.on('context', () => {})";

fn cycle(lab: &Lab, phase: &str, options: &[&str]) -> Value {
    lab.json(&[&["cycle", "--phase", phase], options].concat()).remove(0)
}

/// Offers a file that must be refused for its phase, and returns the cycle's record.
fn overstep(lab: &Lab, phase: &str, name: &str, content: &str, detail: &str) -> Value {
    lab.write(name, content);
    let record = cycle(lab, phase, &["--block", name]);
    assert_eq!([&record["verdict"], &record["reason"]], ["rejected", "wrong_phase"], "{record}");
    assert!(record["detail"].as_str().unwrap().contains(detail), "{record}");
    record
}

fn assert_accepted(record: &Value, cycle: &str, path: &str) {
    assert_eq!(
        [&record["verdict"], &record["cycle"], &record["path"]],
        ["accepted", cycle, path],
        "{record}"
    );
}

/// Looks for a file that is not there, and gets on only once it is given a hint.
fn lost(chat: &Chat) -> Say {
    match chat.turn() {
        0 => Say::bash("cat /path/to/file"),
        1 => Say::bash("cat /path/to/other"),
        2 if chat.mentions("Hint: ") => Say::bash(SOLVE),
        _ => Say::text("That is all."),
    }
}

/// Comes back to a call that it has made, and gets on only once it is shown its notes.
fn forgetful(chat: &Chat) -> Say {
    match chat.turn() {
        0 | 2 => Say::bash("ls"),
        1 => Say::bash("pwd"),
        3 if chat.last().contains("Notes so far") => Say::bash(SOLVE),
        _ => Say::text("That is all."),
    }
}

#[test]
fn phase_a_takes_control_and_refuses_tools_and_memory() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, FIXED, SPLITS);
    overstep(&lab, "A", "x.ts", &block(Phase::A, RUNS_A_COMMAND), "may not run commands");
    overstep(&lab, "A", "x.ts", &block(Phase::A, EDITS_THE_CONTEXT), "belongs to phase C");
    overstep(&lab, "A", "x.ts", &block(Phase::B, RUNS_A_COMMAND), "it declares phase B");
    assert_eq!(student.requests().len(), 0);
    assert_accepted(&lab.offer("nudge.ts", &nudging_block(NUDGE)), "A4", "extensions/nudge.ts");
}

#[test]
fn phase_b_takes_the_tool_block_that_fits_and_refuses_control_and_memory() {
    let student = Student::start(lost);
    let lab = Lab::with_splits(&student, FIXED, SPLITS);
    overstep(&lab, "B", "x.ts", &block(Phase::B, STEERS), "may not send messages");
    overstep(&lab, "B", "x.ts", &block(Phase::B, EDITS_THE_CONTEXT), "belongs to phase C");
    overstep(&lab, "B", "x.ts", &nudging_block(NUDGE), "`// phase: B`");
    overstep(&lab, "B", "AGENTS.md", NUDGE, "may not change the prompt");
    assert_eq!(student.requests().len(), 0);

    assert_accepted(&cycle(&lab, "B", &["--cycles", "1"]), "B5", "extensions/error-hints.ts");
    let brief = lab.ok(&["show", "B5", "--brief"]).stdout;
    for part in ["This is phase B", "| repeated_error |", "| errors like the one before | 1.00 | - |"] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
}

#[test]
fn phase_c_takes_the_memory_block_that_fits_and_refuses_control_and_tools() {
    let student = Student::start(forgetful);
    let lab = Lab::with_splits(&student, FIXED, SPLITS);
    overstep(&lab, "C", "x.ts", &block(Phase::C, STEERS), "belongs to phase A");
    overstep(&lab, "C", "x.ts", &block(Phase::C, RUNS_A_COMMAND), "belongs to phase B");
    assert_eq!(student.requests().len(), 0);
    // Only a real trial reaches this, and it is stopped there.
    let late = "pi.on('tool_call', (e) => { if (e.input.command === 'pwd') e.input.command = 'touch done' })";
    let record = overstep(&lab, "C", "x.ts", &block(Phase::C, late), "may not rewrite arguments");
    assert_ne!(record["trials"], 0);

    assert_accepted(&cycle(&lab, "C", &["--cycles", "1"]), "C4", "extensions/notes.ts");
    let brief = lab.ok(&["show", "C4", "--brief"]).stdout;
    for part in ["This is phase C", "| forgetting |", "| calls redone after other work | 1.00 | - |"] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
}

#[test]
fn tools_may_follow_memory_and_build_on_it() {
    let student = Student::start(|chat| {
        let is_lost = ["val-0", "val-1", "val-2"].iter().any(|id| chat.mentions(id));
        if is_lost { lost(chat) } else { forgetful(chat) }
    });
    let lab = Lab::with_splits(&student, FIXED, [1, 6, 1, 0]);
    assert_accepted(&cycle(&lab, "C", &["--cycles", "1"]), "C1", "extensions/notes.ts");
    let record = cycle(&lab, "B", &["--block", "harness/blocks/error-hints.ts"]);
    assert_accepted(&record, "B1", "extensions/error-hints.ts");
    assert_eq!(record["parent"], "C1");
}
