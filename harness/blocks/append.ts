// phase: B
// summary: A student that can only write whole files loses text or is cut off, so offer an append tool when either happens.
// targets: lost_content, malformed_call
import type { ExtensionAPI, ToolCallEvent } from "@earendil-works/pi-coding-agent";

const MAX_HELD = 2;

/** Adds $2 to the file $1, on a line of its own. */
const APPEND = `mkdir -p -- "$(dirname -- "$1")" || exit 1
if [ -s "$1" ] && [ -n "$(tail -c 1 <"$1")" ]; then echo >>"$1"; fi
printf %s "$2" >>"$1" && grep -ac '' <"$1"`;

/** A whole command that puts literal text in place of a file's content. */
const ECHO_OVER = /^\s*(?:echo|printf)\s+((?:'[^']*'|"[^"$`]*"|[^'"$`>|;&\n])*)>\s*([\w./-]+)\s*$/;

/** The file that a call would replace, and the length of its new content. */
function replacement({ toolName, input }: ToolCallEvent): { path: string; length: number } | undefined {
  if (toolName === "write") return { path: String(input.path), length: String(input.content).length };
  const [, text, path] = (toolName === "bash" && ECHO_OVER.exec(String(input.command))) || [];
  return text === undefined || path === undefined ? undefined : { path, length: text.length };
}

export default function (pi: ExtensionAPI): void {
  let turnsLeft = Infinity;
  let howToAdd = "use the append tool";
  pi.events.on("evolve:budget", (budget) => {
    const { turns, nativeTools } = budget as { turns: number; nativeTools: boolean };
    turnsLeft = turns;
    if (!nativeTools) howToAdd = "use >> in place of >";
  });

  /** The files that the student has written or been warned about. */
  const known = new Set<string>();
  let held = 0;
  pi.on("tool_call", async (event) => {
    const file = replacement(event);
    if (file === undefined || known.has(file.path) || held >= MAX_HELD || turnsLeft <= 1) return undefined;
    known.add(file.path);
    const counted = await pi.exec("bash", ["-c", '[ -f "$1" ] && wc -lc <"$1"', "count", file.path]);
    const [lines = 0, bytes = 0] = counted.stdout.trim().split(/\s+/).map(Number);
    if (lines < 2 || file.length * 2 >= bytes) return undefined;
    held++;
    const reason = `Not run: this would erase the ${lines} lines in ${file.path}. To add to them, ${howToAdd}. To erase them, send it again.`;
    return { block: true, reason };
  });

  let offered = false;
  pi.on("turn_end", ({ message }) => {
    turnsLeft--;
    const cutOff = message.role === "assistant" && message.stopReason === "length";
    if (offered || (!cutOff && held === 0)) return;
    offered = true;
    pi.registerTool({
      name: "append",
      label: "Append",
      description: "Add lines to the end of a file. Write a long file in several short parts with it.",
      parameters: {
        type: "object",
        required: ["path", "text"],
        properties: { path: { type: "string" }, text: { type: "string" } },
      },
      executionMode: "sequential",
      async execute(_id, params) {
        const { path, text } = params as { path: string; text: string };
        const done = await pi.exec("bash", ["-c", APPEND, "append", path, text.replace(/\n?$/, "\n")]);
        if (done.code !== 0) throw new Error(done.stderr.trim() || `${path} could not be written.`);
        return { content: [{ type: "text", text: `${path} now has ${done.stdout.trim()} lines.` }], details: {} };
      },
    });
  });
}
