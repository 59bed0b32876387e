use std::sync::Mutex;

use serde_json::{Value, json};

use super::FIXED;
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Chat, Say, Student};

/// The first request of each trial since `from`.
fn openings(student: &Student, from: usize) -> Vec<String> {
    let requests = student.requests().split_off(from).into_iter().map(|body| Chat { body });
    requests.filter(|chat| chat.turn() == 0).map(|chat| chat.body.to_string()).collect()
}

fn task_ids(compared: &Value) -> Vec<&str> {
    compared["tasks"].as_array().unwrap().iter().map(|task| task["task"].as_str().unwrap()).collect()
}

#[test]
fn both_sides_are_fresh_and_interleaved_and_val_is_labelled_selected() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, FIXED, [1, 5, 1, 0]);
    assert_eq!(lab.offer("nudge.ts", &nudging_block(NUDGE))["verdict"], "accepted");
    let (paid, command) =
        (student.requests().len(), ["compare", "bare", "best", "--split", "val", "--attempts", "2"]);
    let compared = lab.json(&command).remove(0);
    let result = &compared["result"];
    assert_eq!(
        json!([
            result["lift"]["value"],
            result["fixed"],
            result["broken"],
            result["p_value"],
            compared["p_worse"]
        ]),
        json!([1.0, 5, 0, 0.03125, 1.0])
    );
    assert_eq!(compared["splits"][0]["bias"], "selected");
    assert!(
        compared["after"]["cost"]["output_tokens"].as_u64()
            > compared["before"]["cost"]["output_tokens"].as_u64()
    );
    let is_bare =
        Vec::from_iter(openings(&student, paid).iter().map(|it| !it.contains("Work in three steps")));
    assert!(is_bare.len() == 20 && is_bare.chunks(2).all(|pair| pair[0] != pair[1]), "{is_bare:?}");
    assert_eq!(is_bare.iter().step_by(2).filter(|&&first| first).count(), 5);

    let paid = student.requests().len();
    let text = lab.ok(&command).stdout;
    assert!(
        text.contains("A1 against bare on val (selected), with scripted: pass@1 +100.0 points"),
        "{text}"
    );
    assert_eq!(student.requests().len(), paid);

    // Bare was just measured on these tasks, but not beside this harness.
    let other = lab.json(&["compare", "bare", "start", "--split", "val", "--attempts", "1"]).remove(0);
    assert_eq!((openings(&student, paid).len(), &other["splits"][0]["bias"]), (10, &Value::Null));
}

#[test]
fn a_budget_stops_it_and_the_same_command_goes_on() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 1, 1, 0]);
    let stopped = lab.ok(&["compare", "bare", "start", "--budget", "5"]);
    assert!(stopped.stdout.is_empty() && stopped.stderr.contains("budget is spent after 5 trials"));
    assert_eq!(task_ids(&lab.json(&["compare", "bare", "start"])[0]), ["dev-0", "val-0"]);
    assert_eq!(openings(&student, 0).len(), 12);
    lab.ok(&["compare", "bare", "start", "--attempts", "4"]);
    assert_eq!(openings(&student, 0).len(), 16);
}

#[test]
fn another_benchmark_cannot_reach_a_sealed_task() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 3, 2, 0]);
    lab.ok(&["test", "seal"]);
    lab.add_task("guard-new");
    std::fs::create_dir(lab.path("other")).unwrap();
    for (from, to) in
        [("guard-new", "guard-new"), ("test-0", "renamed"), ("test-1", "test-1"), ("val-0", "twin")]
    {
        let [from, to] = [format!("tasks/{from}"), format!("other/{to}")].map(|name| lab.path(&name));
        assert!(std::process::Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
    }
    let run = lab.ok(&["compare", "bare", "start", "--attempts", "1", "--tasks", "other", "--json"]);
    let compared = run.lines().remove(0);
    assert_eq!(task_ids(&compared), ["guard-new", "twin"]);
    assert_eq!(compared["tasks"][1]["split"], "val");
    assert!(run.stderr.contains("2 tasks have the name or the content of a sealed Test task"));
    assert!(
        lab.refused(&["compare", "bare", "start", "--split", "val,test"])
            .contains("Test has not been opened")
    );
    assert!(
        lab.refused(&["compare", "bare", "start", "--tasks", "tasks/test-0"])
            .contains("no task to compare on")
    );
    assert!(student.requests().iter().all(|request| !request.to_string().contains("job test-")));
}

