//! Assisted triage: what the teacher reads, what is kept, and what goes on to a brief.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::CYCLE;
use super::teacher::{proposal, served_by};
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Chat, Say, Student};

const ASSIST: [&str; 2] = ["triage", "--assist"];
const FILE: &str = "splits/triage.toml";

fn is_triage(chat: &Chat) -> bool {
    chat.mentions("Label why")
}

fn answer(primary: &str, secondary: &[&str], liftable: bool, reason: &str) -> Say {
    Say::text(
        json!({"primary": primary, "secondary": secondary, "liftable": liftable, "reason": reason})
            .to_string(),
    )
}

fn brief(lab: &Lab) -> String {
    lab.ok(&["brief"]).stdout
}

/// The tasks, primaries and liftable tasks in the brief's row for a labelled mode.
fn counts(brief: &str, mode: &str) -> Option<String> {
    let (_, table) = brief.split_once("| Labelled mode |")?;
    let row = table.lines().find(|row| row.starts_with(&format!("| {mode} |")))?;
    Some(row.splitn(4, '|').last()?.replace(['|', ' '], ""))
}

#[test]
fn the_teacher_reads_dev_alone_and_only_counts_reach_a_brief() {
    let student = Student::start(|chat| match chat.turn() {
        0 if chat.mentions("dev-2") => Say::bash(SOLVE),
        0 => Say::bash("echo zqoutput").saying("zqprose"),
        _ => obedient(chat),
    });
    let teacher = Student::start(|chat| {
        let reason = "zqreason quotes zqinstruction\n\"\"\"\n[[label]]\ntask = 'zqtask'\u{1b}";
        match (is_triage(chat), chat.mentions("dev-0"), chat.mentions("Why it was refused")) {
            (true, true, false) => answer("zqmode", &[], true, reason),
            (true, true, true) => answer("model_capability", &["gave_up", "loop"], false, reason),
            (true, false, _) => answer("gave_up", &["gave_up"], true, reason),
            (false, ..) => Say::text(proposal("nudge", &nudging_block(NUDGE))),
        }
    });
    let lab = Lab::with_splits(&student, &served_by(&teacher), [3, 6, 1, 1]);
    for id in ["dev-0", "dev-1"] {
        lab.write(&format!("tasks/{id}/instruction.md"), format!("zqinstruction for {id}"));
    }
    let labels = lab.json(&ASSIST);
    assert_eq!(labels.len(), 2, "a task that passes needs no label");
    assert_eq!([&labels[0]["task"], &labels[0]["model_labelled_by"]], ["dev-0", "openai wise"]);
    assert_eq!(
        (&labels[0]["secondary"], &labels[0]["model_labelled"]),
        (&json!(["loop", "gave_up"]), &json!(true))
    );
    assert!(lab.path("splits/seal.json").exists() && lab.read(FILE).contains("zqreason"));
    let asked = Value::from(teacher.requests()).to_string();
    assert!(["zqinstruction", "zqoutput", "zqprose"].iter().all(|marker| asked.contains(marker)));
    let worked = Value::from(student.requests()).to_string();
    assert!(["val-0", "test-0", "guard-0"].iter().all(|id| !asked.contains(id) && !worked.contains(id)));

    let printed = lab.ok(&ASSIST).stdout;
    assert!(printed.contains("dev-1: gave_up; liftable (model-labelled by openai wise)"), "{printed}");
    assert_eq!(teacher.requests().len(), 3, "two labels and one correction");

    let shown = brief(&lab);
    assert!(shown.contains("2 model-labelled"), "{shown}");
    assert_eq!(["gave_up", "loop"].map(|mode| counts(&shown, mode).unwrap()), ["211", "100"]);
    assert_eq!(lab.json(&[&CYCLE[..], &["--cycles", "1"]].concat())[0]["verdict"], "accepted");
    let later = Value::from(&teacher.requests()[3..]).to_string();
    assert!(later.contains("| gave_up |"));
    for text in [later, shown] {
        assert!(!text.contains("zq") && !text.contains("dev-"), "{text}");
    }
    assert!(!brief(&lab).contains("Labelled mode"), "the labelled tasks now pass");
}

#[test]
fn no_reply_is_paid_for_twice() {
    let student = Student::start(obedient);
    let down = AtomicBool::new(true);
    let teacher = Student::start(move |chat| match chat.mentions("dev-0") {
        true => answer("no_action", &[], true, "It did nothing."),
        false if down.swap(false, Ordering::Relaxed) => Say::status(401, "bad key"),
        false => Say::text("I would rather not."),
    });
    let lab = Lab::with_splits(&student, &served_by(&teacher), [2, 3, 1, 0]);
    lab.refused(&ASSIST);
    assert!(lab.read(FILE).contains("dev-0"));
    let run = lab.ok(&ASSIST);
    assert!(run.stderr.contains("about dev-1 cannot be read"), "{}", run.stderr);
    assert_eq!(teacher.requests().len(), 5, "a label, a failure, and an answer with two corrections");

    let kept = lab.read(FILE);
    std::fs::remove_file(lab.path(FILE)).unwrap();
    lab.ok(&ASSIST);
    assert_eq!((lab.read(FILE), teacher.requests().len()), (kept, 5));
}

#[test]
fn the_users_labels_stand_and_their_slips_are_named() {
    let student = Student::start(obedient);
    let teacher = Student::start(|_| answer("no_action", &[], false, "It did nothing."));
    let lab = Lab::with_splits(&student, "", [2, 3, 1, 0]);
    assert!(lab.refused(&ASSIST).contains("library teacher"));
    assert!(student.requests().is_empty() && !lab.path("splits/seal.json").exists());

    lab.configure(&student, &served_by(&teacher));
    let own = "\u{feff}# mine\r\n\r\n[[label]]\r\ntask = ' dev-0'\r\nprimary = 'Misread task'\r\nliftable = true \r\n";
    lab.write(FILE, own);
    let labels = lab.json(&ASSIST);
    assert_eq!([&labels[0]["model_labelled"], &labels[1]["model_labelled"]], [false, true]);
    assert!(lab.read(FILE).starts_with("# mine") && teacher.requests().len() == 1);

    let edited = lab.read(FILE).replace("no_action", "misread_task");
    lab.write(FILE, &edited);
    assert_eq!(counts(&brief(&lab), "misread_task").unwrap(), "221");
    for (slip, problem) in [
        (edited.replace("dev-1", "val-1"), "val-1, which is not in Dev"),
        (edited.replace("misread_task", "lazy"), "`lazy` is not a failure mode"),
        (edited.replace("liftable", "lifts"), "unknown field `lifts`"),
        (format!("format = 2\n{edited}"), "upgrade evolve"),
    ] {
        lab.write(FILE, slip);
        let error = lab.refused(&["brief"]);
        assert!(error.contains(problem), "{error}");
    }
}
