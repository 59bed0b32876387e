// phase: A
// summary: Small students copy what they are shown better than they follow rules, so show one job done from start to end.
// targets: no_action, malformed_call, invented_path, tool_errors, wrong_result
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const FENCE = "```";

const IN_SHELL_BLOCKS = `Example. The task is to put the number of lines of notes.txt in total.txt. You write:
${FENCE}bash
wc -l < notes.txt > total.txt
cat total.txt
${FENCE}
The output is 12, so you write: Done.
Your own task has other file names. Use those.`;

const WITH_TOOLS = `An example of good work. The task is to make the tests of a parser pass.
1. You run the tests with bash. One fails, and its message names a function.
2. You read the file that holds this function, and see the mistake.
3. You change only those lines with edit.
4. You run the tests again. All pass, so you stop and say what you changed.
Each step is one tool call, and each uses a name that you saw in an earlier result.`;

export default function (pi: ExtensionAPI): void {
  let example = WITH_TOOLS;
  pi.events.on("evolve:budget", (budget) => {
    example = (budget as { nativeTools: boolean }).nativeTools ? WITH_TOOLS : IN_SHELL_BLOCKS;
  });

  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt}\n\n${example}` }));
}
