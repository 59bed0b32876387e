//! Plays a made-up session to a harness, so that a broken block costs no student time.

use serde_json::{Map, Value, json};

use super::host::{Budget, Halt, Host, Report, wire};
use super::{Action, Fault, FaultKind, Harness};
use crate::model::{Assistant, Finish, Reply, ToolCall, ToolSpec};

const INSTRUCTION: &str = "Make the tests pass.";
/// A block that still refuses after this many attempts to stop would never let a trial end.
const STOP_ATTEMPTS: u32 = 50;
/// Enough output to fill most of the made-up context window.
const FLOOD_LINES: u32 = 500;

/// Fails if a block does not load, throws, hangs, exhausts memory or oversteps its phase.
pub async fn preflight(harness: &Harness) -> Result<(), Fault> {
    super::strict::Settings::of(harness)?;
    // The short budget is overrun and the long one is not, so both sides of any threshold are reached.
    for (turns, native_tools) in [(6, false), (200, true)] {
        let mut rehearsal =
            Rehearsal { host: Host::new(None), messages: Vec::new(), tools: Vec::new(), turn: 0 };
        let budget = Budget { turns, tokens: 1000 * u64::from(turns), seconds: 600.0, native_tools };
        rehearsal.play(harness, budget).await.map_err(|halt| match halt {
            Halt::Block(fault) => fault,
            other => Fault::new(FaultKind::Threw, "extensions", format!("the host failed: {other:?}")),
        })?;
    }
    Ok(())
}

/// Each tool's name, arguments and result, and whether that is an error.
fn script() -> Vec<(&'static str, Value, &'static str, bool)> {
    let failing = ("bash", json!({"command": "python3 test.py"}), "FAIL\n\nCommand exited with code 1", true);
    let mut calls = vec![
        ("write", json!({"path": "a.py", "content": "x = 1\n"}), "Wrote 6 bytes to a.py.", false),
        ("ls", json!({}), "a.py\ntest.py", false),
        ("read", json!({"path": "a.py"}), "x = 1", false),
        ("read", json!({"path": "/path/to/b.py"}), "No such file: /path/to/b.py", true),
        ("grep", json!({"pattern": "x"}), "a.py:1:x = 1", false),
        ("find", json!({"pattern": "*.py"}), "a.py\ntest.py", false),
    ];
    calls.extend(std::iter::repeat_n(failing, 5));
    calls.extend([
        ("bash", json!({"command": "python3 test.py", "timeout": 5}), "ok", false),
        ("edit", json!({"path": "a.py", "edits": [{"oldText": "y", "newText": "2"}]}), "Not found.", true),
        ("edit", json!({"path": "a.py", "edits": [{"oldText": "1", "newText": "2"}]}), "Edited a.py.", false),
        ("bash", json!({"command": "echo done > out.txt"}), "(no output)", false),
    ]);
    calls
}

/// A value that fits a JSON Schema.
fn example(schema: &Value) -> Value {
    if let Some(value) = schema.get("const").or(schema["enum"].get(0)) {
        return value.clone();
    }
    if let Some(first) = schema["anyOf"].get(0) {
        return example(first);
    }
    match schema["type"].as_str() {
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(|(key, schema)| (key.clone(), example(schema))).collect::<Map<_, _>>().into()
        }
        Some("array") => json!([example(&schema["items"])]),
        Some("number" | "integer") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("a.py"),
    }
}

struct Rehearsal {
    host: Host<'static>,
    messages: Vec<Value>,
    /// Those that blocks have registered so far.
    tools: Vec<ToolSpec>,
    turn: u32,
}

impl Rehearsal {
    async fn play(&mut self, harness: &Harness, budget: Budget) -> Result<(), Halt> {
        self.host.load(harness, budget).await?;
        self.host.emit("session_start", json!({"reason": "startup"})).await?;
        self.host.emit("input", json!({"text": INSTRUCTION, "source": "interactive"})).await?;
        self.host
            .emit("before_agent_start", json!({"prompt": INSTRUCTION, "systemPrompt": "Use tools."}))
            .await?;
        self.host.emit("agent_start", json!({})).await?;
        self.push(wire::user(INSTRUCTION)).await?;

        self.call_registered().await?;
        for (name, arguments, output, is_error) in script() {
            self.call(name, arguments, Some((output, is_error))).await?;
        }
        let flood: String =
            (0..FLOOD_LINES).map(|line| format!("test {line} of the suite ... ok\n")).collect();
        self.call("bash", json!({"command": "python3 test.py -v"}), Some((&flood, false))).await?;
        self.call_refused("compile", Finish::Stop, "There is no tool named compile.").await?;
        self.call_refused("write", Finish::Length, "The call was cut off.").await?;
        self.call_registered().await?;
        self.stop().await?;
        self.host.emit("agent_settled", json!({"aborted": false})).await?;
        self.host.emit("session_shutdown", json!({"reason": "quit"})).await.map(drop)
    }

