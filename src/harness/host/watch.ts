// Stands between a block and the extension API, in the native host and in real Pi alike. It reports each
// time that the block acts, and stops it from using more than its phase allows.

export type Fields = Record<string, unknown>;
export type Handler = (event: Fields, ctx: Context) => unknown;

export interface Block {
  path: string;
  /** For each power that the block's phase lacks, what to say if it is used. power.rs has the table. */
  refusals: Record<string, string>;
}

export interface Context {
  cwd: string;
  abort(): void;
  getContextUsage(): unknown;
}

export interface Tool {
  name: string;
  description: string;
  parameters: Fields;
  executionMode?: string;
  prepareArguments?: unknown;
  execute(id: string, params: Fields, signal: unknown, onUpdate: unknown, ctx: Context): unknown;
}

export interface Delivery {
  deliverAs?: string;
  triggerTurn?: boolean;
}

/** The part of Pi's API that blocks may use. */
export interface Api {
  on(event: string, handler: Handler): unknown;
  registerTool(tool: Tool): void;
  sendMessage(message: Fields, options?: Delivery): void;
  sendUserMessage(content: unknown, options?: Delivery): void;
  appendEntry(type: string, data?: unknown): void;
  exec(command: string, args: string[], options?: Fields): Promise<unknown>;
  events: {
    on(channel: string, handler: (data: unknown) => unknown): unknown;
    emit(channel: string, data: unknown): void;
  };
}

/** Shared by all the blocks of a trial. */
export interface Watcher {
  /** The supported events. */
  events: string[];
  /** The names of the tools that blocks have registered. */
  tools: string[];
  /** The event being handled, or "load". */
  during: string;
  /** Names the block to blame if control never comes back. */
  enter(path: string): void;
  /** Resolves once no promise has work left, so that no block is blamed for what another left running. */
  idle(): Promise<void>;
  report(report: Fields): void;
}

const BUILT_IN_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"];
const BEFORE_RUN = ["session_start", "input"];
const AFTER_RUN = ["agent_settled", "session_shutdown"];
const AT_STOP = ["agent_end", "agent_before_settle"];
/** Real Pi may already have settled the tools of the next request. */
const BEFORE_REQUEST = ["input", "before_agent_start", "agent_start", "turn_start", "context", "message_end"];
/** Real Pi has these, but the native host does not. */
const HIDDEN_FIELDS = ["context", "systemPromptOptions"];
/** In real Pi these are the history itself. */
const READ_ONLY_FIELDS = ["message", "toolResults", "args", "result"];
const RESULT_FIELDS = ["content", "details", "isError"];
const MAX_MESSAGE_LENGTH = 65536;

export function copy<T>(value: T): T {
  return value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T);
}

/** `slice` can cut an emoji in half, and Rust takes no half characters. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, (_key, part: unknown) => (typeof part === "string" ? part.toWellFormed() : part));
}

function same(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

function isContent(content: unknown): boolean {
  return Array.isArray(content) && content.every((part?: Fields) => typeof part?.text === "string");
}

/** A server would refuse such a history, and the rig would get the blame for it. */
function flawIn(messages: (Fields | null)[]): string | undefined {
  if (messages[0]?.role === "assistant" || messages.length === 0) return "it must begin with a user message";
  let open: unknown[] = [];
  for (const message of messages) {
    const { role, content, toolCallId } = message ?? {};
    const inParts = Array.isArray(content) && content.every((part?: Fields) => typeof part?.type === "string");
    const isUser = role === "user" || role === "custom";
    if (!isUser && role !== "assistant" && role !== "toolResult") return "a `role` is not user, assistant or toolResult";
    if (!inParts && !(isUser && typeof content === "string")) return "a `content` is not a list of parts";
    if (role === "toolResult") {
      if (!open.includes(toolCallId)) return "a result has lost its call";
      open.splice(open.indexOf(toolCallId), 1);
    } else if (open.length > 0) {
      break;
    } else if (role === "assistant") {
      open = (content as Fields[]).filter((part) => part.type === "toolCall").map((part) => part.id);
    }
  }
  return open.length > 0 ? "a call has lost its result" : undefined;
}

