//! A trial's steps as a trajectory in the Agent Trajectory Interchange Format, which Harbor reads.
//!
//! ATIF refuses unknown keys at every level, so whatever it has no field for goes under `extra`.

use serde_json::{Value, json};

use super::Step;

use crate::model::{Reply, ToolSpec, Usage};

/// v1.8 only adds audio, and more readers accept v1.7.
const SCHEMA_VERSION: &str = "ATIF-v1.7";

/// What the steps do not say about their trial.
#[derive(Debug, Clone, Default)]
pub struct About {
    pub trial_id: String,
    pub model_name: Option<String>,
    /// Such as the task and its reward.
    pub extra: serde_json::Map<String, Value>,
}

pub fn trajectory(steps: &[Step], about: &About) -> Value {
    let mut agent = json!({"name": "evolve", "version": env!("CARGO_PKG_VERSION")});
    if let Some(name) = &about.model_name {
        agent["model_name"] = name.as_str().into();
    }
    let mut extra = Value::from(about.extra.clone());
    let mut written: Vec<Value> = Vec::new();
    let mut total = Usage::default();
    for step in steps {
        match step {
            Step::Loaded { harness, blocks } => {
                agent["extra"] = json!({"harness": harness, "blocks": blocks})
            }
            Step::Start { system, instruction, tools, workdir } => {
                agent["tool_definitions"] = tools.iter().map(ToolSpec::as_function).collect();
                extra["workdir"] = workdir.as_str().into();
                written.extend((!system.is_empty()).then(|| json!({"source": "system", "message": system})));
                written.push(json!({"source": "user", "message": instruction}));
            }
            Step::Reply(reply) => {
                total += reply.usage;
                written.push(agent_step(reply));
            }
            Step::Tool { call_id, name, arguments, output, is_error, exit_code, blocked_by, ms } => {
                // A result belongs to the step of its call. A call that no reply made gets a step of its own.
                let caller = written.iter().rposition(|step| step["source"] == "agent").filter(|at| {
                    let mut calls = written[*at]["tool_calls"].as_array().into_iter().flatten();
                    calls.any(|call| call["tool_call_id"] == *call_id)
                });
                let caller = caller.unwrap_or_else(|| {
                    let call =
                        json!({"tool_call_id": call_id, "function_name": name, "arguments": arguments});
                    written.push(
                        json!({"source": "agent", "message": "", "llm_call_count": 0, "tool_calls": [call]}),
                    );
                    written.len() - 1
                });
                let details = json!({
                    "arguments_as_run": arguments,
                    "is_error": is_error,
                    "exit_code": exit_code,
                    "blocked_by": blocked_by,
                    "ms": ms,
                });
                let result = json!({"source_call_id": call_id, "content": output, "extra": details});
                push(&mut written[caller]["observation"]["results"], result);
            }
            Step::Notice { text } => {
                written.push(json!({"source": "user", "message": text, "extra": {"from_harness": true}}));
            }
            Step::Acted { block, event, action, turn } => {
                push(
                    &mut extra["block_actions"],
                    json!({"block": block, "event": event, "action": action, "turn": turn}),
                );
            }
            Step::Plan(entry) => push(&mut extra["plan_log"], json!(entry)),
            Step::End { ending } => extra["ending"] = json!(ending),
        }
    }
    if written.is_empty() {
        // The format needs a step, and a trial that never reached its agent is still a trial.
        written.push(json!({"source": "system", "message": "The trial has no conversation."}));
    }

    for (at, step) in written.iter_mut().enumerate() {
        step["step_id"] = (at + 1).into();
    }
    json!({
        "schema_version": SCHEMA_VERSION,
        "session_id": about.trial_id,
        "agent": agent,
        "steps": written,
        "final_metrics": {
            "total_prompt_tokens": total.prompt_tokens,
            "total_completion_tokens": total.output_tokens,
            "total_cached_tokens": total.cached_tokens,
            "total_steps": written.len(),
        },
        "extra": extra,
    })
}

