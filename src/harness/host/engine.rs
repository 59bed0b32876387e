//! QuickJS on its own thread, under limits on work, time, stack and memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rquickjs::{Coerced, Context, Ctx, Function, Module, Object, Promise, Runtime, Value};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Report, WATCHER};
use crate::harness::compile::transpile;
use crate::harness::inspect::Checked;
use crate::harness::{Fault, FaultKind};

const MEMORY_BYTES: usize = 64 << 20;
const JS_STACK_BYTES: usize = 2 << 20;
const THREAD_STACK_BYTES: usize = 16 << 20;
/// QuickJS asks whether to go on after every 10,000 jumps and calls. Counting these gives a limit that does
/// not depend on how busy the machine is.
const CHECKS_PER_CALL: u32 = 1000;
/// For loops that spend their time inside built-in functions.
pub const TIME_PER_CALL: Duration = Duration::from_secs(10);
const REPORTS_PER_CALL: usize = 1000;

/// The host's own modules, as JavaScript.
static WATCH: LazyLock<String> = LazyLock::new(|| own_module(WATCHER));
static RUNNER: LazyLock<String> = LazyLock::new(|| own_module(include_str!("runner.ts")));
static SHIMS: LazyLock<String> = LazyLock::new(|| own_module(include_str!("shims.ts")));

fn own_module(source: &str) -> String {
    transpile("host.ts", source).expect("the host's own TypeScript is valid").javascript
}

pub enum Answer {
    /// A block waits for a command. Its result is the next thing that the engine must be sent.
    Exec(String),
    Done(Vec<Report>, Result<String, Fault>),
}

/// Dropping it ends the thread.
pub struct Engine {
    pub calls: mpsc::Sender<String>,
    pub answers: UnboundedReceiver<Answer>,
    running: Arc<Mutex<String>>,
}

impl Engine {
    pub fn spawn(blocks: Vec<(String, Arc<Checked>)>) -> std::io::Result<Self> {
        let (calls, inbox) = mpsc::channel();
        let (outbox, answers) = unbounded_channel();
        let running = Arc::new(Mutex::new(String::new()));
        let state = State {
            inbox,
            outbox,
            running: running.clone(),
            checks: Cell::new(0),
            started: Cell::new(Instant::now()),
            reports: RefCell::default(),
            fault: RefCell::default(),
            rejections: RefCell::default(),
        };
        let thread = std::thread::Builder::new().name("blocks".into()).stack_size(THREAD_STACK_BYTES);
        thread.spawn(move || serve(Rc::new(state), blocks))?;
        Ok(Self { calls, answers, running })
    }

    /// Blames the block that ran last.
    pub fn fault(&self, kind: FaultKind, detail: &str) -> Fault {
        blame(&self.running, kind, detail)
    }
}

fn blame(running: &Mutex<String>, kind: FaultKind, detail: &str) -> Fault {
    Fault::new(kind, &running.lock().unwrap_or_else(PoisonError::into_inner), detail)
}

struct State {
    inbox: mpsc::Receiver<String>,
    outbox: UnboundedSender<Answer>,
    running: Arc<Mutex<String>>,
    checks: Cell<u32>,
    started: Cell<Instant>,
    reports: RefCell<Vec<Report>>,
    /// The first fault. Whatever follows it is only its echo.
    fault: RefCell<Option<Fault>>,
    /// Rejected promises that nothing has awaited yet. One of these would crash Node.
    rejections: RefCell<Vec<Fault>>,
}

impl State {
    fn fail(&self, kind: FaultKind, detail: &str) {
        self.fault.borrow_mut().get_or_insert_with(|| blame(&self.running, kind, detail));
    }

    fn must_stop(&self) -> bool {
        self.checks.set(self.checks.get() + 1);
        if self.checks.get() > CHECKS_PER_CALL || self.started.get().elapsed() > TIME_PER_CALL {
            self.fail(FaultKind::EndlessLoop, "it kept running and never returned; look for an endless loop");
        }
        self.fault.borrow().is_some()
    }

    fn report(&self, json: &str) {
        let mut reports = self.reports.borrow_mut();
        match serde_json::from_str(json) {
            Ok(Report::Fault(fault)) => drop(self.fault.borrow_mut().get_or_insert(fault)),
            Ok(report) if reports.len() < REPORTS_PER_CALL => reports.push(report),
            Ok(_) => {
                self.fail(FaultKind::EndlessLoop, "it kept acting within one event; look for an endless loop")
            }
            Err(error) => self.fail(FaultKind::Threw, &format!("it gave the host a bad value: {error}")),
        }
    }

