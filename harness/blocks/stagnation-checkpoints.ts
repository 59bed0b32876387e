// phase: A
// summary: A student has no sense of its budget and drifts until it is cut off, so tell it where it stands as turns run out.
// targets: stagnation, loop, context_overflow
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** The share of the turns after which each message is sent. */
const CHECKPOINTS = [
  { share: 0.25, text: "Read the task again. Work out what is still missing, and do that next." },
  { share: 0.5, text: "Half of your turns are gone. If this way is not working, try a simpler one." },
  { share: 0.8, text: "Few turns are left. Make the most important change now, check it, and stop." },
];
/** Before this many turns, a student is working and not drifting. */
const EARLIEST_TURN = 3;

export default function (pi: ExtensionAPI): void {
  let turns = 100;
  pi.events.on("evolve:budget", (budget) => {
    turns = (budget as { turns: number }).turns;
  });

  let used = 0;
  let passed = 0;
  pi.on("turn_end", (event) => {
    used++;
    if (event.toolResults.length === 0 || used < EARLIEST_TURN || used >= turns) return;
    const due = CHECKPOINTS.filter(({ share }) => used >= Math.floor(share * turns));
    const checkpoint = due.at(-1);
    if (checkpoint === undefined || due.length === passed) return;
    passed = due.length;
    // With `triggerTurn: false` the message cannot reopen a run that a completion tool has just ended.
    pi.sendMessage({ customType: "checkpoint", content: checkpoint.text, display: true }, { triggerTurn: false });
  });
}