#[test]
fn another_student_runs_both_sides() {
    let (student, other) = (Student::start(obedient), Student::start(obedient));
    let lab = Lab::new(&student, "");
    lab.add_task("job");
    lab.write(
        "big.toml",
        format!("\u{feff}[student]\r\napi = 'openai'\r\nbase_url = '{}'\r\nmodel = 'big'", other.base_url()),
    );
    let model = |args: &[&str]| {
        let compared = lab.json(&[&["compare", "bare", "start", "--attempts", "1"], args].concat()).remove(0);
        compared["conditions"]["student.model"].clone()
    };
    assert_eq!(model(&["--student", "big.toml"]), "big");
    assert_eq!((openings(&student, 0).len(), openings(&other, 0).len()), (0, 2));
    assert_eq!(model(&["--model", "small"]), "small");
    assert_eq!(student.requests()[0]["model"], "small");
}

#[test]
fn each_side_may_have_its_own_agent() {
    if crate::agent::pi::kit().is_none() {
        return;
    }
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "");
    lab.add_task("guard-0");
    let compared =
        lab.json(&["compare", "bare", "bare", "--agent", "native,pi", "--attempts", "1"]).remove(0);
    assert_eq!(json!([compared["kind"], compared["after"]["name"]]), json!(["pair", "bare (pi)"]));
    let trials = lab.json(&["show", "bare", "--trials"]);
    assert!(
        ["native", "pi"]
            .iter()
            .all(|agent| trials.iter().any(|it| it["agent"] == *agent && it["status"] == "passed"))
    );
}

#[test]
fn the_control_is_retried_until_it_passes_or_has_spent_the_same_tokens() {
    let tries = Mutex::new(0);
    let student = Student::start(move |chat| {
        if chat.mentions("RAMBLE") {
            return Say::text("word ".repeat(100));
        }
        if chat.turn() > 0 || !chat.instruction().contains("lucky") {
            return Say::text("word ".repeat(20));
        }
        let mut tries = tries.lock().unwrap();
        *tries += 1;
        if *tries == 2 { Say::bash(SOLVE) } else { Say::text("No.") }
    });
    let lab = Lab::new(&student, "");
    ["hopeless", "lucky"].into_iter().for_each(|id| lab.add_task(id));
    lab.write("wordy/AGENTS.md", "RAMBLE");
    let command = ["compare", "bare", "wordy", "--attempts", "1", "--matched-budget=output"];
    let compared = lab.json(&command).remove(0);
    // A try at the hopeless task costs 33 tokens, against a budget of 133: the fifth crosses it.
    let started =
        |task| openings(&student, 0).iter().filter(|it| it.contains(task) && !it.contains("RAMBLE")).count();
    assert_eq!([started("hopeless"), started("lucky")], [5, 2]);
    assert_eq!(compared["matched"], json!({"tokens": "output", "retries": 5, "cut_short": 0}));
    assert_eq!(compared["tasks"][1]["before"], json!({"hits": 1, "of": 1}));
    assert_eq!(json!([compared["before"]["trials"], compared["result"]["broken"]]), json!([7, 1]));
    let paid = student.requests().len();
    assert!(lab.ok(&command).stdout.contains("An attempt of bare retried passes if any of its tries passes"));
    assert_eq!(student.requests().len(), paid);
}

