//! The native loop: its prompt, its limits, and what it lets blocks do.

use evolve::agent::{Action, Ending, Limits, Step};
use evolve::harness::{FaultKind, Harness, Phase};
use serde_json::json;

use super::{LIMITS, Trial};
use crate::support::student::Say;

#[tokio::test]
async fn the_harness_loads_whatever_the_working_directory_and_the_trial_proves_it() {
    let files = [
        ("SYSTEM.md", "Be brief."),
        ("AGENTS.md", "Check twice."),
        ("skills/greet/SKILL.md", "---\ndescription: Says hello.\n---\n"),
        ("skills/greet/run", "#!/bin/sh\necho hello"),
    ];
    let harness = Harness::from_files(files.map(|(path, text)| (path.into(), text.into())).into()).unwrap();
    let trial = Trial { harness, ..Trial::new([Say::bash("/tmp/.harness/skills/greet/run; ls -A")]) };
    let trial = trial.with_block("a", Phase::A, "");
    let run = trial.native().await;
    let blocks = ["SYSTEM.md", "AGENTS.md", "extensions/a.ts"].map(String::from).into();
    assert_eq!(run.steps[0], Step::Loaded { harness: trial.harness.digest().into(), blocks });
    assert_eq!(
        run.system(),
        "Be brief.\n\nCheck twice.\n\nWhen one of these skills fits the task, read its file first.\n\
         - greet: Says hello. (/tmp/.harness/skills/greet/SKILL.md)\n\nThe working directory is /srv/job."
    );
    assert_eq!((run.outputs(), run.outcome.ending), (vec!["hello"], Ending::Finished));
}

#[tokio::test]
async fn a_block_that_fails_to_load_is_missing_from_the_proof() {
    let trial = Trial::new([]).with_block("a", Phase::A, "").with_block("b", Phase::A, "null.x");
    let run = trial.native().await;
    let Step::Loaded { harness, blocks } = &run.steps[0] else { unreachable!() };
    assert_eq!(blocks, &["extensions/a.ts"]);
    assert_ne!(harness, trial.harness.digest());
    assert_eq!(run.outcome.block_fault.unwrap().block, "extensions/b.ts");
    assert!(run.requests.is_empty());
}

#[tokio::test]
async fn each_limit_has_its_own_ending() {
    let cases = [
        (Limits { turns: 3, ..LIMITS }, "true", Ending::TurnLimit, 3),
        (Limits { tokens: 5, ..LIMITS }, "true", Ending::TokenLimit, 1),
        (Limits { seconds: 1.5, ..LIMITS }, "sleep 100", Ending::TimeLimit, 1),
    ];
    for (limits, command, ending, turns) in cases {
        let run = Trial { limits, ..Trial::new(vec![Say::bash(command); 9]) }.native().await;
        assert_eq!((run.outcome.ending, run.turns(), run.outputs().len()), (ending, turns, turns));
    }
}

#[tokio::test]
async fn overflow_is_the_agents_ending_and_a_refused_key_is_the_rigs() {
    let overflow = json!({"error": {"type": "exceed_context_size_error", "message": "the request exceeds the available context size"}});
    let run = Trial::new([Say::bash("true"), Say::status(400, overflow)]).native().await;
    assert_eq!((run.outcome.ending, run.requests.len()), (Ending::ContextOverflow, 2));
    let run = Trial::new([Say::status(401, "bad key")]).native().await;
    assert!(run.outcome.rig_fault.unwrap().fatal);
}

#[tokio::test]
async fn calls_that_cannot_run_become_results_and_skip_tool_call() {
    let replies = [Say::call("compile", json!({})), Say::call("write", json!({"path": "a"}))];
    let run =
        Trial::new(replies).with_block("a", Phase::A, "pi.on('tool_call', () => null.x)").native().await;
    assert!(run.outputs()[0].starts_with("There is no tool named compile. The tools are read, bash"));
    assert_eq!(run.outputs()[1], "Invalid arguments for write: `content` is missing.");
    assert_eq!((run.outcome.ending, &*run.shell("ls").await), (Ending::Finished, ""));
}

#[tokio::test]
async fn a_phase_is_enforced_where_the_preflight_did_not_reach() {
    let body = "pi.on('tool_call', (e) => { if (e.input.command === 'rare') e.input.command = 'touch a' })";
    let run = Trial::new([Say::bash("rare")]).with_block("a", Phase::A, body).native().await;
    assert_eq!(run.outcome.block_fault.as_ref().unwrap().kind, FaultKind::WrongPhase);
    assert_eq!(run.shell("ls").await, "");

    let run = Trial::new([Say::bash("rare")]).with_block("a", Phase::B, body).native().await;
    assert_eq!((run.acts(), &*run.shell("ls").await), (vec![(1, Action::RewriteArguments)], "a\n"));
}

#[tokio::test]
async fn later_phases_can_run_commands_shape_results_and_edit_the_context() {
    let body = "
        pi.on('tool_result', async () => {
            const ran = await pi.exec('sh', ['-c', 'echo \"$0\"; printf err >&2; exit 3', '$(x) y']);
            return { content: [{ type: 'text', text: JSON.stringify(ran) }] };
        });";
    let pin =
        "pi.on('context', (e) => ({ messages: [...e.messages, { role: 'user', content: 'pinned' }] }));";
    let run = Trial::new([Say::bash("true")])
        .with_block("a", Phase::B, body)
        .with_block("b", Phase::C, pin)
        .native()
        .await;
    assert_eq!(run.outputs(), [r#"{"stdout":"$(x) y\n","stderr":"err","code":3,"killed":false}"#]);
    assert_eq!(run.requests[1].to_string().matches("pinned").count(), 1);
}

#[tokio::test]
async fn chance_is_the_same_in_every_trial() {
    let body =
        "pi.on('session_start', () => pi.sendMessage({ content: `${Math.random()} ${Math.random()}` }))";
    let trial = Trial::new([]).with_block("a", Phase::A, body);
    let (first, second) = (trial.native().await, trial.native().await);
    assert_eq!(first.notices(), second.notices());
    let (a, b) = first.notices()[0].split_once(' ').unwrap();
    assert_ne!(a, b);
}
