use std::sync::Mutex;

use serde_json::{Value, json};

use super::CYCLE;
use crate::support::lab::{Lab, NUDGE, SOLVE, nudging_block, obedient};
use crate::support::student::{Chat, Say, Student};

const NEVER_ACTS: &str = "export default (pi: any) => pi.on('tool_call', (event: any) =>
  event.input.command === 'sl' ? { block: true, reason: 'No.' } : undefined);";
const WHOLE_FIXED: &str = "[gate]\nrule = 'fixed'\nstop_early = false\n";

fn steers_at_call(call: usize) -> String {
    format!(
        "export default (pi: any) => {{
  let calls = 0;
  pi.on('tool_call', () => {{
    if (++calls === {call}) pi.sendMessage({{ customType: 'steer', content: '{NUDGE}', display: true }});
  }});
}};"
    )
}

/// The requests on Val tasks after the first `skip` of all requests.
fn on_val(student: &Student, skip: usize) -> Vec<Chat> {
    let chats = student.requests().into_iter().skip(skip).map(|body| Chat { body });
    chats.filter(|chat| chat.instruction().contains("val-")).collect()
}

fn gate_trials(lab: &Lab, harness: &str) -> Vec<Value> {
    let mut trials = lab.json(&["show", harness, "--trials"]);
    trials.retain(|trial| trial["purpose"] == "gate");
    trials
}

fn a_block_that_never_acts_is_free(settings: &str) {
    let student = Student::start(|chat| match chat.turn() {
        0 => Say::bash("cat /proc/sys/kernel/random/uuid"),
        _ => Say::text("Done."),
    });
    let lab = Lab::with_splits(&student, settings, [2, 4, 1, 0]);
    let record = lab.offer("idle.ts", NEVER_ACTS);
    assert_eq!((&record["reason"], &record["effort"]["live"]), (&json!("no_gain"), &json!(2)), "{record}");
    let parent_trials = gate_trials(&lab, "start").len();
    assert_eq!(student.requests().len(), 2 * (2 + parent_trials));

    let asked = student.requests().len();
    let record = lab.offer("other.ts", NEVER_ACTS);
    assert_eq!((student.requests().len() - asked, on_val(&student, asked).len()), (2 * 2, 0));
    assert_eq!(
        (&record["effort"]["ties"], &record["effort"]["tools_rerun"]),
        (&json!(parent_trials), &json!(0))
    );
    let tie = &gate_trials(&lab, "A2")[0];
    assert_eq!(tie["blocks"]["extensions/other.ts"], 0);
    assert!(lab.ok(&["trace", tie["id"].as_str().unwrap()]).stdout.contains("Replay: the same as"));
}

fn a_late_block_makes_no_request_before_it_acts(settings: &str, call: usize) {
    let student = Student::start(move |chat| match chat.turn() {
        turn if turn < call => Say::bash(format!("echo {turn} >> log; ls -l log; date; time true")),
        // Only a sandbox in which every call ran again has the whole log.
        _ if chat.mentions(NUDGE) && !chat.mentions(SOLVE) => {
            Say::bash(format!("[ $(wc -l < log) = {call} ] && {SOLVE}"))
        }
        _ => Say::text("Done."),
    });
    let lab = Lab::with_splits(&student, &format!("{settings}\n[gate]\nrule = 'fixed'"), [1, 3, 1, 0]);
    let record = lab.offer("late.ts", &steers_at_call(call));
    assert_eq!(
        (&record["verdict"], &record["effort"]["replayed"]),
        (&json!("accepted"), &json!(3)),
        "{record}"
    );
    assert_eq!(
        (&record["effort"]["tools_rerun"], &record["effort"]["verifiers_rerun"]),
        (&json!(3 * call), &json!(3))
    );
    let (child, parent): (Vec<_>, Vec<_>) =
        on_val(&student, 0).into_iter().partition(|chat| chat.mentions(NUDGE));
    assert_eq!(parent.len(), gate_trials(&lab, "start").len() * (call + 1));
    assert_eq!((child.len(), child.iter().map(Chat::turn).min()), (3 * 2, Some(call)));

    let trial = &gate_trials(&lab, "A1")[0];
    let tokens = |cost: &Value| cost["output_tokens"].as_u64().unwrap();
    assert!(tokens(&trial["cost"]) > 2 * tokens(&trial["replay"]["paid"]), "{trial}");
}

