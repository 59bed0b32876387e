// The trial list and the trace viewer. Text reaches the page only as text nodes.

interface Row {
  id: string;
  task: string;
  harness: string;
  purpose: string;
  attempt: number;
  status: string;
  ending: string;
  mode: string;
  turns: number;
  tokens: number;
  time: string;
  problem: string;
  parent: string | null;
  bundle: number | null;
}

interface Passage {
  voice: string;
  title: string;
  body: string;
}

const PAGE_ROWS = 25;
const FILTERS = ["task", "harness", "purpose", "status", "mode"] as const;
const COLUMNS = ["task", "harness", "purpose", "attempt", "status", "ending", "mode", "turns", "tokens", "time"] as const;
const TITLES: Partial<Record<keyof Row, string>> = { mode: "failure mode", tokens: "output tokens", time: "student time" };

function make<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<HTMLElementTagNameMap[K]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function byId(id: string): HTMLElement | null {
  return document.getElementById(id);
}

const rows: Row[] = JSON.parse(byId("rows")?.textContent ?? "[]");
const viewer = document.querySelector("dialog");
const selects = new Map(FILTERS.map((name) => [name, filterFor(name)]));

function filterFor(name: (typeof FILTERS)[number]): HTMLSelectElement {
  const values = [...new Set(rows.map((row) => row[name]))].filter(Boolean);
  const select = make("select", { name }, new Option("all", ""));
  const collator = new Intl.Collator("en", { numeric: true });
  for (const value of values.toSorted(collator.compare)) select.append(new Option(value, value));
  select.addEventListener("change", () => list(0));
  byId("filters")?.append(make("label", {}, TITLES[name] ?? name, select));
  return select;
}

function list(first: number): void {
  const wanted = [...selects].map(([name, select]) => [name, select.value] as const).filter(([, value]) => value);
  const found = rows.filter((row) => wanted.every(([name, value]) => row[name] === value));
  const shown = found.slice(first, first + PAGE_ROWS);
  const line = (row: Row): HTMLElement =>
    make(
      "tr",
      {},
      make("td", {}, make("a", { href: `#trial-${row.id}` }, row.id)),
      ...COLUMNS.map((name) => make("td", { className: name === "status" ? row.status : "" }, String(row[name]))),
    );
  const titles = ["trial", ...COLUMNS.map((name) => TITLES[name] ?? name)];
  byId("list")?.replaceChildren(
    make("thead", {}, make("tr", {}, ...titles.map((title) => make("th", {}, title)))),
    make("tbody", {}, ...shown.map(line)),
  );
  const turnTo = (title: string, to: number): HTMLElement => {
    const button = make("button", { disabled: to < 0 || to >= found.length }, title);
    button.addEventListener("click", () => list(to));
    return button;
  };
  const place = found.length > 0 ? `${first + 1} to ${first + shown.length} of ${found.length}` : "No trial matches.";
  byId("pages")?.replaceChildren(turnTo("Newer", first - PAGE_ROWS), turnTo("Older", first + PAGE_ROWS), place);
}

async function passagesOf(row: Row): Promise<Passage[]> {
  const packed = byId(`bundle-${row.bundle}`)?.textContent;
  if (!packed) return [{ voice: "rig", title: "This trace is not in the report", body: `evolve trace ${row.id}` }];
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bundle: Record<string, Passage[]> = await new Response(unpacked).json();
  return bundle[row.id] ?? [];
}

function passage({ voice, title, body }: Passage): HTMLElement {
  const [className, text] = [`passage ${voice}`, make("pre", {}, body)];
  if (voice === "setup") return make("details", { className }, make("summary", {}, title), text);
  return make("div", { className }, make("b", {}, title), body ? text : "");
}

async function trace(row: Row, role: string): Promise<HTMLElement> {
  const heading = make("h3", {}, `${role}${row.harness} `, make("span", { className: `tag ${row.status}` }, row.status));
  const facts = `${row.id}: ${row.turns} turns, ${row.tokens} output tokens, ${row.time} of student time. ${row.problem}`;
  return make("article", {}, heading, make("p", { className: "note" }, facts), ...(await passagesOf(row)).map(passage));
}

/** Opens what the address names: a trial beside its parent's, or a cycle. */
async function follow(): Promise<void> {
  const target = byId(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  const row = rows.find(({ id }) => location.hash === `#trial-${id}`);
  if (!row) return viewer?.close();
  const parent = rows.find(({ id }) => id === row.parent);
  const traces = await Promise.all([trace(row, ""), ...(parent ? [trace(parent, "Its parent, ")] : [])]);
  const title = make("h2", {}, `${row.task}, attempt ${row.attempt} (${row.purpose})`);
  const close = make("form", { method: "dialog" }, make("button", {}, "Close"));
  viewer?.replaceChildren(make("header", {}, title, close), make("div", {}, ...traces));
  viewer?.showModal();
  viewer?.querySelector(".fork")?.scrollIntoView({ block: "center" });
}

viewer?.addEventListener("close", () => {
  // Otherwise a second click on the same trial would not change the address.
  if (location.hash.startsWith("#trial-")) history.replaceState(null, "", "#_");
});
byId("tasks")?.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const cell: Partial<Row> = { harness: target.dataset.harness, task: target.closest("tr")?.cells[0]?.textContent };
  for (const [name, select] of selects) select.value = cell[name] ?? "";
  list(0);
  byId("trials")?.scrollIntoView();
});
addEventListener("hashchange", follow);
list(0);
await follow();
