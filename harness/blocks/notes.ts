// phase: C
// summary: A student redoes work that has slipped out of its attention, so once it does, keep notes of it at the end.
// targets: forgetting, loop
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const CALL_CHARS = 80;
const NOTE_CHARS = 200;
const INVITATION = "To keep a fact in these notes, put a line `# note: THE FACT` in a reply or a command.";

/** It needs no tool, so any student can write one, and the shell takes it for a comment. */
const OWN_NOTE = /^[ \t]*(?:#[ \t]*)?note:[ \t]*(\S.*)$/gim;

function clip(text: string, length: number): string {
  const line = text.trim().replace(/\s+/g, " ");
  return line.length > length ? `${line.slice(0, length)}...` : line;
}

/** Keeps the newest `most` entries. */
function remember(notes: Map<string, string>, key: string, note: string, most: number): void {
  notes.delete(key);
  notes.set(key, note);
  for (const old of [...notes.keys()].slice(0, -most)) notes.delete(old);
}

export default function (pi: ExtensionAPI): void {
  let most = 8;
  let invites = true;
  pi.events.on("evolve:budget", (budget) => {
    // With a handful of turns, none can be spared for writing notes.
    if ((budget as { turns: number }).turns <= 12) [most, invites] = [3, false];
  });

  const own = new Map<string, string>();
  const tried = new Map<string, string>();
  const outcomes = new Map<string, string>();
  let forgetful = false;

  pi.on("turn_end", ({ message, toolResults }) => {
    if (message.role !== "assistant") return;
    for (const part of message.content) {
      const words = part.type === "text" ? part.text : part.type === "toolCall" ? part.arguments.command : "";
      for (const [, note = ""] of String(words ?? "").matchAll(OWN_NOTE)) remember(own, note, clip(note, NOTE_CHARS), most);
      if (part.type !== "toolCall") continue;

      const result = toolResults.find(({ toolCallId }) => toolCallId === part.id);
      const output = (result?.content ?? []).map((piece) => (piece.type === "text" ? piece.text : "")).join("\n");
      const asked = `${part.name} ${JSON.stringify(part.arguments)}`;
      const outcome = `${output.length} ${output.slice(0, NOTE_CHARS)}`;
      const repeated = outcomes.get(asked) === outcome;
      outcomes.set(asked, outcome);
      forgetful ||= repeated;

      const call = clip(part.name === "bash" ? String(words) : asked, CALL_CHARS);
      if (result?.isError) remember(tried, asked, `\`${call}\` failed: ${clip(output, CALL_CHARS)}`, most);
      else if (repeated) remember(tried, asked, `\`${call}\` gave the same result twice.`, most);
      else tried.delete(asked);
    }
  });

  pi.on("context", (event) => {
    const notes = [...own.values(), ...tried.values()].map((note) => `- ${note}`);
    if (!forgetful || notes.length === 0) return undefined;
    const content = ["Notes so far:", ...notes, ...(invites ? [INVITATION] : []), "Go on with a new step."].join("\n");
    return { messages: [...event.messages, { role: "user", content, timestamp: 0 }] };
  });
}