    async fn push(&mut self, message: Value) -> Result<(), Halt> {
        self.messages.push(message.clone());
        self.host.emit("message_end", json!({"message": message})).await.map(drop)
    }

    async fn reply(&mut self, message: Assistant, finish: Finish) -> Result<Value, Halt> {
        self.host.emit("turn_start", json!({"turnIndex": self.turn})).await?;
        self.host.emit("context", json!({"messages": self.messages})).await?;
        self.host.context_usage = json!({"tokens": 4096, "contextWindow": 8192, "percent": 50});
        let message = wire::assistant(&Reply { message, finish, ..Reply::default() });
        self.push(message.clone()).await?;
        Ok(message)
    }

    async fn end_turn(&mut self, message: Value, results: &[Value]) -> Result<(), Halt> {
        let event =
            wire::boundary(json!({"turnIndex": self.turn, "message": message, "toolResults": results}));
        self.turn += 1;
        self.host.emit("turn_end", event).await.map(drop)
    }

    async fn begin_call(
        &mut self,
        name: &str,
        arguments: Value,
        finish: Finish,
    ) -> Result<(ToolCall, Value), Halt> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let call = ToolCall { id: format!("call_{}", self.turn), name: name.into(), arguments, fault: None };
        let message =
            self.reply(Assistant { calls: vec![call.clone()], ..Assistant::default() }, finish).await?;
        self.host.emit("tool_execution_start", wire::about(&call, json!({"args": call.arguments}))).await?;
        Ok((call, message))
    }

    async fn end_call(
        &mut self,
        call: &ToolCall,
        message: Value,
        text: &str,
        is_error: bool,
    ) -> Result<(), Halt> {
        self.host.emit("tool_execution_end", wire::execution_end(call, text, is_error)).await?;
        let result = wire::tool_result(call, text, is_error);
        self.push(result.clone()).await?;
        self.end_turn(message, &[result]).await
    }

    /// One turn with one call. With no `canned` result, a block's own tool runs.
    async fn call(&mut self, name: &str, arguments: Value, canned: Option<(&str, bool)>) -> Result<(), Halt> {
        let (call, message) = self.begin_call(name, arguments, Finish::Stop).await?;
        let verdict =
            self.host.emit("tool_call", wire::about(&call, json!({"input": call.arguments}))).await?;
        if verdict["block"] == true {
            return self.end_call(&call, message, &wire::text(&verdict["reason"]), true).await;
        }
        let (text, is_error) = match canned {
            Some((text, is_error)) => (text.to_owned(), is_error),
            None => {
                let result = self.host.run_tool(&call).await?;
                (wire::text(&result["content"]), result["isError"] == true)
            }
        };
        self.host.emit("tool_result", wire::result_event(&call, &text, is_error)).await?;
        self.end_call(&call, message, &text, is_error).await
    }

    async fn call_registered(&mut self) -> Result<(), Halt> {
        self.tools.extend(self.host.reports.drain(..).filter_map(|report| match report {
            Report::Tool { spec, .. } => Some(spec),
            _ => None,
        }));
        for tool in self.tools.clone() {
            self.call(&tool.name, example(&tool.parameters), None).await?;
        }
        Ok(())
    }

    /// A call that is refused before `tool_call`, as a small model's calls often are.
    async fn call_refused(&mut self, name: &str, finish: Finish, refusal: &str) -> Result<(), Halt> {
        let (call, message) = self.begin_call(name, json!({}), finish).await?;
        self.end_call(&call, message, refusal, true).await
    }

    async fn stop(&mut self) -> Result<(), Halt> {
        let mut attempts = 0;
        loop {
            self.host.reports.clear();
            let claim = Assistant { text: "The tests pass.".into(), ..Assistant::default() };
            let message = self.reply(claim, Finish::Stop).await?;
            self.end_turn(message, &[]).await?;
            self.host.emit("agent_end", json!({"messages": self.messages})).await?;
            self.host.emit("agent_before_settle", wire::boundary(json!({}))).await?;
            let refuser = self.host.reports.iter().find_map(|report| match report {
                Report::Acted { block, action: Action::RefuseStop, .. } => Some(block),
                _ => None,
            });
            let Some(block) = refuser else { return Ok(()) };
            attempts += 1;
            if attempts == STOP_ATTEMPTS {
                let detail = format!(
                    "it refused to let the agent stop {STOP_ATTEMPTS} times running; bound its nudges"
                );
                return Err(Halt::Block(Fault::new(FaultKind::EndlessLoop, block, detail)));
            }
            self.host.emit("agent_start", json!({})).await?;
        }
    }
}
