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
  const last = steps.findLast((step) => !/^\s*((cd|echo|printf|done|fi|exit)\b[^>|]*|#.*)?$/.test(step));
  if (last === undefined) return "none";
  return CHANGES.test(last) ? "change" : "check";
}

export default function (pi: ExtensionAPI): void {
  let turnsLeft = 50;
  let announced = false;
  pi.events.on("evolve:budget", (budget) => {
    turnsLeft = (budget as { turns: number }).turns;
    announced = true;
  });
  pi.on("turn_start", () => {
    if (announced) turnsLeft--;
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
    const kind = effect(event.toolName, event.input);
    if (kind === "change") unchecked = true;
    if (kind !== "none") check = kind === "check" ? event.toolCallId : undefined;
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
