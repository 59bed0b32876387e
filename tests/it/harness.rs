//! The static check, the preflight and the stock blocks' files.

use std::path::{Path, PathBuf};

use evolve::format::label;
use evolve::harness::{self, FaultKind, Harness, Phase, header, inspect, preflight};
use evolve::trial::FailureMode;

const PATH: &str = "extensions/block.ts";

pub fn stock_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("harness")
}

/// The name and source of every stock block, the starting harness's included.
pub fn stock_blocks() -> Vec<(String, String)> {
    let files = ["extensions", "blocks"].map(|dir| std::fs::read_dir(stock_dir().join(dir)).unwrap());
    let read = |path: PathBuf| {
        (path.file_stem().unwrap().to_string_lossy().into(), std::fs::read_to_string(&path).unwrap())
    };
    files.into_iter().flatten().map(|entry| read(entry.unwrap().path())).collect()
}

pub fn block(phase: Phase, body: &str) -> String {
    format!("// phase: {phase}\nexport default function (pi: any) {{\n{body}\n}}\n")
}

async fn rehearse(source: &str) -> Result<(), harness::Fault> {
    let start = Harness::load(&stock_dir()).unwrap();
    preflight(&start.with_block(PATH, source).unwrap()).await
}

#[tokio::test]
async fn every_stock_block_is_sound_and_describes_itself() {
    let mut all = Harness::bare();
    for (name, source) in stock_blocks() {
        let path = format!("extensions/{name}.ts");
        assert_eq!(header(&source, "phase"), Some(&*inspect(&path, &source).unwrap().phase.to_string()));
        assert!(header(&source, "summary").unwrap().ends_with('.'), "{name}");
        for target in header(&source, "targets").unwrap().split(", ") {
            assert!(FailureMode::ALL.iter().any(|mode| label(mode) == target), "{name}: {target}");
        }
        all = all.with_block(&path, &source).unwrap();
    }
    preflight(&all).await.unwrap();
}

#[tokio::test]
async fn the_example_in_the_api_text_is_sound() {
    let example = harness::API.split("```").nth(1).unwrap().strip_prefix("ts\n").unwrap();
    rehearse(example).await.unwrap();
    let info = inspect(PATH, example).unwrap();
    assert_eq!((info.events, info.powers), (vec!["turn_end".into()], vec!["send messages".into()]));
}

#[tokio::test]
async fn the_example_in_the_manual_is_sound() {
    let manual = std::fs::read_to_string(stock_dir().join("../docs/harness.md")).unwrap();
    rehearse(manual.split("```").nth(1).unwrap().strip_prefix("ts\n").unwrap()).await.unwrap();
}

#[tokio::test]
async fn typescript_and_the_shimmed_imports_work() {
    let source = r#"
        import { ExtensionAPI, isToolCallEventType } from "@mariozechner/pi-coding-agent";
        import { StringEnum } from "@earendil-works/pi-ai";
        import type { Stats } from "node:fs";
        import { Type } from "typebox";
        enum Mood { Calm, Cross }
        class Tally { constructor(private count: number = Mood.Cross) {} }
        const extension = async (api: ExtensionAPI) => {
            new Tally();
            api.on("tool_call", (event, ctx) => ctx.ui.notify(`${isToolCallEventType("bash", event)}`));
            const parameters = Type.Object({ how: StringEnum(["well"]), why: Type.Optional(Type.String()) });
            if (parameters.required.join() !== "how") throw new Error("wrong schema");
            api.registerTool({ name: "done", description: "d", parameters, execute: () => ({ content: [], terminate: true }) });
        };
        export default extension;"#;
    rehearse(source).await.unwrap();
}

