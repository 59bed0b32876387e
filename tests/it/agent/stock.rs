//! Where each stock block acts, given scripted replies.

use evolve::agent::Action::{self, BlockCall, Prompt, RefuseStop, RunTool, Steer};
use evolve::agent::{Ending, Limits};
use evolve::harness::Harness;
use evolve::model::ToolFormat;
use serde_json::json;

use super::{LIMITS, Trial, stock_later};
use crate::harness::stock_blocks;
use crate::support::student::Say;

pub struct Case {
    pub block: &'static str,
    pub trial: Trial,
    /// The turn and kind of each thing that the block does.
    pub acts: Vec<(u32, Action)>,
    pub turns: usize,
}

pub fn case(block: &'static str, budget: u32, replies: &[Say], acts: &[(u32, Action)], turns: usize) -> Case {
    let (_, source) = stock_blocks().into_iter().find(|(name, _)| name == block).unwrap();
    let harness = Harness::bare().with_block(&format!("extensions/{block}.ts"), &source).unwrap();
    let trial = Trial { harness, limits: Limits { turns: budget, ..LIMITS }, ..Trial::new(replies.to_vec()) };
    Case { block, trial, acts: acts.into(), turns }
}

pub fn cases() -> Vec<Case> {
    let (change, check, fail) = (|| Say::bash("echo 1 > a"), || Say::bash("cat a"), || Say::bash("false"));
    let write = || Say::call("write", json!({"path": "a", "content": "1"}));
    let (finish, done) = (|| Say::call("finish", json!({})), || Say::text("Done."));
    let drift = |count: usize| (0..count).map(|n| Say::bash(format!("echo {n}"))).collect::<Vec<_>>();
    let unknown = Say::call("compile", json!({}));
    vec![
        case("loop-guard", 40, &[fail(), fail(), fail(), fail()], &[(3, Steer), (4, BlockCall)], 5),
        case("loop-guard", 6, &[unknown.clone(), unknown], &[(2, Steer)], 3),
        case("loop-guard", 6, &[check(), change(), check()], &[], 4),
        case("verify-gate", 40, &[write(), finish(), check(), finish()], &[(2, RunTool), (4, RunTool)], 4),
        case(
            "verify-gate",
            40,
            &[write(), finish(), finish(), finish()],
            &[(2, RunTool), (3, RunTool), (4, RunTool)],
            4,
        ),
        case(
            "verify-gate",
            6,
            &[change(), Say::bash("finish"), check(), Say::bash("finish")],
            &[(2, BlockCall), (4, BlockCall)],
            4,
        ),
        case("verify-gate", 40, &[Say::bash("touch a; false"), finish()], &[(2, RunTool)], 3),
        case("stop-guard", 40, &[], &[(1, RefuseStop), (2, RefuseStop)], 3),
        case(
            "stop-guard",
            6,
            &[fail(), done(), change(), done(), check()],
            &[(2, RefuseStop), (4, RefuseStop)],
            6,
        ),
        case("stop-guard", 6, &[Say::bash("cat > a <<E\n1 > 0\nE\nawk '$1 > 0' a 2>&1")], &[], 2),
        case("stop-guard", 2, &[change()], &[], 2),
        case("orientation-gate", 6, &[change(), change()], &[(1, BlockCall)], 3),
        case("orientation-gate", 40, &[Say::bash("ls"), write()], &[], 3),
        case("stagnation-checkpoints", 6, &drift(5), &[(3, Steer), (4, Steer)], 6),
        case("stagnation-checkpoints", 20, &drift(17), &[(5, Steer), (10, Steer), (16, Steer)], 18),
        case("worked-example", 6, &[], &[(0, Prompt)], 1),
    ]
}

#[tokio::test]
async fn each_stock_block_acts_where_it_should() {
    for (index, Case { block, trial, acts, turns }) in
        cases().into_iter().chain(stock_later::cases()).enumerate()
    {
        let run = trial.native().await;
        assert_eq!(
            (run.acts(), run.turns(), run.outcome.ending),
            (acts, turns, Ending::Finished),
            "{index}: {block}"
        );
    }
}

#[tokio::test]
async fn the_worked_example_is_in_the_students_own_format() {
    let trial = cases().into_iter().find(|case| case.block == "worked-example").unwrap().trial;
    assert!(!trial.native().await.system().contains("notes.txt"));
    let run = Trial { tool_format: ToolFormat::Text, ..trial }.native().await;
    assert!(run.system().contains("```bash\nwc -l < notes.txt"));
}
