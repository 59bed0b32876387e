// phase: A
// summary: A student that repeats a call and gets the same result is stuck, so say so and then refuse that call.
// targets: loop
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const MAX_NUDGES = 3;
const MAX_REFUSALS = 3;
/** How many calls back a repeat is noticed, so that two calls taking turns also count. */
const WINDOW = 6;

function fingerprint(name: string, input: unknown): string {
  return `${name} ${JSON.stringify(input)}`;
}

export default function (pi: ExtensionAPI): void {
  let repeatsAllowed = 3;
  pi.events.on("evolve:budget", (budget) => {
    repeatsAllowed = (budget as { turns: number }).turns <= 12 ? 2 : 3;
  });

  let recent: string[] = [];
  /** The call that the student was just told not to repeat. */
  let warned: string | undefined;
  let nudges = 0;
  let refusals = 0;

  // Unlike `tool_call`, this also sees calls with an unknown name or invalid arguments.
  pi.on("turn_end", (event) => {
    if (event.message.role !== "assistant") return;
    for (const call of event.message.content) {
      if (call.type !== "toolCall") continue;
      const asked = fingerprint(call.name, call.arguments);
      if (asked !== warned) warned = undefined;
      const result = event.toolResults.find((entry) => entry.toolCallId === call.id);
      const outcome = `${asked} ${JSON.stringify(result?.content)}`;
      recent = [...recent, outcome].slice(-WINDOW);
      if (recent.filter((entry) => entry === outcome).length < repeatsAllowed || nudges === MAX_NUDGES) continue;
      nudges++;
      recent = [];
      warned = asked;
      const content = result?.isError
        ? "That failed the same way again. Read the error and try a different command."
        : "You already did that, and the result is the same. Do the next step, or stop if the task is done.";
      pi.sendMessage({ customType: "loop-guard", content, display: true });
      return;
    }
  });

  pi.on("tool_call", (event) => {
    if (fingerprint(event.toolName, event.input) !== warned || refusals === MAX_REFUSALS) return undefined;
    refusals++;
    return { block: true, reason: "Not run: you just did exactly this. Do something different." };
  });
}
