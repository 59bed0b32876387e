//! Threads for jobs that last microseconds.
//!
//! The caller works too, and waits only for items that a helper has begun. A helper that the system has not
//! scheduled therefore delays nobody, and on busy cores the pool slows to one thread's speed instead of stalling.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Longer than the gap between two jobs, and far shorter than a time slice.
const SPIN: Duration = Duration::from_micros(100);

pub struct Pool {
    shared: Arc<Shared>,
    helpers: Vec<Thread>,
}

#[derive(Default)]
struct Shared {
    job: Mutex<Option<Job>>,
    jobs_posted: AtomicUsize,
    working: AtomicUsize,
    panicked: AtomicBool,
    closed: AtomicBool,
}

#[derive(Clone)]
struct Job {
    /// Valid only while the job is posted or its holder is counted in `working`.
    drain: &'static (dyn Fn() + Sync),
    caller: Thread,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        let shared = Arc::<Shared>::default();
        let helpers = (1..threads).map(|_| {
            let shared = shared.clone();
            thread::spawn(move || shared.help()).thread().clone()
        });
        Self { helpers: helpers.collect(), shared }
    }

    pub fn for_each<T>(&self, items: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        if items.len() < 2 {
            return items.for_each(work);
        }
        let items = Mutex::new(items);
        let next = || lock(&items).next();
        let drain = || {
            if catch_unwind(AssertUnwindSafe(|| std::iter::from_fn(next).for_each(&work))).is_err() {
                self.shared.panicked.store(true, SeqCst);
            }
        };
        // SAFETY: `drain` cannot unwind, and below the job is withdrawn and every helper that took it awaited.
        let erased = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&drain) };
        *lock(&self.shared.job) = Some(Job { drain: erased, caller: thread::current() });
        self.shared.jobs_posted.fetch_add(1, SeqCst);
        self.helpers.iter().for_each(Thread::unpark);
        drain();
        *lock(&self.shared.job) = None;
        wait_until(|| self.shared.working.load(SeqCst) == 0);
        assert!(!self.shared.panicked.swap(false, SeqCst), "a job of the pool panicked");
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.helpers.iter().for_each(Thread::unpark);
    }
}

impl Shared {
    fn help(&self) {
        let mut seen = 0;
        while !self.closed.load(SeqCst) {
            wait_until(|| self.jobs_posted.load(SeqCst) != seen || self.closed.load(SeqCst));
            seen = self.jobs_posted.load(SeqCst);
            let posted = lock(&self.job);
            let Some(job) = posted.clone() else { continue };
            self.working.fetch_add(1, SeqCst);
            drop(posted);
            (job.drain)();
            self.working.fetch_sub(1, SeqCst);
            job.caller.unpark();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wait_until(ready: impl Fn() -> bool) {
    let start = Instant::now();
    while !ready() {
        if start.elapsed() < SPIN { std::hint::spin_loop() } else { thread::park() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_done_once_before_the_call_returns() {
        let pool = Pool::new(4);
        let mut counts = [0; 9];
        for round in 1..=2000 {
            pool.for_each(counts.iter_mut(), |count| *count += 1);
            assert_eq!(counts, [round; 9]);
        }
    }

    #[test]
    #[should_panic(expected = "a job of the pool panicked")]
    fn a_panic_reaches_the_caller() {
        Pool::new(2).for_each(0..100, |item| assert_ne!(item, 50));
    }
}