export function inert(): void {}

class Guard {
  block: Block;
  watcher: Watcher;
  tools = 0;

  constructor(block: Block, watcher: Watcher) {
    this.block = block;
    this.watcher = watcher;
  }

  /** Reports before it throws, so that a block cannot hide a fault by catching it. */
  fail(kind: string, detail: string): never {
    this.watcher.report({ type: "fault", kind, block: this.block.path, detail: detail.slice(0, 1000) });
    throw new Error(detail);
  }

  threw(error: unknown): never {
    return this.fail("threw", `threw ${String(error)} during ${this.watcher.during}`);
  }

  need(power: string): void {
    const refusal = this.block.refusals[power];
    if (refusal !== undefined) this.fail("wrong_phase", refusal);
  }

  acted(action: string, call?: unknown): void {
    this.watcher.report({ type: "acted", block: this.block.path, event: this.watcher.during, action, call });
  }

  async run(during: string, work: () => unknown): Promise<unknown> {
    this.watcher.during = during;
    this.watcher.enter(this.block.path);
    try {
      const result = await work();
      await this.watcher.idle();
      return result;
    } catch (error) {
      return this.threw(error);
    }
  }

  /** Any member that `object` lacks is a fault, where plain JavaScript would give `undefined`. */
  only<T extends object>(name: string, object: T): T {
    const get = (target: T, key: string | symbol): unknown =>
      typeof key === "symbol" || key === "then" || Object.hasOwn(target, key)
        ? Reflect.get(target, key)
        : this.fail("unsupported", `\`${name}.${key}\` is not supported; it has: ${Object.keys(target).join(" ")}`);
    return new Proxy(object, { get });
  }

  context(ctx: Context): Context {
    return this.only("ctx", {
      cwd: ctx.cwd,
      hasUI: false,
      ui: this.only("ctx.ui", { notify: inert, setStatus: inert, setWidget: inert }),
      getContextUsage: (): unknown => ctx.getContextUsage(),
      abort: (): void => {
        this.need("end_run");
        this.acted("stop");
        this.watcher.report({ type: "abort" });
      },
    });
  }

  checkText(content: unknown): void {
    if (typeof content !== "string" && !isContent(content)) {
      this.fail("threw", "a message's content must be a string or a list of text parts");
    }
    if (JSON.stringify(content).length > MAX_MESSAGE_LENGTH) {
      this.fail("too_large", `it wrote a message of over ${MAX_MESSAGE_LENGTH} characters`);
    }
  }

  sending(content: unknown, options: Delivery | undefined, startsTurn: boolean): void {
    const { during } = this.watcher;
    this.need("send");
    this.checkText(content);
    if (during === "load" || AFTER_RUN.includes(during) || (BEFORE_RUN.includes(during) && startsTurn)) {
      this.fail("unsupported", `it cannot send that message during ${during}; return one from before_agent_start`);
    }
    if (![undefined, "steer", "followUp"].includes(options?.deliverAs)) {
      this.fail("unsupported", '`deliverAs` must be "steer" or "followUp", as a trial has only one prompt');
    }
    if (BEFORE_RUN.includes(during)) this.acted("prompt");
    else this.acted(AT_STOP.includes(during) || options?.deliverAs === "followUp" ? "refuse_stop" : "steer");
  }

