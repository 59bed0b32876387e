//! Strict mode, races and calibration, through the binary.

use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::FIXED;
use crate::support::lab::{Lab, NUDGE, Run, SOLVE};
use crate::support::student::{Chat, Say, Student};

const SLOW_STRATEGY: &str = "Take the shortest way";

fn say(reply: Value) -> Say {
    Say::text(reply.to_string())
}

fn plan() -> Say {
    say(json!({"steps": ["one", "two", "three"], "check": {"exists": "done"}}))
}

fn is_asked_to_plan(chat: &Chat) -> bool {
    chat.last().contains("Split this")
}

fn job(lab: &Lab) -> String {
    let folder = lab.outside("job");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(format!("{folder}/log"), "zero\n").unwrap();
    folder
}

#[test]
fn sigkill_or_ctrl_c_then_resume_repeats_no_committed_step() {
    for signal in [Signal::KILL, Signal::INT] {
        let ((arrive, arrived), asked) = (sync_channel(1), Arc::new(Mutex::new(Vec::new())));
        let student = Student::start({
            let asked = asked.clone();
            move |chat| {
                let step = ["one", "two", "three"]
                    .into_iter()
                    .find(|it| chat.last().contains(&format!("Step: {it}")));
                let mut asked = asked.lock().unwrap();
                asked.push(step.unwrap_or("plan"));
                match step {
                    None => plan(),
                    Some("three") if asked.len() == 4 => {
                        arrive.send(()).unwrap();
                        say(json!({"command": "echo lost >>log; sleep 600"}))
                    }
                    Some(step) => say(json!({"command": format!("echo {step} >>log; touch done")})),
                }
            }
        });
        let lab = Lab::new(&student, "");
        let folder = job(&lab);
        let solve = || {
            let mut command =
                lab.command(&["solve", "--agent", "strict", "--dir", &folder, "--apply", "Count."]);
            command.env("XDG_STATE_HOME", lab.outside("state")).spawn().unwrap()
        };
        let first = solve();
        arrived.recv().unwrap();
        kill_process(Pid::from_child(&first), signal).unwrap();
        let first = Run::from(first.wait_with_output().unwrap());
        assert!(first.stderr.contains("[x] two") && first.stderr.contains("[>] three"), "{}", first.stderr);
        assert_eq!(first.stderr.contains("last committed step"), signal == Signal::INT);

        let second = Run::from(solve().wait_with_output().unwrap());
        assert!(second.stderr.contains("own check: `done` exists."), "{}", second.stderr);
        assert_eq!(*asked.lock().unwrap(), ["plan", "one", "two", "three", "three"]);
        assert_eq!(std::fs::read_to_string(format!("{folder}/log")).unwrap(), "zero\none\ntwo\nthree\n");
        assert_eq!(std::fs::read_dir(lab.outside("state/evolve/solve")).unwrap().count(), 0);
    }
}

#[test]
fn small_talk_goes_past_the_engine_and_a_failed_check_applies_nothing() {
    let student = Student::start(|chat| match chat.system().as_str() {
        "" => Say::text("Hello!"),
        _ if is_asked_to_plan(chat) => plan(),
        _ => say(json!({"command": "touch wrong"})),
    });
    let lab = Lab::new(&student, "[run]\nagent = 'strict'\nturns = 5");
    let folder = job(&lab);
    let solve = |args: &[&str]| {
        let mut command = lab.command(&[&["solve", "--json", "--dir", &folder], args].concat());
        Run::from(command.env("XDG_STATE_HOME", lab.outside("state")).output().unwrap())
    };
    assert_eq!(solve(&["Hi there, how are you?"]).lines()[0]["answer"], "Hello!");
    assert_eq!(student.requests().len(), 1);
    let run = solve(&["Hi, make it right", "--check", "test -e right", "--apply"]);
    assert_eq!(
        json!([run.code, run.lines()[0]["passed"], run.lines()[0]["applied"]]),
        json!([1, false, false])
    );
}

