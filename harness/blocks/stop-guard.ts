// phase: A
// summary: Small students stop before acting, right after an error or with a change unchecked, so send them back.
// targets: no_action, false_success, unverified_finish
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Each reason for a refusal is given this often at most. */
const MAX_PER_REASON = 2;

const NUDGES = {
  idle: "Nothing has been done yet. Run the command that does the task.",
  failed: "The last command failed, so the task is not done. Fix the command and run it again.",
  unchecked: "Check your work first. Run a command that shows the result, and fix it if it is wrong.",
};

/** A shell command that changes files: a redirection, an in-place editor, or a file or git operation. */
const CHANGES =
  /(^|[^-=<>&\d])>{1,2}\s*(?!&|\/dev\/)[^\s=>]|\b(sed|perl)\s+(-\w+\s+)*-\w*i|(^|[;&|(]|\bxargs|\bsudo|\bdo|\bthen|-exec)\s*(tee|mv|cp|rm|rmdir|mkdir|touch|ln|chmod|patch|unzip|gzip|gunzip|git\s+(add|apply|commit|checkout|merge|mv|rebase|reset|restore|revert|rm))\s/m;

/** A step of a command that neither changes nor checks anything. */
const FILLER = /^\s*((cd|echo|printf|done|fi|exit)\b[^>|]*|#.*)?$/;

/** The command without its quoted text and here-documents, where `>` is not a redirection. */
function shellCode(command: string): string {
  return command.replace(/<<-?\s*['"]?(\w+)['"]?([^\n]*)[\s\S]*?\n\s*\1\b/g, "$2").replace(/'[^']*'|"[^"]*"/g, "_");
}

/** What a call leaves behind. One shell command may make a change and then check it. */
function effect(toolName: string, input: object): "change" | "check" | "none" {
  if (toolName === "edit" || toolName === "write") return "change";
  if (toolName === "read" || toolName === "grep" || toolName === "ls") return "check";
  if (toolName !== "bash" || !("command" in input)) return "none";
  const steps = shellCode(String(input.command)).split(/\n|;|&&|\|\|/);
  const last = steps.findLast((step) => !FILLER.test(step));
  if (last === undefined) return "none";
  return CHANGES.test(last) ? "change" : "check";
}

export default function (pi: ExtensionAPI): void {
  let turns = Infinity;
  pi.events.on("evolve:budget", (budget) => {
    turns = (budget as { turns: number }).turns;
  });

  let used = 0;
  let reason: keyof typeof NUDGES | undefined = "idle";
  const given = { idle: 0, failed: 0, unchecked: 0 };

  pi.on("turn_end", (event) => {
    used++;
    if (event.message.role !== "assistant") return;
    for (const call of event.message.content) {
      if (call.type !== "toolCall" || call.name === "finish" || call.arguments.command === "finish") continue;
      const kind = effect(call.name, call.arguments);
      if (event.toolResults.some((result) => result.toolCallId === call.id && result.isError)) reason = "failed";
      else if (kind === "change") reason = "unchecked";
      else if (kind === "check") reason = undefined;
    }
  });

  pi.on("agent_before_settle", (event) => {
    if (reason === undefined || event.continue || event.outcome !== "completed" || used >= turns) return undefined;
    // On a short budget one request for a check is all that is worth its turn.
    if (given[reason] >= (reason === "unchecked" && turns <= 12 ? 1 : MAX_PER_REASON)) return undefined;
    given[reason]++;
    const nudge = { type: "custom_message", customType: "stop-guard", content: NUDGES[reason], display: true } as const;
    return { entries: [...event.entries, nudge], continue: true };
  });
}
