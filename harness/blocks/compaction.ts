// phase: C
// summary: A full context window ends the trial, so as it fills, shorten old turns and then leave out the oldest.
// targets: context_overflow, long_history
import type { ContextEvent, ExtensionAPI } from "@earendil-works/pi-coding-agent";

type Message = ContextEvent["messages"][number];

/** What Pi assumes when a model's window is not known. */
const DEFAULT_WINDOW = 128_000;
/** On the low side for prose, and about right for code and logs. */
const CHARS_PER_TOKEN = 3;
/** The history may take this share of the window. The rest is for the system prompt, the tools and the reply. */
const FULL = 0.6;
/** Going well below full means that the history, and so the server's cache of it, changes only now and then. */
const RELIEVED = 0.35;
const KEPT_CHARS = 120;

function shorten(text: string): string {
  if (text.length <= 3 * KEPT_CHARS) return text;
  return `${text.slice(0, KEPT_CHARS)}\n[${text.length - 2 * KEPT_CHARS} characters left out]\n${text.slice(-KEPT_CHARS)}`;
}

/** The message with short results and no reasoning. Calls stay whole, or the student would copy the gaps. */
function shortened(message: Message): Message {
  if (message.role === "toolResult") {
    const content = message.content.map((part) => (part.type === "text" ? { ...part, text: shorten(part.text) } : part));
    return { ...message, content };
  }
  if (message.role !== "assistant") return message;
  const content = message.content.filter((part) => part.type !== "thinking");
  return content.length === 0 ? message : { ...message, content };
}

function size(message: Message): number {
  if (!("content" in message)) return 0;
  if (typeof message.content === "string") return message.content.length;
  let chars = 0;
  for (const part of message.content) {
    if (part.type === "text") chars += part.text.length;
    else if (part.type === "thinking") chars += part.thinking.length;
    else if (part.type === "toolCall") chars += JSON.stringify(part.arguments).length;
  }
  return chars;
}

export default function (pi: ExtensionAPI): void {
  /** How many of the oldest turns are shortened, and how many of those are left out. */
  let short = 0;
  let gone = 0;

  pi.on("context", ({ messages }, ctx) => {
    const window = (ctx.getContextUsage()?.contextWindow ?? DEFAULT_WINDOW) * CHARS_PER_TOKEN;
    // A turn runs from one reply to the next, so a call and its result stay or go together.
    const starts = messages.flatMap((message, index) => (message.role === "assistant" ? [index] : []));
    if (short >= starts.length) short = gone = 0;

    const view = (): Message[] => {
      if (short === 0) return messages;
      const content = `[Your first ${gone} turns are left out here. What they did to the files still stands.]`;
      return [
        ...messages.slice(0, starts[0]),
        ...(gone === 0 ? [] : [{ role: "user", content, timestamp: 0 } as const]),
        ...messages.slice(starts[gone], starts[short]).map(shortened),
        ...messages.slice(starts[short]),
      ];
    };
    const share = (): number => view().reduce((chars, message) => chars + size(message), 0) / window;

    if (share() > FULL) {
      // The task and the newest turn always stay whole.
      while (short < starts.length - 1 && share() > RELIEVED) short++;
      if (share() > (FULL + RELIEVED) / 2) while (gone < short && share() > RELIEVED) gone++;
    }
    return short === 0 ? undefined : { messages: view() };
  });
}
