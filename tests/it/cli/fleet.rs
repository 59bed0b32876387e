//! Several servers with the same student.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::sync_channel;

use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::support::lab::{Lab, NUDGE, Run, obedient};
use crate::support::server::Server;
use crate::support::student::{Chat, Say, Student};

fn use_servers(lab: &Lab, urls: &[String], settings: &str) {
    lab.write(
        "evolve.toml",
        format!("[student]\napi = 'openai'\nbase_urls = {urls:?}\nmodel = 'scripted'\n{settings}"),
    );
}

/// Signs its call, and goes on only from a call of its own.
fn signing(name: &'static str) -> Student {
    Student::start(move |chat| match chat.turn() {
        0 => Say::bash(format!("echo {name}")),
        1 if chat.last() == name => Say::bash("touch done"),
        _ => Say::text("Done."),
    })
}

#[test]
fn each_trial_stays_on_one_server_and_each_side_is_spread_evenly() {
    let servers = [signing("left"), signing("right")];
    let lab = Lab::with_splits(&servers[0], "", [4, 0, 0, 0]);
    lab.write("child/AGENTS.md", NUDGE);
    use_servers(&lab, &servers.each_ref().map(Student::base_url), "[run]\nconcurrency = 2");
    let result = &lab.json(&["compare", "bare", "child", "--attempts", "2"])[0]["result"];
    assert_eq!([&result["before"]["pass_at_1"]["value"], &result["after"]["pass_at_1"]["value"]], [1.0, 1.0]);
    for server in &servers {
        let openings =
            server.requests().into_iter().map(|body| Chat { body }).filter(|chat| chat.turn() == 0);
        let (child, parent): (Vec<_>, Vec<_>) = openings.partition(|chat| chat.mentions(NUDGE));
        assert_eq!((parent.len(), child.len()), (4, 4));
    }
}

#[test]
fn a_server_that_goes_away_costs_no_trial() {
    let ((arrive, arrived), seen) = (sync_channel(100), AtomicUsize::new(0));
    let leaving = Student::start(move |chat| {
        if seen.fetch_add(1, SeqCst) == 1 {
            arrive.send(()).unwrap();
            std::thread::sleep(std::time::Duration::from_secs(5));
        }
        obedient(chat)
    });
    let staying = Student::start(obedient);
    let lab = Lab::with_splits(&staying, "", [0, 0, 0, 6]);
    use_servers(&lab, &[leaving.base_url(), staying.base_url()], "");
    let run = lab.command(&["run", "--harness", "bare", "--json"]).spawn().unwrap();
    arrived.recv().unwrap();
    drop(leaving);
    let run = Run::from(run.wait_with_output().unwrap());
    assert!(run.stderr.contains("Going on with the other servers"), "{}", run.stderr);
    assert_eq!(
        Vec::from_iter(run.lines().iter().map(|it| json!([it["status"], it["retry"]]))),
        vec![json!(["passed", 0]); 6]
    );
    assert_eq!(lab.json(&["run", "--harness", "bare", "--attempts", "2"]).len(), 12);
}

#[test]
fn servers_that_differ_are_refused() {
    let serve = |window: u32| {
        let models = json!({"data": [{"id": "scripted", "max_model_len": window}]});
        Server::start(Router::new().route("/v1/models", get(async move || Json(models))))
    };
    let (servers, student) = ([serve(4096), serve(8192)], Student::start(obedient));
    let lab = Lab::with_splits(&student, "", [1, 0, 0, 0]);
    use_servers(&lab, &servers.each_ref().map(|server| format!("{}/v1", server.url())), "");
    assert!(lab.refused(&["run"]).contains("differ: context_window was 4096 against 8192"));
}
