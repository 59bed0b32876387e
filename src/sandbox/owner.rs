//! Which process a container or a Pod belongs to, so that it can be removed even after a crash.

use std::sync::LazyLock;

use rustix::process::{Pid, test_kill_process};

use crate::error::Result;

/// Where this process's id has its meaning. Several machines may share one engine.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{}/{}/", rustix::system::uname().nodename().to_string_lossy(), namespace.display())
});

pub fn this_process() -> String {
    format!("{}{}", *MACHINE, std::process::id())
}

/// Never true of a process on another machine.
pub fn has_died(owner: &str) -> bool {
    let pid = owner
        .strip_prefix(&*MACHINE)
        .and_then(|pid| Pid::from_raw(pid.parse::<u32>().ok()?.try_into().ok()?));
    pid.is_some_and(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

/// The program may be about to exit, so this waits, on a runtime of its own. What fails is left to the next run.
pub fn clean_up(remove: impl AsyncFnOnce() -> Result<()> + Send) {
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(remove());
    std::thread::scope(|scope| drop(scope.spawn(run).join()));
}
