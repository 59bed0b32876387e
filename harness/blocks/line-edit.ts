// phase: B
// summary: Small students cannot copy text exactly, so after a failed edit show numbered lines and offer to edit by number.
// targets: failed_edit
import type { ExtensionAPI, ToolResultEvent } from "@earendil-works/pi-coding-agent";

const MAX_LISTINGS = 3;
const LINE_CHARS = 160;

/** Prints lines $2 to $3 of the file $1, numbered. */
const SHOW = `[ -f "$1" ] && grep -In '' <"$1" | head -n "$3" | tail -n "+$2" | tr -d '\\r' | cut -b -${LINE_CHARS}`;

/** Puts $4 in place of lines $2 to $3 of the file $1, which keeps its mode, its links and its line ends. */
const REPLACE = `fail() { printf %s "$1" >&2; exit 1; }
[ -f "$1" ] || fail "No such file: $1"
total=$(grep -ac '' <"$1")
[ "$3" -le "$total" ] || fail "$1 was not changed: it has only $total lines."
text=$4
[[ $(head -n 1 <"$1") == *$'\\r' ]] && text=\${text//$'\\n'/$'\\r\\n'}
new=$(mktemp) || exit 1
trap 'rm -f "$new"' EXIT
{ head -n $(($2 - 1)) <"$1" && printf %s "$text" && tail -n "+$(($3 + 1))" <"$1"; } >"$new" && cat "$new" >"$1"`;

interface Attempt {
  path: string;
  /** The first line of the text that the student was looking for. */
  sought: string;
}

/** What a failed call tried to edit, if it was the edit tool or `sed -i` on one plainly named file. */
function attempt({ toolName, input, isError, content }: ToolResultEvent): Attempt | undefined {
  if (!isError) return undefined;
  if (toolName === "edit") {
    const edits = input.edits as { oldText?: unknown }[] | undefined;
    return { path: String(input.path), sought: String(edits?.[0]?.oldText ?? "").trim().split("\n")[0] ?? "" };
  }
  if (toolName !== "bash" || !content.some((part) => part.type === "text" && /^sed: /m.test(part.text))) return undefined;
  const path = /\bsed\s+(?:-\w+\s+)*-i.*?\s([\w./-]+)\s*(?:$|&&|;\s)/m.exec(String(input.command))?.[1];
  return path === undefined ? undefined : { path, sought: "" };
}

export default function (pi: ExtensionAPI): void {
  let shown = 30;
  pi.events.on("evolve:budget", (budget) => {
    shown = (budget as { turns: number }).turns <= 12 ? 12 : 30;
  });

  async function numbered(path: string, around: number): Promise<string> {
    const first = Math.max(1, around - Math.floor(shown / 3));
    const listing = await pi.exec("bash", ["-c", SHOW, "show", path, `${first}`, `${first + shown - 1}`]);
    return listing.stdout.trimEnd();
  }

  /** The first line that holds the longest word of `sought`. */
  async function locate({ path, sought }: Attempt): Promise<number> {
    const word = (sought.match(/\w+/g) ?? []).reduce((a, b) => (b.length > a.length ? b : a), "");
    if (word === "") return 1;
    const found = await pi.exec("bash", ["-c", '[ -f "$1" ] && grep -nF -m 1 -e "$2" <"$1"', "find", path, word]);
    return parseInt(found.stdout, 10) || 1;
  }

  function offerTool(): void {
    pi.registerTool({
      name: "edit_lines",
      label: "Edit lines",
      description: "Replace lines first to last of a file with text. Lines count from 1.",
      parameters: {
        type: "object",
        required: ["path", "first", "last", "text"],
        properties: {
          path: { type: "string" },
          first: { type: "integer" },
          last: { type: "integer" },
          text: { type: "string" },
        },
      },
      executionMode: "sequential",
      async execute(_id, params) {
        const { path, first, last, text } = params as { path: string; first: number; last: number; text: string };
        if (first < 1 || last < first) throw new Error(`${path} was not changed: first must be from 1 to last.`);
        const lines = text === "" ? "" : text.replaceAll("\r\n", "\n").replace(/\n?$/, "\n");
        const done = await pi.exec("bash", ["-c", REPLACE, "edit_lines", path, `${first}`, `${last}`, lines]);
        if (done.code !== 0) throw new Error(done.stderr.trim() || `${path} could not be written.`);
        return { content: [{ type: "text", text: `Edited ${path}:\n${await numbered(path, first)}` }], details: {} };
      },
    });
  }

  let listings = 0;
  pi.on("tool_result", async (event) => {
    const failed = attempt(event);
    if (failed === undefined || listings >= MAX_LISTINGS) return undefined;
    const lines = await numbered(failed.path, await locate(failed));
    if (lines === "") return undefined;
    // Offered only now, the tool costs a student that edits well nothing.
    if (listings++ === 0) offerTool();
    const text = `Lines of ${failed.path}:\n${lines}\nChange them by number: edit_lines ${failed.path} FIRST LAST TEXT`;
    return { content: [...event.content, { type: "text", text }] };
  });
}