#[test]
fn a_harness_against_itself_gives_the_noise_floor_of_each_task() {
    let tries = Mutex::new(0);
    let student = Student::start(move |chat| {
        if chat.turn() > 0 || !chat.instruction().contains("shaky") {
            return obedient(chat);
        }
        let mut tries = tries.lock().unwrap();
        *tries += 1;
        if *tries % 2 == 0 { Say::bash(SOLVE) } else { Say::text("No.") }
    });
    let lab = Lab::new(&student, "");
    ["guard-steady", "shaky"].into_iter().for_each(|id| lab.add_task(id));
    let compared = lab.json(&["compare", "bare", "bare"]).remove(0);
    assert_eq!(openings(&student, 0).len(), 12);
    assert_eq!(
        json!([compared["kind"], compared["tasks"][0]["disagreed"], compared["tasks"][1]["disagreed"]]),
        json!(["noise_floor", {"hits": 0, "of": 3}, {"hits": 3, "of": 3}])
    );
    assert!(lab.ok(&["compare", "bare", "bare"]).stdout.contains("3 of 6 pairs differ, on 1 of 2 tasks"));
}

#[test]
fn a_guard_that_fails_by_itself_is_left_out_once_its_noise_floor_is_known() {
    // The nudge loses both guards, which pass under the parent only after the noise floor was measured.
    for (measures_noise, verdict) in [(false, "rejected"), (true, "accepted")] {
        let openings = Mutex::new(0_u32);
        let student = Student::start(move |chat| {
            let is_guard = chat.instruction().contains("guard-");
            let mut openings = openings.lock().unwrap();
            *openings += u32::from(chat.turn() == 0);
            let is_noise = measures_noise && *openings <= 12 && !openings.is_multiple_of(3);
            if is_guard && (is_noise || chat.mentions(NUDGE)) { Say::text("No.") } else { obedient(chat) }
        });
        let lab = Lab::with_splits(&student, "", [1, 5, 1, 2]);
        if measures_noise {
            lab.ok(&["compare", "start", "start", "--split", "guard"]);
        }
        assert_eq!(lab.offer("AGENTS.md", NUDGE)["verdict"], verdict);
    }
}

#[test]
fn leaving_out_each_block_shows_which_one_moves_its_metric() {
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "");
    ["one", "two"].into_iter().for_each(|id| lab.add_task(id));
    lab.write("mine/AGENTS.md", "Be brief.");
    lab.write("mine/extensions/nudge.ts", format!("// targets: no_action\n{}", nudging_block(NUDGE)));
    let results = lab.json(&["compare", "mine", "--leave-out", "--attempts", "2"]);
    assert_eq!(openings(&student, 0).len(), 12);
    let gist = |it: &Value| {
        json!([
            it["before"]["name"],
            it["result"]["lift"]["value"],
            it["blocks"][0]["metric"]["change"]["value"]
        ])
    };
    assert_eq!(
        Vec::from_iter(results.iter().map(gist)),
        [json!(["without AGENTS.md", 0.0, null]), json!(["without nudge.ts", 1.0, -1.0])]
    );
    assert_eq!(results[1]["blocks"][0]["acted"], json!({"hits": 4, "of": 4}));
}

#[test]
fn bad_requests_are_refused_before_any_trial() {
    let student = Student::start(obedient);
    let lab = Lab::new(&student, "");
    lab.add_task("job");
    lab.write("empty.toml", "[run]\n");
    for (args, complaint) in [
        (&["bare", "nobody"][..], "no harness is called nobody"),
        (&["bare", "--leave-out"], "no block to leave out"),
        (&["bare", "start", "--agent", "oracle"], "uses no student"),
        (&["bare", "start", "--agent", "native,native,native"], "--agent has more values than"),
        (&["bare", "start", "--student", "empty.toml"], "no [student] table"),
        (&["bare", "start", "--student", "missing.toml"], "missing.toml"),
        (&["bare", "start", "--tasks", "missing"], "is not a folder"),
        (&["bare", "start", "--split", "val"], "those splits hold no task"),
    ] {
        assert!(lab.refused(&[&["compare"], args].concat()).contains(complaint), "{args:?}");
    }
    assert_eq!(student.requests().len(), 0);
}
