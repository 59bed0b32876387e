//! Real Pi in the sandbox. `scripts/install-pi.sh` installs it.

use evolve::agent::pi::{self, Kit};
use evolve::agent::{Ending, Limits, Step};
use evolve::harness::{FaultKind, Harness, Phase, header};
use evolve::model::ToolFormat;
use serde_json::json;

use super::stock::{self, Case};
use super::{LIMITS, Run, Trial, stock_later};
use crate::harness::{stock_blocks, stock_dir};
use crate::support::parts::has_part;
use crate::support::student::Say;
use crate::task_folder::{TaskFolder, has_docker};

pub fn kit() -> Option<Kit> {
    let kit = Kit::find().ok();
    has_part(kit.is_some(), "scripts/install-pi.sh");
    kit
}

impl Trial {
    fn with_node_options(mut self, options: &str) -> Self {
        self.environment.env.insert("NODE_OPTIONS".into(), options.into());
        self
    }

    async fn pi(&self, kit: &Kit) -> Run {
        self.run(async |job, record| pi::run(kit, job, record).await).await
    }
}

impl Run {
    /// The steps without what the two agents word or time in their own ways.
    fn outline(&self) -> Vec<String> {
        self.pick(|step| {
            Some(match step {
                Step::Start { instruction, tools, workdir, .. } => {
                    let mut names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
                    names.sort();
                    format!("start {instruction} {names:?} {workdir}")
                }
                Step::Reply(_) => "reply".into(),
                Step::Tool { name, arguments, is_error, exit_code, blocked_by, .. } => {
                    format!("{name} {arguments:?} {is_error} {exit_code:?} {blocked_by:?}")
                }
                other => format!("{other:?}"),
            })
        })
    }

    /// The role of each message of the last request.
    fn roles(&self) -> Vec<&str> {
        let messages = self.requests.last().unwrap()["messages"].as_array().unwrap();
        messages.iter().map(|message| message["role"].as_str().unwrap()).collect()
    }
}

async fn assert_same(kit: &Kit, trial: &Trial, name: &str) -> Run {
    let (native, pi) = tokio::join!(trial.native(), trial.pi(kit));
    assert_eq!(pi.outcome, native.outcome, "{name}");
    assert_eq!(pi.outline(), native.outline(), "{name}");
    assert_eq!(pi.roles(), native.roles(), "{name}");
    pi
}

#[tokio::test]
async fn each_stock_block_acts_at_the_same_points_in_both_agents() {
    let Some(kit) = kit() else { return };
    for (index, Case { block, trial, acts, .. }) in
        stock::cases().into_iter().chain(stock_later::cases()).enumerate()
    {
        assert_eq!(assert_same(&kit, &trial, &format!("{index}: {block}")).await.acts(), acts);
    }
}

#[tokio::test]
async fn events_and_queued_messages_come_in_the_same_order_in_both_agents() {
    let Some(kit) = kit() else { return };
    let events = "session_start input before_agent_start agent_start turn_start tool_execution_start \
                  tool_call tool_result tool_execution_end turn_end agent_end agent_before_settle";
    let log = format!(
        "const api = pi, seen = [];
         for (const name of '{events}'.split(' ')) api.on(name, (e) => void seen.push(name + (e.turnIndex ?? '')));
         pi.on('message_end', (e) => void (e.message.role === 'system' || seen.push(e.message.role)));
         pi.events.on('context', () => void seen.push('context'));
         let told = false;
         pi.on('agent_before_settle', () => {{ if (!told) pi.sendMessage({{ content: seen.join(' ') }}); told = true }});"
    );
    let send = "
        const once = (name, act, api = pi) => { let done; api.on(name, () => { if (done) return; done = true; return act() }) };
        const say = (content, options) => pi.sendMessage({ customType: 't', content, display: true }, options);
        once('session_start', () => say('opening'));
        once('input', () => ({ action: 'transform', text: 'Do the other job.' }));
        once('before_agent_start', () => ({ message: { customType: 't', content: 'briefing', display: true } }));
        once('tool_call', () => { say('first'); say('second'); say('later', { deliverAs: 'followUp' }) });
        once('turn_end', () => ({ entries: [{ type: 'custom_message', customType: 't', content: 'entry', display: true }] }));
        once('agent_end', () => pi.sendUserMessage('again', { deliverAs: 'followUp' }));";
    let trial = Trial::new([Say::bash("true"), Say::call("compile", json!({}))]);
    let trial =
        trial.with_block("context", Phase::C, "pi.on('context', () => pi.events.emit('context', null))");
    let trial = trial.with_block("log", Phase::A, &log).with_block("send", Phase::A, send);
    let run = assert_same(&kit, &trial, "order").await;
    assert_eq!(run.notices()[..7], ["opening", "briefing", "entry", "first", "second", "later", "again"]);
}

