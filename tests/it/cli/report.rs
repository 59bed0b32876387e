use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::FIXED;
use crate::support::browser::Browser;
use crate::support::lab::{Lab, NUDGE, nudging_block, obedient};
use crate::support::student::{Say, Student};

const MARKUP: &str = "</script></pre><b id=\"planted\" title='x'>bold</b><!-- &amp;";

/// The report, followed by its traces unpacked.
fn whole_text(lab: &Lab) -> String {
    let page = lab.read("report.html");
    let mut text = page.clone();
    for bundle in page.split("<script type='text/plain'").skip(1) {
        let packed = BASE64_STANDARD.decode(bundle.split(['>', '<']).nth(1).unwrap()).unwrap();
        flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    }
    text
}

#[test]
fn the_report_keeps_the_seal_until_test_is_opened() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    lab.ok(&["run"]);
    lab.ok(&["compare", "bare", "start", "--attempts", "1", "--tasks", "tasks"]);
    lab.ok(&["test", "seal"]);
    assert_eq!(lab.json(&["report"])[0]["traces"], 12);
    let text = whole_text(&lab);
    assert!(text.contains("Do job val-0.") && text.contains("3 trials of sealed tasks are left out"));
    assert!(!text.contains("test-0") && !text.contains("start against bare"));

    lab.ok(&["test", "open", "--attempts", "1"]);
    lab.ok(&["report"]);
    let text = whole_text(&lab);
    assert!(text.contains("Do job test-0.") && text.contains("Test pass@1, start against bare"));
}

#[test]
fn replayed_replies_are_not_counted_as_spent() {
    let student = Student::start(|_| Say::text("No."));
    let lab = Lab::with_splits(&student, "", [1, 3, 1, 0]);
    let record = lab.offer("nudge.ts", &nudging_block("Hm."));
    assert!(record["effort"]["replies_reused"].as_u64() > Some(0));
    let per_reply = lab.json(&["show", "start", "--trials"])[0]["cost"]["output_tokens"].as_u64().unwrap();
    lab.ok(&["report"]);
    let tokens = per_reply * student.requests().len() as u64;
    assert!(lab.read("report.html").contains(&format!("trials, {tokens} output tokens")));
}

#[test]
fn it_replaces_only_a_report_and_says_which_traces_it_lacks() {
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "");
    assert_eq!(lab.json(&["report"])[0]["trials"], 0);
    for taken in ["evolve.toml", "tasks"] {
        assert!(lab.refused(&["report", taken]).contains("is not a report"));
    }
    lab.add_task("job");
    let trials = lab.json(&["run", "--attempts", "2"]);
    let id = trials[0]["id"].as_str().unwrap();
    std::fs::remove_file(lab.path(&format!("archive/traces/{}/{id}.jsonl", &id[..2]))).unwrap();
    let counts = |args: &[&str]| {
        let written = lab.json(args).remove(0);
        json!([written["trials"], written["traces"], written["unreadable_traces"]])
    };
    assert_eq!(counts(&["report"]), json!([2, 1, 1]));
    assert_eq!(counts(&["report", "--traces", "0"]), json!([2, 0, 0]));
    assert!(!whole_text(&lab).contains("Do job"));
}

#[test]
fn a_whole_evolution_can_be_read_in_chromium() {
    let Some(mut browser) = Browser::start() else { return };
    let student = Student::start(|chat| if chat.turn() == 0 { Say::text(MARKUP) } else { obedient(chat) });
    let lab = Lab::with_splits(&student, FIXED, [1, 3, 2, 0]);
    let idle = format!("// summary: {MARKUP}\nexport default function (): void {{}}\n");
    assert_eq!(lab.offer("idle.ts", &idle)["verdict"], "rejected");
    assert_eq!(lab.offer("nudge.ts", &nudging_block(NUDGE))["verdict"], "accepted");
    lab.ok(&["compare", "bare", "best", "--split", "val", "--attempts", "1"]);
    lab.ok(&["test", "open"]);
    let trials = lab.json(&["report"])[0]["trials"].clone();
    browser.open(&lab.path("report.html"));

    assert_eq!(browser.texts(".cards strong")[..3], ["A2", "+100.0 points", "1 accepted"]);
    assert_eq!(browser.texts("#results table:first-child th")[2..5], ["pass@1", "pass@3", "pass^3"]);
    assert!(browser.texts("#results td").contains(&"A2 on val selected".to_owned()));
    assert_eq!(browser.texts("#comparisons summary b"), ["A2 against bare on val (selected)"]);
    assert_eq!(browser.texts(".graph .name"), ["start", "A1", "A2"]);
    assert!(browser.texts("#failures tbody th")[0].starts_with("no_action"));
    assert!(browser.texts("#blocks code").contains(&"extensions/nudge.ts".to_owned()));
    assert_eq!(browser.texts(".totals tbody tr:last-child td")[1], trials.to_string());

    browser.click(".graph a");
    browser.wait_for("document.querySelector('#cycle-A1').open");
    assert!(browser.texts("#cycle-A1 .added")[0].contains(MARKUP));

    browser.click("#tasks tbody tr:nth-child(3) [data-harness=A2]");
    assert!(browser.texts("#list tbody tr").iter().all(|row| row.contains("val-0A2")));
    browser.click("#list tbody tr:last-child a");
    browser.wait_for("document.querySelector('dialog').open");
    assert_eq!(browser.texts("dialog h3"), ["A2 passed", "Its parent, start failed"]);
    assert_eq!(browser.texts("article:first-child .student:has(+ .fork) pre"), [MARKUP]);
    assert!(browser.texts(".fork")[0].starts_with("A2 leaves start here"));

    assert_eq!(browser.texts("#planted"), [""; 0]);
    assert_eq!(browser.complaints, Vec::<serde_json::Value>::new());
}
