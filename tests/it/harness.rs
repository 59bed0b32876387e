//! The static check, the preflight and the stock blocks' files.

use std::path::{Path, PathBuf};

use evolve::harness::{self, FaultKind, Harness, Phase, header, inspect, preflight};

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
    let modes = "no_action unverified_finish false_success loop stagnation blind_edit tool_errors invented_path \
                 malformed_call context_overflow wrong_result";
    let mut all = Harness::bare();
    for (name, source) in stock_blocks() {
        let path = format!("extensions/{name}.ts");
        assert_eq!(header(&source, "phase"), Some(&*inspect(&path, &source).unwrap().phase.to_string()));
        assert!(header(&source, "summary").unwrap().ends_with('.'), "{name}");
        for target in header(&source, "targets").unwrap().split(", ") {
            assert!(modes.split_whitespace().any(|mode| mode == target), "{name}: {target}");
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
async fn powers_of_a_later_phase_are_refused_until_it_is_declared() {
    let tool = |name: &str, result: &str| {
        format!(
            "pi.registerTool({{ name: '{name}', description: '', parameters: {{ type: 'object' }}, execute: () => ({result}) }});"
        )
    };
    let ending = "{ content: [], terminate: true }";
    let cases = [
        (Phase::B, "pi.on('tool_call', (e) => { e.input.command = 'ls' })".into()),
        (Phase::B, "pi.on('tool_result', () => ({ isError: false }))".into()),
        (Phase::B, "pi.on('tool_result', (e) => { e.content[0].text = 'x' })".into()),
        (Phase::B, "pi.on('turn_end', () => pi.exec('ls', []))".into()),
        (Phase::B, "const api = pi; try { api.exec('ls', []) } catch {}".into()),
        (Phase::B, tool("hint", "{ content: [] }")),
        (Phase::B, tool("bash", ending)),
        (Phase::B, tool("one", ending) + &tool("two", ending)),
        (Phase::C, "const api = pi; api.on('context', (e) => ({ messages: e.messages.slice(-2) }))".into()),
    ];
    for (needed, body) in cases {
        let fault = rehearse(&block(Phase::A, &body)).await.unwrap_err();
        assert_eq!((fault.kind, &*fault.block), (FaultKind::WrongPhase, PATH), "{body}: {fault}");
        rehearse(&block(needed, &body)).await.unwrap();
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