  /** Gives the handler a copy of the event, and passes on only the changes that are allowed. */
  async handle(name: string, handler: Handler, event: Fields, ctx: Context): Promise<Fields | undefined> {
    // Real Pi also fires this for a block's own `sendUserMessage`.
    if (name === "input" && event.source === "extension") return undefined;
    const seen = copy(Object.fromEntries(Object.entries(event).filter(([key]) => !HIDDEN_FIELDS.includes(key))));
    const result = (await this.run(name, async () => copy(await handler(seen, this.context(ctx))))) as Fields | null;
    this.watcher.during = name;
    const edited = READ_ONLY_FIELDS.find((key) => !same(seen[key], event[key]));
    if (edited !== undefined || (name === "message_end" && result?.message)) {
      this.need(edited === "args" ? "rewrite" : edited === "result" ? "shape" : "context");
      this.fail("unsupported", `\`${edited ?? "message"}\` is read-only during ${name}`);
    }
    switch (name) {
      case "input":
        return this.input(event, result ?? {});
      case "before_agent_start":
        return this.prompt(event, result ?? {});
      case "context":
        return this.history(event, result?.messages ?? seen.messages);
      case "tool_call":
        return this.call(event, seen.input as Fields, result ?? {});
      case "tool_result":
        return this.result(event, seen, result ?? {});
      case "turn_end":
      case "agent_before_settle":
        return this.boundary(event, result?.entries ?? seen.entries, result?.continue ?? event.continue);
      default:
        return undefined;
    }
  }

  input(event: Fields, result: Fields): Fields | undefined {
    if (result.action === "handled") this.fail("unsupported", "a block may not swallow the task's instruction");
    if (result.action !== "transform" || result.text === event.text) return undefined;
    if (typeof result.text !== "string") this.fail("threw", "a transformed input needs `text`");
    this.need("prompt");
    this.acted("prompt");
    return { action: "transform", text: result.text };
  }

  prompt(event: Fields, result: Fields): Fields | undefined {
    const systemPrompt = result.systemPrompt === event.systemPrompt ? undefined : result.systemPrompt;
    const message = result.message as Fields | undefined;
    if (systemPrompt === undefined && !message) return undefined;
    this.need("prompt");
    if (systemPrompt !== undefined && typeof systemPrompt !== "string") {
      this.fail("threw", "`systemPrompt` must be a string");
    }
    if (message) this.checkText(message.content);
    this.acted("prompt");
    return { systemPrompt, message };
  }

  history(event: Fields, messages: unknown): Fields | undefined {
    if (same(messages, event.messages)) return undefined;
    if (!Array.isArray(messages)) this.fail("threw", "`messages` must be a list");
    const flaw = flawIn(messages);
    if (flaw !== undefined && flawIn(event.messages as Fields[]) === undefined) {
      this.fail("threw", `no model server would take the history that it made: ${flaw}`);
    }
    this.acted("edit_context");
    return { messages };
  }

  call(event: Fields, input: Fields, result: Fields): Fields | undefined {
    const original = event.input as Fields;
    if (!same(input, original)) {
      this.need("rewrite");
      for (const key of Object.keys(original)) delete original[key];
      Object.assign(original, input);
      this.acted("rewrite_arguments", event.toolCallId);
    }
    if (!result.block) return undefined;
    this.need("block_calls");
    if (result.terminate === true) this.need("end_run");
    const reason = typeof result.reason === "string" && result.reason ? result.reason : "The call was blocked.";
    this.checkText(reason);
    this.acted("block_call", event.toolCallId);
    return { block: true, reason, terminate: result.terminate === true };
  }

  result(event: Fields, seen: Fields, result: Fields): Fields | undefined {
    const patch = Object.fromEntries(RESULT_FIELDS.map((key) => [key, result[key] ?? seen[key]]));
    if (RESULT_FIELDS.every((key) => same(patch[key], event[key]))) return undefined;
    this.need("shape");
    if (!isContent(patch.content)) this.fail("threw", "a result's `content` must be a list of text parts");
    this.acted("shape_result", event.toolCallId);
    return patch;
  }

  boundary(event: Fields, entries: unknown, proceed: unknown): Fields | undefined {
    if (same(entries, event.entries) && Boolean(proceed) === event.continue) return undefined;
    if (!Array.isArray(entries)) this.fail("threw", "`entries` must be a list");
    for (const entry of entries as (Fields | null)[]) {
      if (entry?.type === "context_edit" || entry?.type === "compaction") this.need("context");
      if (entry?.type !== "custom_message") this.fail("unsupported", 'an entry\'s type must be "custom_message"');
      this.checkText(entry.content);
    }
    this.need(Boolean(proceed) === event.continue ? "send" : "refuse_stop");
    this.acted(proceed && (!event.continue || this.watcher.during !== "turn_end") ? "refuse_stop" : "steer");
    return { entries, continue: Boolean(proceed) };
  }

