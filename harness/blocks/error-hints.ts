// phase: B
// summary: A student that does not understand an error repeats it, so add the one next step that the error calls for.
// targets: repeated_error, invented_path, tool_errors
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const MISSING = /no such (file|path)|ENOENT|(path|file) not found/i;

/** The first hint whose pattern is in the error is given. */
const HINTS: [RegExp, string][] = [
  [/timed out after/i, "It may be waiting for input. Give it a file to read, or run a server in the background with &."],
  [/command not found/i, "That is not a program here. Use a standard one, such as grep, sed, awk or python3."],
  [/syntax error near|unexpected (EOF|end of file)/i, "The shell could not read that. Close every quote, and write a simpler command."],
  [MISSING, "Use a name that exists, or make its folder first with mkdir -p."],
  [/is a directory|omitting directory/i, "That is a folder. Name a file inside it, or add -r."],
  [/permission denied/i, "To run a script, put bash or python3 before its name, or use chmod +x first."],
  [/ModuleNotFoundError|cannot find module/i, "That module is missing. Check its name, or use the standard library."],
  [/SyntaxError|IndentationError/, "Look at the line that is named, and fix it before you run this again."],
  [/not a git repository/i, "Each command starts in the working directory. Put cd FOLDER && before git."],
  [/^sed: -e expression/m, "Write it as sed 's|old|new|g' FILE, with the quotes."],
  [/usage:|(invalid|unrecognized) option|missing (\w+ )*operand/i, "The arguments are wrong. Use fewer options, and name the file."],
  [/Traceback \(most recent/, "The last line says what went wrong, and the lines above it say where. Look there."],
];

/** The nearest names come first. */
const LIST = `for depth in 1 2 3; do
  find . -maxdepth $depth -name '.?*' -prune -o -type f -print 2>/dev/null | grep -aE "^\\.(/[^/]+){$depth}$" | LC_ALL=C sort
done | cut -b 3-100 | head -n "$1"`;

export default function (pi: ExtensionAPI): void {
  let timesEach = 3;
  let names = 40;
  pi.events.on("evolve:budget", (budget) => {
    if ((budget as { turns: number }).turns <= 12) [timesEach, names] = [2, 12];
  });

  const given = new Map<RegExp, number>();
  pi.on("tool_result", async (event) => {
    if (!event.isError) return undefined;
    const error = event.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
    const found = HINTS.find(([pattern]) => pattern.test(error));
    if (found === undefined) return undefined;
    const [pattern, hint] = found;
    const times = given.get(pattern) ?? 0;
    if (times >= timesEach) return undefined;
    given.set(pattern, times + 1);
    let text = `Hint: ${hint}`;
    if (pattern === MISSING) {
      const files = (await pi.exec("bash", ["-c", LIST, "list", `${names}`])).stdout.trim();
      if (files !== "") text += ` Files here include: ${files.split("\n").join(", ")}`;
    }
    return { content: [...event.content, { type: "text", text }] };
  });
}