#[test]
fn a_block_that_never_acts_costs_only_its_install_check() {
    a_block_that_never_acts_is_free("");
}

#[test]
fn a_block_that_acts_at_call_40_makes_no_request_before_it() {
    a_late_block_makes_no_request_before_it_acts("", 40);
}

#[test]
fn replay_works_under_pi() {
    if crate::agent::pi::kit().is_some() {
        a_block_that_never_acts_is_free("[run]\nagent = 'pi'\n");
        a_late_block_makes_no_request_before_it_acts("[run]\nagent = 'pi'\n", 6);
    }
}

#[test]
fn replayed_replies_count_against_the_limits() {
    let student = Student::start(|chat| match chat.mentions(NUDGE) && chat.turn() == 5 {
        true => Say::bash(SOLVE),
        false => Say::bash(format!("echo {}", chat.turn())),
    });
    let lab = Lab::with_splits(&student, "[run]\nturns = 5\n", [1, 3, 1, 0]);
    assert_eq!(lab.offer("late.ts", &steers_at_call(3))["reason"], "no_gain");
    let trials = gate_trials(&lab, "A1");
    assert!(trials.iter().all(|trial| trial["ending"] == "turn_limit" && trial["replay"]["replies"] == 3));
}

#[test]
fn a_reply_that_quotes_a_time_or_an_output_that_differs_gets_this_runs_value() {
    for (make, reused) in [("date +%T.%N", 2), ("cat /proc/sys/kernel/random/uuid", 1)] {
        let student = Student::start(move |chat| match chat.turn() {
            0 => Say::bash(format!("{make} | tee value")),
            1 => Say::bash(format!("echo {} > copy", chat.last().trim())),
            _ if chat.mentions(NUDGE) && !chat.mentions(SOLVE) => {
                Say::bash(format!("cmp value copy && {SOLVE}"))
            }
            _ => Say::text("Done."),
        });
        let lab = Lab::with_splits(&student, "", [1, 6, 1, 0]);
        assert_eq!(lab.offer("nudge.ts", &nudging_block(NUDGE))["verdict"], "accepted");
        let trials = gate_trials(&lab, "A1");
        assert!(
            trials.iter().all(|trial| trial["status"] == "passed" && trial["replay"]["replies"] == reused)
        );
    }
}

/// The block acts only where the student gives up, so a careless replay would redraw the failures alone.
#[test]
fn replayed_and_live_pass_rates_agree() {
    const TASKS: usize = 40;
    let on_giving_up = format!(
        "export default (pi: any) => pi.on('tool_call', (event: any) => {{
  if (event.input.command === 'echo giving up') pi.sendMessage({{ customType: 'a', content: '{NUDGE}', display: true }});
}});"
    );
    for (look, rescued, expected) in
        [("ls", 0.5, 0.65), ("cat /proc/sys/kernel/random/uuid", 0.0, 0.3), ("echo $RANDOM$RANDOM", 1.0, 1.0)]
    {
        let random = Mutex::new(fastrand::Rng::with_seed(7));
        let student = Student::start(move |chat| {
            let chance = |of: f64| chat.instruction().contains("val-") && random.lock().unwrap().f64() < of;
            match chat.turn() {
                0 => Say::bash(look),
                1 if chance(0.3) => Say::bash(SOLVE),
                1 => Say::bash("echo giving up"),
                2 if chat.mentions(NUDGE) && chance(rescued) => Say::bash(SOLVE),
                _ => Say::text("Done."),
            }
        });
        let lab = Lab::with_splits(&student, WHOLE_FIXED, [1, TASKS, 1, 0]);
        lab.offer("rescue.ts", &on_giving_up);
        let trials = gate_trials(&lab, "A1");
        assert!(trials.len() == 3 * TASKS && trials.iter().all(|trial| trial["replay"]["replies"] != 0));
        let rate =
            trials.iter().filter(|trial| trial["status"] == "passed").count() as f64 / trials.len() as f64;
        let margin = 3.0 * f64::sqrt(expected * (1.0 - expected) / trials.len() as f64);
        assert!((rate - expected).abs() <= margin, "{look}: {rate} against {expected} live");
    }
}

