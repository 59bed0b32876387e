// phase: C
// summary: A student attends to what it read last and loses the task, so keep the task and the proven facts at the end.
// targets: stagnation, false_success, long_history
import type { ExtensionAPI, ToolResultEvent } from "@earendil-works/pi-coding-agent";

const GOAL_CHARS = 3000;
const COMMAND_CHARS = 80;

/** The file at the end of a redirection. */
const REDIRECTED = /(?:^|\s)>{1,2}\s*(?!\/dev\/)([\w./-]+)/g;
/** A command that runs a test suite or a build. */
const CHECK = /(^|[;&|]\s*)(pytest|make|(cargo|go|npm)\s+(test|build)|python3?\s+-m\s+(pytest|unittest)|(\w+\s+|\.\/)\S*test\S*\.(py|sh|js))\b/;

/** A here-document's lines are content, so only those up to its opening are read. */
function commandOf({ toolName, input }: ToolResultEvent): string {
  return toolName === "bash" ? String(input.command).replace(/(<<[^\n]*)\n[\s\S]*/, "$1") : "";
}

function filesWritten(event: ToolResultEvent): string[] {
  if (["write", "edit", "edit_lines", "append"].includes(event.toolName)) return [String(event.input.path)];
  const code = commandOf(event).replace(/'[^']*'|"[^"]*"/g, "''");
  return Array.from(code.matchAll(REDIRECTED), (found) => found[1] ?? "");
}

export default function (pi: ExtensionAPI): void {
  let quietTurns = 12;
  let mostFacts = 8;
  pi.events.on("evolve:budget", (budget) => {
    const { turns } = budget as { turns: number };
    quietTurns = Math.min(12, Math.max(2, Math.floor(turns / 3)));
    mostFacts = turns <= 12 ? 3 : 8;
  });

  let goal = "";
  let used = 0;
  pi.on("before_agent_start", (event) => {
    if (!("prompt" in event)) return;
    goal = event.prompt.length > GOAL_CHARS ? `${event.prompt.slice(0, GOAL_CHARS)}...` : event.prompt;
    used = 0;
  });
  pi.on("turn_end", () => void used++);

  // Facts come from what the tools reported, never from what the student said.
  const files = new Set<string>();
  const checks = new Map<string, string>();
  pi.on("tool_result", (event) => {
    for (const path of event.isError ? [] : filesWritten(event)) {
      files.delete(path);
      files.add(path);
    }
    const command = commandOf(event);
    if (!CHECK.test(command)) return;
    const name = command.replaceAll("\n", "; ").slice(0, COMMAND_CHARS);
    checks.delete(name);
    checks.set(name, `When last run, \`${name}\` ${event.isError ? "failed" : "exited with code 0"}.`);
  });

  pi.on("context", (event) => {
    if (used < quietTurns) return undefined;
    const wrote = files.size === 0 ? [] : [`You have written ${[...files].slice(-mostFacts).join(", ")}.`];
    const content = [...wrote, ...[...checks.values()].slice(-mostFacts), `Your task is still this:\n${goal}`].join("\n");
    return { messages: [...event.messages, { role: "user", content, timestamp: 0 }] };
  });
}