fn agent_step(reply: &Reply) -> Value {
    let message = &reply.message;
    let mut step = json!({
        "source": "agent",
        "message": message.text,
        "llm_call_count": 1,
        "metrics": {
            "prompt_tokens": reply.usage.prompt_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "cached_tokens": reply.usage.cached_tokens,
            "extra": reply.timing,
        },
        "extra": {"finish": reply.finish, "repairs": reply.repairs},
    });
    if !message.reasoning.is_empty() {
        step["reasoning_content"] = message.reasoning.as_str().into();
    }
    for call in &message.calls {
        let mut written =
            json!({"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments});
        if let Some(fault) = &call.fault {
            written["extra"] = json!({"fault": fault});
        }
        push(&mut step["tool_calls"], written);
    }
    step
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        absent => *absent = json!([item]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{Action, Ending};
    use crate::model::{Assistant, ToolCall};

    fn reply(call_ids: &[&str]) -> Step {
        let call = |id: &&str| ToolCall {
            id: (*id).into(),
            name: "ls".into(),
            arguments: Default::default(),
            fault: None,
        };
        Step::Reply(Reply {
            message: Assistant { calls: call_ids.iter().map(call).collect(), ..Assistant::default() },
            usage: Usage { prompt_tokens: 100, cached_tokens: 60, output_tokens: 5 },
            ..Reply::default()
        })
    }

    fn result(call_id: &str) -> Step {
        Step::Tool {
            call_id: call_id.into(),
            name: "ls".into(),
            arguments: Default::default(),
            output: format!("from {call_id}"),
            is_error: false,
            exit_code: Some(0),
            blocked_by: None,
            ms: 1,
        }
    }

    #[test]
    fn results_sit_in_the_step_of_their_call_and_metrics_are_objects_on_replies_only() {
        let steps = [
            Step::Loaded { harness: "abc".into(), blocks: vec!["extensions/a.ts".into()] },
            Step::Start {
                system: "S".into(),
                instruction: "I".into(),
                tools: Vec::new(),
                workdir: "/app".into(),
            },
            reply(&["a", "b"]),
            result("a"),
            Step::Acted { block: "a.ts".into(), event: "tool_result".into(), action: Action::Steer, turn: 1 },
            Step::Notice { text: "Check.".into() },
            result("b"),
            result("unasked"),
            reply(&[]),
            Step::End { ending: Ending::Finished },
        ];
        let document = trajectory(&steps, &About::default());
        let steps = document["steps"].as_array().unwrap();
        let column = |field: &str| steps.iter().map(|step| step[field].clone()).collect::<Value>();
        assert_eq!(column("step_id"), json!([1, 2, 3, 4, 5, 6]));
        assert_eq!(column("source"), json!(["system", "user", "agent", "user", "agent", "agent"]));
        assert_eq!(steps[2]["observation"]["results"][1]["content"], "from b");
        assert_eq!(steps[2]["tool_calls"][0]["arguments"], json!({}));
        assert_eq!(steps[4]["tool_calls"][0]["tool_call_id"], "unasked");
        for step in steps {
            assert_eq!(
                step.get("metrics").map(Value::is_object),
                (step["llm_call_count"] == 1).then_some(true)
            );
        }
        assert_eq!(
            document["final_metrics"],
            json!({"total_prompt_tokens": 200, "total_completion_tokens": 10, "total_cached_tokens": 120, "total_steps": 6})
        );
        assert_eq!(document["agent"]["extra"]["harness"], "abc");
        assert_eq!(document["extra"]["block_actions"][0]["action"], "steer");
        assert_eq!(document["extra"]["ending"], "finished");
    }

    #[test]
    fn a_trial_that_never_reached_its_agent_has_the_one_step_that_the_format_needs() {
        let document = trajectory(&[Step::End { ending: Ending::RigFault }], &About::default());
        assert_eq!(document["steps"][0]["step_id"], 1);
        assert_eq!(document["extra"]["ending"], "rig_fault");
    }
}