#[test]
fn a_block_unseen_on_dev_gains_nothing_from_outputs_that_drift() {
    let random = Mutex::new(fastrand::Rng::with_seed(7));
    let student = Student::start(move |chat| match chat.turn() {
        0 => Say::bash("cat /proc/sys/kernel/random/uuid"),
        1 if chat.instruction().contains("val-") && random.lock().unwrap().bool() => Say::bash("sl"),
        1 => Say::bash(SOLVE),
        _ => Say::text("Done."),
    });
    let lab = Lab::with_splits(&student, WHOLE_FIXED, [1, 10, 1, 0]);
    let record = lab.offer("useless.ts", NEVER_ACTS);
    assert_eq!((&record["fixed"], &record["broken"]), (&json!(0), &json!(0)));
    let trials = gate_trials(&lab, "A1");
    assert!(
        trials.iter().any(|trial| trial["status"] == "passed" && trial["replay"]["counts_as"] == "failed")
    );
}

#[test]
fn a_proposal_that_never_acts_goes_back_to_the_teacher() {
    let teacher = Student::start(|chat| {
        let block =
            if chat.mentions("never acts in any of the") { nudging_block(NUDGE) } else { NEVER_ACTS.into() };
        Say::text(format!(
            "<rationale>Because.</rationale>\n<file path=\"extensions/a.ts\">\n{block}\n</file>"
        ))
    });
    let student = Student::start(obedient);
    let settings = format!("[teacher]\napi = 'openai'\nmodel = 'm'\nbase_url = '{}'\n", teacher.base_url());
    let lab = Lab::with_splits(&student, &settings, [2, 6, 1, 0]);
    let run = lab.ok(&[&CYCLE[..], &["--cycles", "1", "--json"]].concat());
    assert!(run.stderr.contains("goes back to the teacher: it never acts"), "{}", run.stderr);
    assert_eq!(run.lines()[0]["verdict"], "accepted");
}

#[test]
fn nothing_is_replayed_when_replay_is_off_or_a_block_reads_the_clock() {
    let student = Student::start(obedient);
    let clock = format!("const began = Date.now();\n{}", nudging_block("Hm."));
    for (settings, block) in [("[gate]\nreplay = false\n", NEVER_ACTS), ("", &clock)] {
        let record = Lab::with_splits(&student, settings, [1, 3, 1, 0]).offer("a.ts", block);
        assert_eq!(record["effort"]["live"], record["trials"], "{record}");
    }
}

#[test]
fn a_block_that_raises_the_token_cost_is_named() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [1, 6, 1, 0]);
    lab.write("nudge.ts", nudging_block(NUDGE));
    let shown = lab.ok(&[&CYCLE[..], &["--block", "nudge.ts"]].concat()).stdout;
    for line in ["It raises the cost of a trial: prompt tokens from", "a false accept is at most 15%"] {
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn a_plan_comes_from_measured_trials_and_runs_none() {
    let student = Student::start(obedient);
    let lab = Lab::with_splits(&student, "", [2, 5, 1, 2]);
    assert!(lab.refused(&["plan"]).contains("no trials yet"));
    lab.offer("idle.ts", &nudging_block("Hm."));
    let asked = student.requests().len();
    let plan = lab.json(&["plan", "--gain", "0,30", "--val", "20"]).remove(0);
    let chances: Vec<f64> =
        plan["outlooks"].as_array().unwrap().iter().map(|it| it["accept_chance"].as_f64().unwrap()).collect();
    assert!(
        chances[0] <= 0.15 && chances[2] <= 0.15 && chances[0] < chances[1] && chances[1] < chances[3],
        "{plan}"
    );
    let first = &plan["outlooks"][0];
    let [low, high] = [0, 1].map(|end| first["accept_range"][end].as_f64().unwrap());
    assert!(low <= chances[0] && chances[0] < high && high - low < 0.1, "{first}");
    let seconds = first["trials"].as_f64().unwrap() * plan["seconds_per_trial"].as_f64().unwrap();
    assert!(seconds > 0.0 && (first["hours"].as_f64().unwrap() * 3600.0 - seconds).abs() < 1e-6);
    assert!(lab.ok(&["plan"]).stdout.contains("5 (yours)"));
    assert_eq!(student.requests().len(), asked);
}