    fn exec(&self, request: String) -> Option<String> {
        if self.must_stop() {
            return None;
        }
        self.outbox.send(Answer::Exec(request)).ok()?;
        let result = self.inbox.recv().ok();
        self.started.set(Instant::now());
        result
    }
}

/// If the engine itself cannot start, the thread ends and its closed channel says so.
fn serve(state: Rc<State>, blocks: Vec<(String, Arc<Checked>)>) -> rquickjs::Result<()> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_BYTES);
    runtime.set_max_stack_size(JS_STACK_BYTES);
    let shared = state.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || shared.must_stop())));
    let shared = state.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |_, _, reason, handled| {
        if handled {
            shared.rejections.borrow_mut().pop();
        } else {
            let detail = format!("threw {} in a promise that nothing awaits", describe(&reason));
            shared.rejections.borrow_mut().push(blame(&shared.running, FaultKind::Threw, &detail));
        }
    })));

    let context = Context::full(&runtime)?;
    context.with(|ctx| {
        let runner = boot(&ctx, &state, blocks)?;
        while let Ok(call) = state.inbox.recv() {
            let result = answer(&ctx, &state, &runner, call);
            let faulted = result.is_err();
            if state.outbox.send(Answer::Done(state.reports.take(), result)).is_err() || faulted {
                break;
            }
        }
        rquickjs::Result::Ok(())
    })?;
    // Freeing a runtime that has run out of memory can abort the process, which is worse than a leak.
    if state.fault.take().is_some_and(|fault| fault.classified().kind == FaultKind::OutOfMemory) {
        std::mem::forget((context, runtime));
    }
    Ok(())
}

fn boot<'js>(
    ctx: &Ctx<'js>,
    state: &Rc<State>,
    blocks: Vec<(String, Arc<Checked>)>,
) -> rquickjs::Result<Object<'js>> {
    let imports: BTreeSet<_> = blocks.iter().flat_map(|(_, block)| &block.imports).collect();
    for module in imports {
        Module::declare(ctx.clone(), module.as_str(), SHIMS.as_str())?;
    }
    Module::declare(ctx.clone(), "host/watch.ts", WATCH.as_str())?;
    let (runner, ready) = Module::declare(ctx.clone(), "host/runner.ts", RUNNER.as_str())?.eval()?;
    ready.finish::<()>()?;

    let native = Object::new(ctx.clone())?;
    let running = state.running.clone();
    let enter = move |path: String| *running.lock().unwrap_or_else(PoisonError::into_inner) = path;
    native.set("enter", Function::new(ctx.clone(), enter))?;
    let shared = state.clone();
    native.set("report", Function::new(ctx.clone(), move |json: String| shared.report(&json)))?;
    let shared = state.clone();
    native.set("exec", Function::new(ctx.clone(), move |request: String| shared.exec(request)))?;
    let load = move |ctx: Ctx<'js>, path: String| -> rquickjs::Result<Promise<'js>> {
        let (_, block) = blocks.iter().find(|(name, _)| *name == path).ok_or(rquickjs::Error::Unknown)?;
        Module::declare(ctx.clone(), path.as_str(), block.javascript.as_str())?;
        Module::import(&ctx, path)
    };
    native.set("load", Function::new(ctx.clone(), load))?;
    runner.get::<_, Function>("start")?.call((native,))
}

fn answer<'js>(ctx: &Ctx<'js>, state: &State, runner: &Object<'js>, call: String) -> Result<String, Fault> {
    state.checks.set(0);
    state.started.set(Instant::now());
    let run = || {
        let promise: Promise = runner.get::<_, Function>("dispatch")?.call((call,))?;
        let wake: Function = runner.get("wake")?;
        loop {
            if let Err(error) = ctx.drain_jobs() {
                return Err(ctx.throw(error.into_value(ctx)?));
            }
            if !wake.call::<_, bool>(())? {
                return promise.finish::<String>();
            }
        }
    };
    let result = run();
    match &result {
        Ok(_) => {}
        Err(rquickjs::Error::WouldBlock) => {
            state.fail(FaultKind::EndlessLoop, "it waits for a promise that can never settle");
        }
        Err(_) => state.fail(FaultKind::Threw, &format!("threw {}", describe(&ctx.catch()))),
    }
    if let Some(fault) = state.rejections.take().into_iter().next() {
        state.fault.borrow_mut().get_or_insert(fault);
    }
    match state.fault.borrow().clone() {
        Some(fault) => Err(fault.classified()),
        None => Ok(result.unwrap_or_default()),
    }
}

fn describe(thrown: &Value) -> String {
    thrown.get::<Coerced<String>>().map_or_else(|_| "null".into(), |text| text.0.chars().take(500).collect())
}