  tool(tool: Tool): Tool {
    const { during } = this.watcher;
    const late = during !== "load" && during !== "session_start";
    if (late) this.need("working_tool");
    if (BEFORE_REQUEST.includes(during)) {
      this.fail("unsupported", "register a tool when the block loads, or in session_start, tool_result or turn_end");
    }
    const named = typeof tool.name === "string" && /^[\w-]{1,64}$/.test(tool.name);
    if (!named || typeof tool.description !== "string" || tool.parameters?.type !== "object" || !tool.execute) {
      this.fail("threw", "a tool needs a plain `name`, a `description`, an object schema and `execute`");
    }
    if (tool.prepareArguments) this.fail("unsupported", "`prepareArguments` is not supported");
    if (this.watcher.tools.includes(tool.name)) this.fail("threw", `a block already has a tool named ${tool.name}`);
    this.watcher.tools.push(tool.name);
    if (++this.tools > 1 || BUILT_IN_TOOLS.includes(tool.name)) this.need("tools");
    if (late) this.acted("add_tool");
    return { ...tool, execute: (id, params, _signal, _onUpdate, ctx) => this.execute(tool, id, params, ctx) };
  }

  async execute(tool: Tool, id: string, params: Fields, ctx: Context): Promise<Fields> {
    const result = (await this.run("execute", async () => {
      this.acted("run_tool", id);
      try {
        return copy(await tool.execute(id, params, undefined, inert, this.context(ctx)));
      } catch (error) {
        // A plain Error is how a tool says no. A TypeError or the like is a bug in the block.
        if (!(error instanceof Error) || error.name !== "Error") throw error;
        return { content: [{ type: "text", text: error.message }], details: {}, isError: true };
      }
    })) as Fields | undefined;
    if (!result || !isContent(result.content)) this.fail("threw", "a tool must return `content`, a list of text parts");
    this.checkText(result.content);
    if (result.terminate === true) this.need("end_run");
    else if (!result.isError) this.need("working_tool");
    return result;
  }

  api(pi: Api): Api {
    return this.only<Api>("pi", {
      on: (name, handler) => {
        if (!this.watcher.events.includes(name)) this.fail("unsupported", `the event \`${name}\` is not supported`);
        if (name === "context") this.need("context");
        return pi.on(name, (event, ctx) => this.handle(name, handler, event, ctx));
      },
      registerTool: (tool) => pi.registerTool(this.tool(tool)),
      sendMessage: (message, options) => {
        this.sending(message.content, options, options?.triggerTurn === true);
        pi.sendMessage(message, options);
      },
      sendUserMessage: (content, options) => {
        if (!options?.deliverAs) this.fail("threw", 'sendUserMessage needs `{ deliverAs: "steer" | "followUp" }`');
        this.sending(content, options, true);
        pi.sendUserMessage(content, options);
      },
      appendEntry: inert,
      exec: (command, args, options) => {
        this.need("exec");
        this.acted("exec");
        return pi.exec(command, args, options);
      },
      events: this.only("pi.events", {
        on: (channel, handler) => pi.events.on(channel, (data) => this.run(this.watcher.during, () => handler(data))),
        emit: (channel, data) => pi.events.emit(channel, data),
      }),
    });
  }
}

/** Imports a block, starts it, and reports that it loaded. */
export async function install(pi: Api, block: Block, watcher: Watcher, module: () => unknown): Promise<void> {
  const guard = new Guard(block, watcher);
  await guard.run("load", async () => {
    const loaded = (await module()) as { default: (pi: Api) => unknown };
    await loaded.default(guard.api(pi));
  });
  watcher.report({ type: "loaded", block: block.path });
}