#[tokio::test]
async fn several_calls_in_a_reply_and_a_broken_one_go_the_same_way_in_both_agents() {
    let Some(kit) = kit() else { return };
    let calls = |calls: &[(&str, &str)]| {
        let call = |&(name, command): &(&str, &str)| {
            format!("<tool_call>{}</tool_call>", json!({"name": name, "arguments": {"command": command}}))
        };
        Say::text(calls.iter().map(call).collect::<String>())
    };
    let mut harness = Harness::bare();
    for (name, source) in
        stock_blocks().into_iter().filter(|(_, source)| header(source, "phase") == Some("A"))
    {
        harness = harness.with_block(&format!("extensions/{name}.ts"), &source).unwrap();
    }
    let replies = [
        calls(&[("bash", "touch a"), ("bash", "ls")]),
        Say::text(r#"<tool_call>{"name": "bash", "arguments": {"command": "touch cu"#),
        calls(&[("bash", "touch b"), ("finish", "")]),
        calls(&[("bash", "ls"), ("finish", "")]),
    ];
    let run = assert_same(&kit, &Trial { harness, ..Trial::new(replies) }, "batches").await;
    assert_eq!((run.outputs().len(), run.outputs()[6]), (7, "Finished."));
    assert_eq!(run.shell("ls").await, "b\n");
}

#[tokio::test]
async fn later_phases_act_the_same_in_both_agents() {
    let Some(kit) = kit() else { return };
    let body = "
        pi.on('tool_call', (e) => { e.input.command += ' rewritten' });
        pi.on('tool_result', async (e) => {
            const ran = await pi.exec('pwd', []);
            return { content: [{ type: 'text', text: e.content[0].text.trim() + ' in ' + ran.stdout }] };
        });";
    let pin = "pi.on('context', (e) => ({ messages: [...e.messages, { role: 'user', content: 'pinned', timestamp: 0 }] }));";
    let trial =
        Trial::new([Say::bash("echo")]).with_block("a", Phase::B, body).with_block("b", Phase::C, pin);
    let run = assert_same(&kit, &trial, "later").await;
    assert_eq!(run.outputs(), ["rewritten in /srv/job\n"]);
}

#[tokio::test]
async fn the_whole_harness_loads_and_every_tool_works() {
    let Some(kit) = kit() else { return };
    let mut files = Harness::load(&stock_dir()).unwrap().files().clone();
    files.insert("SYSTEM.md".into(), "Be brief.".into());
    files.insert("skills/greet/SKILL.md".into(), "---\nname: greet\ndescription: Says hello.\n---\n".into());
    let replies = [
        Say::call("write", json!({"path": "a.txt", "content": "one"})),
        Say::call(
            "edit",
            json!({"path": "a.txt", "edits": "[{\"oldText\": \"one\", \"newText\": \"two\nthree\"}]"}),
        ),
        Say::call("read", json!({"path": "a.txt"})),
        Say::call("grep", json!({"pattern": "thr"})),
        Say::call("find", json!({"pattern": "*.txt"})),
        Say::call("ls", json!({})),
        Say::bash("sleep 1000 >/dev/null 2>&1 & echo $! >/tmp/server"),
    ];
    let trial = Trial { harness: Harness::from_files(files).unwrap(), ..Trial::new(replies) };
    let run = assert_same(&kit, &trial, "whole").await;
    assert_eq!(
        run.steps[0],
        Step::Loaded { harness: trial.harness.digest().into(), blocks: trial.harness.blocks() }
    );
    assert!(["Be brief.", "three steps", "Says hello."].iter().all(|text| run.system().contains(text)));
    assert_eq!(run.outputs()[2..6], ["two\nthree", "a.txt:2: three", "a.txt", "a.txt"]);
    assert_eq!(run.shell("kill -0 $(cat /tmp/server) && ls -A . /tmp/.pi/ 2>/dev/null").await, ".:\na.txt\n");
}

#[tokio::test]
async fn an_instruction_stays_text() {
    let Some(kit) = kit() else { return };
    for instruction in ["- do x", "@/etc/passwd 'a' \"b\" $(touch c)"] {
        let run = Trial { instruction: instruction.into(), ..Trial::new([]) }.pi(&kit).await;
        assert_eq!(run.requests[0]["messages"][1]["content"], instruction);
        assert_eq!((run.outcome.ending, &*run.shell("ls -A").await), (Ending::Finished, ""));
    }
}

#[tokio::test]
async fn a_student_with_no_tools_of_its_own_can_drive_pi() {
    let Some(kit) = kit() else { return };
    let replies = [Say::text("```bash\ntouch a; false\n```")];
    let run = Trial { tool_format: ToolFormat::Text, ..Trial::new(replies) }.pi(&kit).await;
    assert_eq!(run.shell("ls").await, "a\n");
    assert!(run.requests[1].to_string().contains("Error:\\n"));
}

#[tokio::test]
async fn a_model_error_or_overflow_is_never_a_success() {
    let Some(kit) = kit() else { return };
    let run = Trial::new([Say::status(401, "bad key")]).pi(&kit).await;
    assert!(run.outcome.rig_fault.unwrap().fatal);
    let overflow = json!({"error": {"type": "exceed_context_size_error", "message": "too long"}});
    let run = Trial::new([Say::bash("true"), Say::status(400, overflow)]).pi(&kit).await;
    assert_eq!((run.outcome.ending, run.requests.len()), (Ending::ContextOverflow, 2));
}

#[tokio::test]
async fn limits_hold() {
    let Some(kit) = kit() else { return };
    for (limits, command, ending) in [
        (Limits { turns: 2, tool_seconds: 0.3, ..LIMITS }, "sleep 100", Ending::TurnLimit),
        (Limits { tokens: 5, ..LIMITS }, "true", Ending::TokenLimit),
        (Limits { seconds: 2.0, ..LIMITS }, "sleep 100", Ending::TimeLimit),
    ] {
        let trial = Trial { limits, ..Trial::new(vec![Say::bash(command); 9]) };
        assert_eq!(assert_same(&kit, &trial, command).await.outcome.ending, ending);
    }
}

#[tokio::test]
async fn a_timer_that_the_task_gives_node_does_not_hold_the_trial_open() {
    let Some(kit) = kit() else { return };
    let trial = Trial {
        setup: "echo 'setInterval(() => {}, 100); console.log(\"stray\")' >/tmp/timer.js".into(),
        ..Trial::new([Say::bash("rm -r \"$PWD\"")])
    };
    let run = trial.with_node_options("--require /tmp/timer.js").pi(&kit).await;
    assert_eq!((run.outcome.ending, run.turns()), (Ending::Finished, 2));
}

#[tokio::test]
async fn each_failure_is_blamed_on_its_cause() {
    let Some(kit) = kit() else { return };
    let run = Trial::new([Say::bash("kill -9 $PPID")]).pi(&kit).await;
    assert_eq!((run.outcome.ending, run.outputs().len()), (Ending::KilledSandbox, 1));

    let run = Trial::new([]).with_node_options("--no-such-option").pi(&kit).await;
    assert!(run.outcome.rig_fault.unwrap().error.message.contains("--no-such-option"));

    for (kind, body) in [
        (FaultKind::Threw, "null.x"),
        (FaultKind::Threw, "pi.on('turn_end', () => { Promise.reject(new Error('floating')) })"),
        (FaultKind::WrongPhase, "pi.on('tool_call', (e) => { e.input.command = 'touch a' })"),
        (FaultKind::EndlessLoop, "pi.on('tool_call', () => new Promise(() => {}))"),
    ] {
        let run = Trial::new([Say::bash("true")]).with_block("a", Phase::A, body).pi(&kit).await;
        let fault = run.outcome.block_fault.as_ref().unwrap_or_else(|| panic!("{body}: {:?}", run.outcome));
        assert_eq!((fault.kind, &*fault.block, &*run.shell("ls").await), (kind, "extensions/a.ts", ""));
    }
}

#[tokio::test]
async fn pi_runs_in_docker_as_any_user_with_no_node_and_no_network() {
    let Some(kit) = kit().filter(|_| has_docker()) else { return };
    let task = TaskFolder::new().dockerfile("RUN useradd -m worker\nWORKDIR /home/worker");
    let task = task.with("task.toml", "[agent]\nuser = 'worker'\n[environment]\nmemory_mb = 512\n");
    let replies =
        [Say::bash("whoami; command -v node; ls /sys/class/net"), Say::call("find", json!({"pattern": "x"}))];
    let harness = Harness::load(&stock_dir()).unwrap();
    let trial = Trial { harness, environment: task.load().environment, ..Trial::new(replies) };
    assert_eq!(assert_same(&kit, &trial, "docker").await.outputs()[0].trim(), "worker\nlo");
}