#[test]
fn what_would_reach_node_is_refused() {
    let bodies = [
        "process.exit(1)",
        "require('fs')",
        "fetch('x')",
        "eval('1')",
        "new Function('1')",
        "globalThis.x = 1",
        "import('node:fs')",
        "import.meta.url",
        "setInterval(() => {}, 1)",
        "Reflect.get(pi, 'x')",
        "(() => {}).constructor('1')",
        "pi.on['con' + `structor`]",
        "const { constructor: make } = pi.on",
        "let make; ({ constructor: make } = pi.on)",
        "const key = 'constructor'; pi.on[key]",
        "Object.getPrototypeOf(pi)",
        "pi.on('user_bash', () => {})",
        "const name = 'turn_end'; pi.on(name, () => {})",
        "(pi as any).registerProvider('x', {})",
        "pi.on('turn_end', (_, c) => c.sessionManager)",
    ];
    let headers = [
        "import fs from 'node:fs';",
        "import './other.ts';",
        "export * from 'node:child_process';",
        "import { createBashTool } from '@earendil-works/pi-coding-agent'; createBashTool();",
        "import * as all from 'typebox'; all.Type;",
        "declare const process: any; process.env;",
        "import fs = require('fs'); fs.rmSync('x');",
        "// phase: D",
    ];
    let sources = bodies.map(|body| block(Phase::C, body)).into_iter();
    let headed = headers.map(|line| format!("{line}\n{}", block(Phase::C, "")));
    for source in sources.chain(headed).chain(["export const x = 1;".into()]) {
        assert_eq!(
            inspect(PATH, &source).map_err(|fault| fault.kind),
            Err(FaultKind::Unsupported),
            "{source}"
        );
    }
}

#[test]
fn a_syntax_error_names_its_line() {
    let fault = inspect(PATH, &block(Phase::A, "\nlet x = ;")).unwrap_err();
    assert_eq!(fault.kind, FaultKind::SyntaxError);
    assert!(fault.detail.contains("line 4"), "{fault}");
    assert_eq!(inspect(PATH, &"[".repeat(32_000)).unwrap_err().kind, FaultKind::SyntaxError);
}

