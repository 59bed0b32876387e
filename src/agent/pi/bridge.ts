// The one extension that real Pi is started with. It installs the harness's blocks behind the watcher, reports
// what happens, and hands Pi's model requests to evolve. channel.rs is the other end.

import { appendFileSync, existsSync, readFileSync, unlinkSync, writeFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type Api, type Block, type Fields, type Watcher, install, toJson } from "../../harness/host/watch.ts";

interface Setup {
  blocks: Block[];
  events: string[];
  budget: Fields;
  harnessDir: string;
  toolSeconds: number;
}

interface Answer {
  status: number;
  contentType: string;
  body: string;
  secondsLeft: number;
}

const FOLDER = process.env.PI_BRIDGE_DIR;

function send(event: Fields): void {
  appendFileSync(`${FOLDER}/events`, `${toJson(event)}\n`);
}

/** Nothing else in Pi moves until evolve answers. If the trial is over, it never does. */
function ask(event: Fields): Answer {
  send(event);
  writeFileSync(`${FOLDER}/bell`, "\n", { flag: "r+" });
  const never = new Int32Array(new SharedArrayBuffer(4));
  while (!existsSync(`${FOLDER}/answer`)) Atomics.wait(never, 0, 0, 5);
  const answer = JSON.parse(readFileSync(`${FOLDER}/answer`, "utf8")) as Answer;
  unlinkSync(`${FOLDER}/answer`);
  return answer;
}

function createWatcher(events: string[]): Watcher {
  let running: string | undefined;
  process.on("unhandledRejection", (error) => {
    if (running === undefined) throw error;
    const detail = `threw ${String(error)} in a promise that nothing awaits`;
    ask({ type: "fault", kind: "threw", block: running, detail });
  });
  return {
    events,
    tools: [],
    during: "load",
    enter(block) {
      running = block;
      send({ type: "running", block });
    },
    async idle() {
      await new Promise((resolve) => setImmediate(resolve));
      running = undefined;
      send({ type: "running" });
    },
    report: (report) => (report.type === "fault" || report.type === "abort" ? void ask(report) : send(report)),
  };
}

function exitCode(isError: boolean, content: unknown): number | undefined {
  const code = /Command exited with code (\d+)"}]$/.exec(JSON.stringify(content))?.[1];
  if (code !== undefined && isError) return Number(code);
  return isError ? undefined : 0;
}

export default async function (pi: ExtensionAPI): Promise<void> {
  const setup = JSON.parse(readFileSync(`${FOLDER}/setup.json`, "utf8")) as Setup;
  const calls = new Map<string, { input: Fields; timeout?: unknown; exitCode?: number; ms?: number }>();
  let deadline = Infinity;

  globalThis.fetch = async (_url, init) => {
    const { status, contentType, body, secondsLeft } = ask({ type: "request", body: String(init?.body) });
    deadline = performance.now() / 1000 + secondsLeft;
    return new Response(body, { status, headers: { "content-type": contentType } });
  };

  // These handlers run before the blocks'.
  pi.on("before_agent_start", (event) => {
    const skills = event.systemPromptOptions.skills.map((skill) => skill.filePath);
    send({ type: "prompt", system: event.systemPrompt, instruction: "prompt" in event ? event.prompt : "", skills });
  });
  pi.on("turn_start", () => void ask({ type: "turn" }));
  // Not every message that a block adds fires `message_end`, but all of them pass through here.
  let reported = 0;
  pi.on("context", (event) => {
    const said = event.messages.filter(({ role }) => role === "user" || role === "custom");
    for (const message of said.slice(reported)) send({ type: "said", message });
    reported = said.length;
  });
  pi.on("tool_call", (event) => void calls.set(event.toolCallId, { input: event.input }));
  pi.on("tool_result", (event) => {
    const call = calls.get(event.toolCallId);
    if (event.toolName !== "bash" || call === undefined) return;
    call.exitCode = exitCode(event.isError, event.content);
    event.input.timeout = call.timeout;
  });
  pi.on("tool_execution_end", (event) => {
    const call = calls.get(event.toolCallId);
    if (call !== undefined) call.ms = event.durationMs;
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "toolResult") {
      const call = calls.get(message.toolCallId);
      calls.delete(message.toolCallId);
      send({ type: "result", message, arguments: call?.input, exit_code: call?.exitCode, ms: call?.ms ?? 0 });
    } else if (message.role === "assistant" && message.stopReason === "error") {
      // Pi's exit code does not show this.
      ask({ type: "failed", error: message.errorMessage ?? "" });
    }
  });

  const watcher = createWatcher(setup.events);
  for (const block of setup.blocks) {
    await install(pi as unknown as Api, block, watcher, () => import(`${setup.harnessDir}/${block.path}`));
  }
  pi.events.emit("evolve:budget", Object.freeze(setup.budget));

  // These run after the blocks'. Pi's bash has no timeout of its own.
  pi.on("tool_call", (event) => {
    const call = calls.get(event.toolCallId);
    if (event.toolName !== "bash" || call === undefined) return;
    call.timeout = call.input.timeout;
    const asked = typeof call.timeout === "number" && call.timeout > 0 ? call.timeout : setup.toolSeconds;
    call.input.timeout = Math.max(0.001, Math.min(asked, deadline - performance.now() / 1000));
  });
  pi.on("session_shutdown", () => void ask({ type: "done" }));
}