#[test]
fn the_first_racer_to_pass_the_oracle_wins_and_the_rest_stop() {
    let student = Student::start(|chat| match chat.turn() {
        0 if chat.mentions(SLOW_STRATEGY) => Say::bash("touch slow; sleep 600"),
        0 if chat.body["seed"].is_u64() => Say::bash("sleep 2; touch right"),
        0 => Say::bash("touch wrong"),
        _ => Say::text("Done."),
    });
    let lab = Lab::new(&student, "slots = 5");
    let folder = job(&lab);
    let solve = |racers| {
        [
            "solve",
            "Do it.",
            "--harness",
            "bare",
            "--dir",
            &folder,
            "--check",
            "test -e right",
            "--race",
            racers,
        ]
    };
    let solution = lab.json(&solve("5")).remove(0);
    assert_eq!(
        json!([solution["winner"], solution["passed"], solution["changed"]]),
        json!([5, true, ["right"]])
    );
    let instructions = student.requests().into_iter().map(|body| Chat { body }.instruction());
    assert_eq!(std::collections::BTreeSet::from_iter(instructions).len(), 5);
    assert!(lab.refused(&solve("6")).contains("5 slots"));
}

#[test]
fn a_scored_race_shares_the_budget_counts_the_losers_and_never_asks_the_verifier() {
    // The racer that would pass the hidden verifier is not the first to pass its own check.
    let student = Student::start(|chat| match (is_asked_to_plan(chat), chat.mentions(SLOW_STRATEGY)) {
        (true, _) => say(json!({"steps": ["one", "two", "three"], "check": {"exists": "."}})),
        (_, true) => say(json!({"command": format!("{SOLVE}; sleep 600")})),
        _ => say(json!({"command": "sleep 0.5"})),
    });
    let lab = Lab::with_splits(&student, "[run]\nturns = 8\ntokens = 1000", [1, 0, 0, 0]);
    let args = ["compare", "bare", "bare", "--agent", "strict", "--race", "1,2", "--attempts", "1"];
    let compared = lab.json(&args).remove(0);
    assert_eq!(
        json!([compared["after"]["name"], compared["tasks"][0]["after"]["hits"]]),
        json!(["bare (strict, race of 2)", 0])
    );
    let requests = student.requests();
    let raced = Vec::from_iter(requests.iter().filter(|it| it["max_tokens"].as_u64() <= Some(500)));
    let prompt_tokens: usize = raced.iter().map(|body| body.to_string().len() / 4).sum();
    assert_eq!((raced.len(), &compared["after"]["cost"]["prompt_tokens"]), (6, &json!(prompt_tokens)));
}

#[test]
fn an_evolution_runs_under_strict_and_may_change_its_prompts() {
    let student = Student::start(|chat| match is_asked_to_plan(chat) {
        true => plan(),
        false => say(json!({"command": if chat.mentions(NUDGE) { SOLVE } else { "cat MARKER" }})),
    });
    let lab = Lab::with_splits(&student, &format!("{FIXED}[run]\nagent = 'strict'\nturns = 4"), [1, 3, 1, 0]);
    let brief = lab.ok(&["brief"]).stdout;
    assert!(
        brief.contains("fewest_phases") && brief.contains("(plans 3 steps)") && !brief.contains("MARKER")
    );
    assert_eq!(lab.offer("strict.toml", "fewest_fases = 2")["reason"], "syntax_error");
    assert_eq!(lab.offer("strict.toml", &format!("act = '{NUDGE}'"))["verdict"], "accepted");
    lab.configure(&student, FIXED);
    lab.write("strict.toml", "deepest = 2");
    assert_eq!(
        lab.json(&["cycle", "--phase", "A", "--rerun", "--block", "strict.toml"])[0]["reason"],
        "outside_surface"
    );
}

#[test]
fn calibration_recovers_a_known_threshold_within_30_probes_and_sets_the_split() {
    for threshold in [3, 11, 40] {
        let student = Student::start(move |chat| {
            let question = chat.last();
            let links = question
                .lines()
                .filter_map(|line| line.strip_prefix("After ")?.strip_suffix('.')?.split_once(" comes "));
            let links = std::collections::HashMap::<_, _>::from_iter(links);
            let chain = std::iter::successors(question.split('`').nth(1), |word| links.get(word).copied());
            let content = Vec::from_iter(chain.take(threshold + 1)).join(" ");
            say(json!({"tool": "write", "path": "chain.txt", "content": content}))
        });
        let lab = Lab::with_splits(&student, "[run]\nturns = 1", [1, 0, 0, 0]);
        assert_eq!(lab.json(&["calibrate"])[0]["split_above"], threshold);
        assert_eq!(student.requests().len(), 30);
        let trial = lab.json(&["run", "--agent", "strict"]).remove(0);
        let conditions = &lab.json(&["trace", trial["id"].as_str().unwrap()])[0]["conditions"];
        assert_eq!(conditions["run.split_above"], threshold.to_string());
    }
}