#[tokio::test]
async fn a_block_has_the_powers_of_its_own_phase_and_no_others() {
    use Phase::{A, B, C};
    let tool = |name: &str, result: &str| {
        format!(
            "pi.registerTool({{ name: '{name}', description: '', parameters: {{ type: 'object' }}, execute: () => ({result}) }});"
        )
    };
    let (ending, working) = ("{ content: [], terminate: true }", "{ content: [] }");
    let once = |event: &str, act: &str| {
        format!(
            "const api = pi; let done; api.on('{event}', (e, ...rest) => {{ if (done) return; done = true; return {act} }})"
        )
    };
    let entries = "entries: [{ type: 'custom_message', content: 'x' }]";
    let cases: [(&[Phase], String); 22] = [
        (&[A], "pi.on('input', () => ({ action: 'transform', text: 'x' }))".into()),
        (&[A], "pi.on('before_agent_start', () => ({ systemPrompt: 'x' }))".into()),
        (&[A], once("turn_end", "api.sendMessage({ content: 'x' })")),
        (&[A], once("turn_end", &format!("{{ {entries} }}"))),
        (&[A], once("agent_before_settle", &format!("{{ {entries}, continue: true }}"))),
        (&[A], once("turn_end", "rest[0].abort()")),
        (&[A], once("tool_call", "{ block: true, terminate: true }")),
        (&[A], tool("done", ending)),
        (&[A, B], once("tool_call", "{ block: true }")),
        (&[B], "pi.on('tool_call', (e) => { e.input.command = 'ls' })".into()),
        (&[B], "pi.on('tool_result', () => ({ isError: false }))".into()),
        (&[B], "pi.on('tool_result', (e) => { e.content[0].text = 'x' })".into()),
        (&[B], "pi.on('turn_end', () => pi.exec('ls', []))".into()),
        (&[B], "const api = pi; try { api.exec('ls', []) } catch {}".into()),
        (&[B], tool("bash", working)),
        (&[B], tool("one", working) + &tool("two", working)),
        (&[B, C], tool("recall", working)),
        (&[B, C], once("turn_end", &tool("late", working))),
        (&[C], "pi.on('context', () => {})".into()),
        (&[C], "const api = pi; api.on('context', (e) => ({ messages: e.messages.slice(0, 1) }))".into()),
        (&[A, B, C], "pi.on('before_agent_start', () => {}); pi.on('tool_call', () => {})".into()),
        (&[A, B, C], "pi.on('tool_result', () => {}); pi.on('agent_before_settle', () => {})".into()),
    ];
    for (owners, body) in cases {
        for phase in [A, B, C] {
            let fault = rehearse(&block(phase, &body)).await.err();
            let expected = (!owners.contains(&phase)).then_some((FaultKind::WrongPhase, PATH));
            assert_eq!(
                fault.as_ref().map(|fault| (fault.kind, &*fault.block)),
                expected,
                "{phase}: {body}: {fault:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_history_that_no_server_would_take_is_the_blocks_fault() {
    for (messages, flaw) in [
        ("[]", "begin with a user message"),
        ("e.messages.filter((m) => m.role !== 'assistant')", "a result has lost its call"),
        ("e.messages.filter((m) => m.role !== 'toolResult')", "a call has lost its result"),
        ("[...e.messages, { role: 'system', content: 'x' }]", "`role`"),
        ("[...e.messages, null]", "`role`"),
        ("[...e.messages, { role: 'user' }]", "`content`"),
    ] {
        let body = format!("pi.on('context', (e) => ({{ messages: {messages} }}))");
        let fault = rehearse(&block(Phase::C, &body)).await.unwrap_err();
        assert!(fault.block == PATH && fault.detail.contains(flaw), "{messages}: {fault}");
    }
}

#[tokio::test]
async fn the_preflight_names_each_kind_of_broken_block() {
    use FaultKind::{EndlessLoop, OutOfMemory, Threw, TooLarge, Unsupported};
    let cases = [
        (Threw, "throw new Error('at load')"),
        (Threw, "pi.on('session_shutdown', (e) => e.missing.field)"),
        (
            Threw,
            "pi.on('tool_execution_start', (e) => { if (e.toolName === 'compile') e.args.command.trim() })",
        ),
        (Threw, "pi.on('turn_end', () => { Promise.reject(new Error('floating')) })"),
        (Threw, "pi.events.on('evolve:budget', (b) => b.missing.field)"),
        (Threw, "pi.on('turn_end', () => pi.sendUserMessage('no delivery'))"),
        (Threw, "JSON.stringify = () => ''"),
        (EndlessLoop, "for (;;) {}"),
        (EndlessLoop, "pi.on('tool_call', () => { for (;;) { try { for (;;) {} } catch {} } })"),
        (EndlessLoop, "pi.on('turn_start', () => new Promise(() => {}))"),
        (
            EndlessLoop,
            "const spin = () => { for (let i = 0; i < 9999; i++); Promise.resolve().then(spin, spin) }; spin()",
        ),
        (EndlessLoop, "pi.on('input', () => /^(a+)+$/.test('a'.repeat(60) + 'b'))"),
        (EndlessLoop, "pi.on('agent_end', () => pi.sendUserMessage('more', { deliverAs: 'followUp' }))"),
        (
            OutOfMemory,
            "const all = []; pi.on('turn_end', () => { for (;;) all.push('x'.repeat(1e6) + all.length) })",
        ),
        (OutOfMemory, "const all = []; for (;;) all.push({ a: [all.length] })"),
        (OutOfMemory, "let text = 'x'; for (;;) text += text"),
        (OutOfMemory, "const deeper = (n) => deeper(n + 1) + 1; pi.on('agent_start', () => deeper(0))"),
        (TooLarge, "pi.on('turn_end', () => pi.sendMessage({ content: 'x'.repeat(1e5) }))"),
        (Unsupported, "pi.on[['con', 'structor'].join('')]"),
        (Unsupported, "pi.on('turn_end', (...all) => all[1].compact())"),
    ];
    for (kind, body) in cases {
        let fault = rehearse(&block(Phase::A, body)).await.expect_err(body);
        assert_eq!((fault.kind, &*fault.block), (kind, PATH), "{body}: {fault}");
    }
}
