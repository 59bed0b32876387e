// The native host's side of the extension API: keeps the handlers and combines their results as Pi does.

import { type Api, type Block, type Context, type Fields, type Handler, type Tool, type Watcher } from "./watch.ts";
import { copy, inert, install, toJson } from "./watch.ts";

/** The functions that Rust provides. Values cross as JSON text. */
interface Native {
  enter(path: string): void;
  report(report: string): void;
  exec(request: string): string;
  load(path: string): Promise<unknown>;
}

type Call = { cwd: string; usage: unknown } & (
  | { type: "load"; blocks: Block[]; events: string[]; budget: Fields }
  | { type: "event"; event: Fields }
  | { type: "tool"; name: string; id: string; params: Fields }
);

/** Takes away chance, and the ways to make code from text or to disarm the watcher. */
function seal(watcher: Watcher, blame: () => string): void {
  let state = 0x2545f491;
  Math.random = (): number => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const console = { log: inert, info: inert, warn: inert, error: inert, debug: inert };
  Object.assign(globalThis, { console, structuredClone: copy });

  const get = (): never => {
    const detail = "a function's `constructor` could reach Node under Pi";
    watcher.report({ type: "fault", kind: "unsupported", block: blame(), detail });
    throw new Error(detail);
  };
  const kinds = [inert, async (): Promise<void> => {}, function* (): Generator {}, async function* (): AsyncGenerator {}];
  for (const kind of kinds) Object.defineProperty(Object.getPrototypeOf(kind), "constructor", { get });
  for (const shared of [JSON, Math, Object, Array, Promise]) Object.freeze(shared);
}

/** Folds one handler's result into the event that the next handler sees. True means that no other runs. */
function fold(event: Fields, result: Fields): boolean {
  if (event.type === "before_agent_start") {
    event.systemPrompt = result.systemPrompt ?? event.systemPrompt;
    if (result.message) event.added = [...((event.added ?? []) as unknown[]), result.message];
  } else {
    Object.assign(event, result);
  }
  return result.block === true;
}

interface Runner {
  dispatch(call: string): Promise<string>;
  /** Rust calls this whenever the job queue is empty. False means that nothing was waiting for that. */
  wake(): boolean;
}

export function start(native: Native): Runner {
  const waiting: (() => void)[] = [];
  const handlers = new Map<string, Set<Handler>>();
  const listeners = new Map<string, Set<(data: unknown) => unknown>>();
  const tools = new Map<string, Tool>();
  let running = "";
  const watcher: Watcher = {
    events: [],
    tools: [],
    during: "load",
    enter: (path) => native.enter((running = path)),
    idle: () => new Promise((resolve) => waiting.push(resolve)),
    report: (report) => native.report(toJson(report)),
  };
  seal(watcher, () => running);

  const send = (message: Fields, delivery: string | undefined): void =>
    watcher.report({ type: "message", message, delivery: delivery ?? "steer" });
  const pi: Api = {
    on(event, handler) {
      watcher.report({ type: "subscribed", event });
      return subscribe(handlers, event, handler);
    },
    registerTool(tool) {
      tools.set(tool.name, tool);
      const { name, description, parameters } = tool;
      const sequential = tool.executionMode === "sequential";
      watcher.report({ type: "tool", spec: { name, description, parameters }, sequential });
    },
    sendMessage(message, options) {
      const quiet = options?.triggerTurn === false || ["session_start", "input"].includes(watcher.during);
      send({ ...message, role: "custom" }, quiet ? "quiet" : options?.deliverAs);
    },
    sendUserMessage(content, options) {
      const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
      send({ role: "user", content: parts }, options?.deliverAs);
    },
    appendEntry() {},
    async exec(command, args, options) {
      const request = { argv: [command, ...(args ?? [])].map(String), cwd: options?.cwd, ms: options?.timeout };
      return JSON.parse(native.exec(toJson(request))) as unknown;
    },
    events: {
      on: (channel, listener) => subscribe(listeners, channel, listener),
      emit(channel, data) {
        for (const listener of listeners.get(channel) ?? []) void listener(data);
      },
    },
  };

  async function answer(call: Call): Promise<unknown> {
    const ctx: Context = { cwd: call.cwd, abort() {}, getContextUsage: () => call.usage ?? undefined };
    switch (call.type) {
      case "load":
        watcher.events = call.events;
        for (const block of call.blocks) await install(pi, block, watcher, () => native.load(block.path));
        return pi.events.emit("evolve:budget", Object.freeze(call.budget));
      case "tool":
        return tools.get(call.name)?.execute(call.id, call.params, undefined, undefined, ctx);
      case "event":
        for (const handler of Array.from(handlers.get(call.event.type as string) ?? [])) {
          const result = (await handler(call.event, ctx)) as Fields | undefined;
          if (result && fold(call.event, result)) break;
        }
        return call.event;
    }
  }

  return {
    dispatch: async (call) => toJson((await answer(JSON.parse(call) as Call)) ?? null),
    wake: () => waiting.splice(0).map((resolve) => resolve()).length > 0,
  };
}

function subscribe<T>(table: Map<string, Set<T>>, name: string, entry: T): () => void {
  const entries = table.get(name) ?? new Set();
  table.set(name, entries.add(entry));
  return () => void entries.delete(entry);
}
