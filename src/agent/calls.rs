//! The tool calls of one reply: checked, shown to the blocks, run, and answered.

use std::time::Instant;

use serde_json::{Value, json};

use super::job::{Flow, stop};
use super::session::Session;
use super::step::UNFINISHED_CALL;
use super::tools::{self, ToolOutput};
use super::{Step, schema};
use crate::harness::host::wire;
use crate::model::{Message, ToolCall};

pub struct Batch {
    /// In Pi's shape.
    pub results: Vec<Value>,
    /// The model made no call, or every call asked to end the run.
    pub finished: bool,
}

/// A call, and its result if that was settled without running it.
struct Prepared {
    call: ToolCall,
    refusal: Option<ToolOutput>,
    blocked_by: Option<String>,
}

impl Session<'_, '_> {
    /// As in Pi, blocks see every call before any runs, unless one of the tools must run alone. Pi then runs
    /// them at once; here they run in order, so that a trial can be repeated.
    pub(super) async fn run_calls(&mut self, calls: &[ToolCall]) -> Flow<Batch> {
        let alone = calls.iter().any(|call| self.block_tools.get(&call.name) == Some(&true));
        let mut batch = Batch { results: Vec::new(), finished: true };
        for group in calls.chunks(if alone { 1 } else { usize::MAX }) {
            let mut prepared = Vec::new();
            for call in group {
                prepared.push(self.prepare(call.clone()).await?);
            }
            for prepared in prepared {
                self.answer(prepared, &mut batch).await?;
            }
        }
        Ok(batch)
    }

    async fn prepare(&mut self, mut call: ToolCall) -> Flow<Prepared> {
        self.emit("tool_execution_start", wire::about(&call, json!({"args": call.arguments}))).await?;
        let mut refusal = self.validate(&mut call).err().map(ToolOutput::error);
        if refusal.is_none() {
            let mut verdict =
                self.emit("tool_call", wire::about(&call, json!({"input": call.arguments}))).await?;
            if let Value::Object(arguments) = verdict["input"].take() {
                call.arguments = arguments;
            }
            if verdict["block"] == true {
                let terminate = verdict["terminate"] == true;
                refusal = Some(ToolOutput { terminate, ..ToolOutput::error(wire::text(&verdict["reason"])) });
            }
        }
        if let Some(refusal) = &refusal {
            self.emit("tool_execution_end", wire::execution_end(&call, &refusal.text, true)).await?;
        }
        Ok(Prepared { call, refusal, blocked_by: self.blocked_by.take() })
    }

    /// Brings the arguments into the tool's schema, or says why the call cannot run.
    fn validate(&self, call: &mut ToolCall) -> Result<(), String> {
        if let Some(fault) = &call.fault {
            return Err(fault.clone());
        }
        let Some(spec) = self.request.tools.iter().find(|tool| tool.name == call.name) else {
            let names: Vec<_> = self.request.tools.iter().map(|tool| tool.name.as_str()).collect();
            return Err(format!("There is no tool named {}. The tools are {}.", call.name, names.join(", ")));
        };
        let mut arguments = call.arguments.clone();
        if call.name == "edit" {
            tools::gather_edits(&mut arguments);
        }
        schema::conform_object(&mut arguments, &spec.parameters, "")
            .map_err(|problem| format!("Invalid arguments for {}: {problem}.", call.name))?;
        call.arguments = arguments;
        Ok(())
    }

    async fn answer(&mut self, prepared: Prepared, batch: &mut Batch) -> Flow {
        let Prepared { call, refusal, blocked_by } = prepared;
        let (output, ms, flow) = match refusal {
            Some(refusal) => (refusal, 0, Ok(())),
            None => {
                self.meter.check_time().map_err(stop)?;
                let started = Instant::now();
                let result = self.execute(&call).await;
                let elapsed = started.elapsed();
                self.meter.charge(elapsed);
                // A call that ends the trial is still part of its trace.
                let (output, flow) = match result {
                    Ok(mut output) => {
                        let flow = self.shape(&call, &mut output).await;
                        (output, flow)
                    }
                    Err(outcome) => (ToolOutput::error(UNFINISHED_CALL), Err(outcome)),
                };
                (output, elapsed.as_millis() as u64, flow)
            }
        };
        let ToolOutput { text, is_error, exit_code, terminate } = output;
        let shown = wire::tool_result(&call, &text, is_error);
        let ToolCall { id: call_id, name, arguments, .. } = call;
        let message = Message::ToolResult {
            call_id: call_id.clone(),
            name: name.clone(),
            text: text.clone(),
            is_error,
        };
        (self.record)(Step::Tool {
            call_id,
            name,
            arguments,
            output: text,
            is_error,
            exit_code,
            blocked_by,
            ms,
        });
        flow?;
        batch.finished &= terminate;
        batch.results.push(shown.clone());
        self.push(message, shown).await
    }

    async fn execute(&mut self, call: &ToolCall) -> Flow<ToolOutput> {
        if !self.block_tools.contains_key(&call.name) {
            let asked = call.arguments.get("timeout").and_then(Value::as_f64);
            return self.tools.run(call, self.meter.tool_time(asked)).await.map_err(stop);
        }
        self.host.exec_time = self.meter.tool_time(None);
        let result = self.host.run_tool(call).await;
        let result = self.absorb(result)?;
        Ok(ToolOutput {
            text: wire::text(&result["content"]),
            is_error: result["isError"] == true,
            exit_code: None,
            terminate: result["terminate"] == true,
        })
    }

    async fn shape(&mut self, call: &ToolCall, output: &mut ToolOutput) -> Flow {
        let event = self.emit("tool_result", wire::result_event(call, &output.text, output.is_error)).await?;
        output.text = wire::text(&event["content"]);
        output.is_error = event["isError"] == true;
        self.emit("tool_execution_end", wire::execution_end(call, &output.text, output.is_error))
            .await
            .map(drop)
    }
}
