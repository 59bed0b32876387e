// phase: B
// summary: A student does not notice that it has written code that cannot be parsed, so check each write and say so at once.
// targets: broken_code, unverified_finish
import type { ExtensionAPI, ToolResultEvent } from "@earendil-works/pi-coding-agent";

const MAX_FILES_PER_CALL = 3;
const TIMEOUT_MS = 3000;
const REPORT_CHARS = 300;

const PYTHON = `import ast, json, sys
path = sys.argv[1]
try:
    (json.loads if path.endswith(".json") else ast.parse)(open(path, "rb").read())
except SyntaxError as error:
    sys.exit(f"line {error.lineno}: {error.msg}")
except ValueError as error:
    sys.exit(str(error))`;

/** For each ending, a command that parses a file without running it or writing anything. */
const CHECKERS = new Map([
  ["py", ["python3", "-I", "-S", "-c", PYTHON]],
  ["json", ["python3", "-I", "-S", "-c", PYTHON]],
  ["sh", ["bash", "-n", "--"]],
  ["js", ["node", "--check", "--"]],
]);

/** A file or a checker that is not there is no fault of the code. */
const CHECK = '[ -f "$0" ] && command -v "$1" >/dev/null || exit 0; exec "$@" "$0"';

/** The target of a redirection or of `tee`, or the last word of `sed -i`. */
const WRITTEN = /(?:>\s*|\btee\s+(?:-a\s+)?|\bsed\s+(?:-\w+\s+)*-i.*\s)["']?([\w./-]+\.\w+)["']?(?=\s|;|$)/gm;

function written({ toolName, input }: ToolResultEvent): string[] {
  if (["write", "edit", "edit_lines"].includes(toolName)) return [String(input.path)];
  if (toolName !== "bash") return [];
  return Array.from(String(input.command).matchAll(WRITTEN), (found) => found[1] ?? "");
}

export default function (pi: ExtensionAPI): void {
  let reportsLeft = 10;
  pi.events.on("evolve:budget", (budget) => {
    reportsLeft = Math.max(2, Math.ceil((budget as { turns: number }).turns / 10));
  });

  pi.on("tool_result", async (event) => {
    if (event.isError || reportsLeft <= 0) return undefined;
    for (const path of [...new Set(written(event))].slice(0, MAX_FILES_PER_CALL)) {
      const checker = CHECKERS.get(path.slice(path.lastIndexOf(".") + 1));
      if (checker === undefined) continue;
      const { code, killed, stderr } = await pi.exec("bash", ["-c", CHECK, path, ...checker], { timeout: TIMEOUT_MS });
      if (code === 0 || killed) continue;
      reportsLeft--;
      const text = `${path} is written, but its syntax is wrong. Fix it next.\n${stderr.trim().slice(0, REPORT_CHARS)}`;
      return { content: [...event.content, { type: "text", text }] };
    }
    return undefined;
  });
}
