// phase: A
// summary: A student that changes files before it has looked at any is guessing, so hold back its first change once.
// targets: blind_edit, invented_path
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Looking and then changing takes two turns, on top of the one that was refused. */
const TURNS_NEEDED = 3;

/** A shell command that changes files: a redirection, an in-place editor, or a file or git operation. */
const CHANGES =
  /(^|[^-=<>&\d])>{1,2}\s*(?!&|\/dev\/)[^\s=>]|\b(sed|perl)\s+(-\w+\s+)*-\w*i|(^|[;&|(]|\bxargs|\bsudo|\bdo|\bthen|-exec)\s*(tee|mv|cp|rm|rmdir|mkdir|touch|ln|chmod|patch|unzip|gzip|gunzip|git\s+(add|apply|commit|checkout|merge|mv|rebase|reset|restore|revert|rm))\s/m;

/** The command without its quoted text and here-documents, where `>` is not a redirection. */
function shellCode(command: string): string {
  return command.replace(/<<-?\s*['"]?(\w+)['"]?([^\n]*)[\s\S]*?\n\s*\1\b/g, "$2").replace(/'[^']*'|"[^"]*"/g, "_");
}

export default function (pi: ExtensionAPI): void {
  let open = false;
  pi.events.on("evolve:budget", (budget) => {
    open = (budget as { turns: number }).turns < TURNS_NEEDED;
  });

  let held = false;
  pi.on("tool_call", (event) => {
    if (open) return undefined;
    const changes =
      event.toolName === "bash"
        ? CHANGES.test(shellCode(String(event.input.command)))
        : event.toolName === "edit" || event.toolName === "write";
    if (!changes && !held) {
      open = true;
      return undefined;
    }
    // The rest of the reply is held too, as it counts on the change that was not made.
    held = true;
    return { block: true, reason: "Not run yet. First look at the files with ls or cat. Then make the change." };
  });

  pi.on("turn_end", () => {
    open ||= held;
  });
}
