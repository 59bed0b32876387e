// phase: A
// summary: A change that nothing has checked is a guess, so the finish tool is refused until a check has passed.
// targets: unverified_finish, false_success
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const MAX_REFUSALS = 2;
const REFUSAL = "Not finished: your last change is unchecked. Run a command that checks it.";
const ACCEPTED = "Finished.";

/** A shell command that changes files: a redirection, an in-place editor, or a file or git operation. */
const CHANGES =
  /(^|[^-=<>&\d])>{1,2}\s*(?!&|\/dev\/)[^\s=>]|\b(sed|perl)\s+(-\w+\s+)*-\w*i|(^|[;&|(]|\bxargs|\bsudo|\bdo|\bthen|-exec)\s*(tee|mv|cp|rm|rmdir|mkdir|touch|ln|chmod|patch|unzip|gzip|gunzip|git\s+(add|apply|commit|checkout|merge|mv|rebase|reset|restore|revert|rm))\s/m;

/** A step of a command that neither changes nor checks anything. */
const FILLER = /^\s*((cd|echo|printf|done|fi|exit)\b[^>|]*|#.*)?$/;

/** The command without its quoted text and here-documents, where `>` is not a redirection. */
function shellCode(command: string): string {
  return command.replace(/<<-?\s*['"]?(\w+)['"]?([^\n]*)[\s\S]*?\n\s*\1\b/g, "$2").replace(/'[^']*'|"[^"]*"/g, "_");
}

/** Whether a call changes files, and whether it ends with a check. One shell command may do both. */
function effect(toolName: string, input: object): { changes: boolean; checks: boolean } {
  if (toolName !== "bash" || !("command" in input)) {
    return { changes: ["edit", "write"].includes(toolName), checks: ["read", "grep", "ls"].includes(toolName) };
  }
  const code = shellCode(String(input.command));
  const last = code.split(/\n|;|&&|\|\|/).findLast((step) => !FILLER.test(step));
  return { changes: CHANGES.test(code), checks: last !== undefined && !CHANGES.test(last) };
}

export default function (pi: ExtensionAPI): void {
  let turnsLeft = Infinity;
  pi.events.on("evolve:budget", (budget) => {
    turnsLeft = (budget as { turns: number }).turns;
  });
  pi.on("turn_start", () => {
    turnsLeft--;
  });

  let unchecked = false;
  /** The newest check. Only one that was asked for after the last change counts. */
  let check: string | undefined;
  let refusals = 0;

  function refuses(): boolean {
    return unchecked && turnsLeft > 0 && refusals++ < MAX_REFUSALS;
  }

  pi.on("tool_call", (event) => {
    // A student that only writes shell commands calls the tool as one.
    if (event.toolName === "bash" && /^\s*finish\s*(\(.*\))?\s*$/.test(String(event.input.command))) {
      return refuses() ? { block: true, reason: REFUSAL } : { block: true, reason: ACCEPTED, terminate: true };
    }
    const { changes, checks } = effect(event.toolName, event.input);
    unchecked ||= changes;
    if (changes || checks) check = checks ? event.toolCallId : undefined;
    return undefined;
  });

  pi.on("tool_result", (event) => {
    if (event.toolCallId === check && !event.isError) unchecked = false;
  });

  pi.registerTool({
    name: "finish",
    label: "Finish",
    description: "End the task, once you have checked the result.",
    parameters: { type: "object", properties: {} },
    executionMode: "sequential",
    async execute() {
      if (refuses()) throw new Error(REFUSAL);
      return { content: [{ type: "text", text: ACCEPTED }], details: {}, terminate: true };
    },
  });
}
