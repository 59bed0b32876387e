// phase: B
// summary: A flood of output buries the few lines that matter, so show its start, its end and the trouble in between.
// targets: long_output, context_overflow
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** `read` is left alone, as it has pages of its own and an edit needs exact text. */
const DIGESTED = ["bash", "grep", "find", "ls"];
const TROUBLE = /error|fail|fatal|exception|traceback|panic|warning|denied|not found|no such/i;

/** As many of `indices`, in the order given, as fit in `room` characters. */
function fitting(lines: string[], indices: number[], room: number): number[] {
  let used = 0;
  return indices.filter((index) => (used += (lines[index]?.length ?? 0) + 1) <= room);
}

function digest(text: string, room: number): string {
  const width = Math.floor(room / 5);
  const lines = text.split("\n").map((line) => (line.length > width ? `${line.slice(0, width)}...` : line));
  const all = lines.map((_, index) => index);
  const kept = new Set([...fitting(lines, all, room / 4), ...fitting(lines, all.toReversed(), room / 3)]);
  const seen = new Set<string>();
  const isNewTrouble = (line: string): boolean => TROUBLE.test(line) && !seen.has(line) && Boolean(seen.add(line));
  const trouble = all.filter((index) => !kept.has(index) && isNewTrouble(lines[index] ?? ""));
  for (const index of fitting(lines, trouble, room / 4)) kept.add(index);

  const shown: string[] = [];
  let next = 0;
  for (const index of [...kept].toSorted((a, b) => a - b)) {
    if (index > next) shown.push(`[${index - next} lines left out]`);
    shown.push(lines[index] ?? "");
    next = index + 1;
  }
  return shown.join("\n");
}

export default function (pi: ExtensionAPI): void {
  let room = 8000;
  pi.events.on("evolve:budget", (budget) => {
    room = Math.min(8000, Math.max(1000, (budget as { turns: number }).turns * 100));
  });

  /** A student that asks again for what was shortened needs it whole. */
  let shortened: string | undefined;
  pi.on("tool_result", (event) => {
    const asked = `${event.toolName} ${JSON.stringify(event.input)}`;
    const again = asked === shortened;
    shortened = undefined;
    const text = event.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
    if (again || !DIGESTED.includes(event.toolName) || text.length <= room) return undefined;
    shortened = asked;
    const notice = "[This is a digest of a long output. Use grep, head or tail to see another part.]";
    return { content: [{ type: "text", text: `${notice}\n${digest(text.trimEnd(), room)}` }] };
  });
}
