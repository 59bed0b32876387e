//! Prints how long a report of 10,000 trials takes to build, and to use in Chromium.
//! A scripted student goes through a real evolution. Its trials are then copied, as other tasks with other text.

#[allow(dead_code)]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use evolve::error::Result;
use support::browser::Browser;
use support::grow::grow_ledger;
use support::lab::{Lab, NUDGE, nudging_block, obedient};
use support::student::{Say, Student};

const TRIALS: usize = 10_000;
/// Stands in the traces for a tool's output, and differs from copy to copy.
const FILLER: &str = "FILLER";

fn filler(random: &mut fastrand::Rng) -> String {
    let words = ["src", "error", "line", "test", "passed", "file", "value", "return", "expected", "build"];
    (0..150).map(|_| format!("{} {} ", words[random.usize(..words.len())], random.u16(..))).collect()
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn main() -> Result<()> {
    let student = Student::start(|chat| match chat.turn() {
        turn @ ..8 => Say::bash(format!("echo FILL''ER {turn}")),
        _ => obedient(chat),
    });
    let lab = Lab::with_splits(&student, "", [2, 5, 2, 2]);
    lab.offer("idle.ts", &nudging_block("Nothing."));
    lab.offer("nudge.ts", &nudging_block(NUDGE));
    lab.ok(&["test", "open"]);
    let mut random = fastrand::Rng::with_seed(1);
    let vary =
        |trace: &str| trace.lines().map(|line| line.replace(FILLER, &filler(&mut random)) + "\n").collect();
    println!("Traces on disk: {} MB", grow_ledger(&lab.path("archive"), TRIALS, vary)? / 1_000_000);

    let mut times = [(); 5].map(|()| timed(|| drop(lab.ok(&["report"]))));
    times.sort();
    println!("{}Build, median of 5: {:.2?}", lab.ok(&["report"]).stdout, times[2]);

    let Some(mut browser) = Browser::start() else { return Ok(()) };
    let mut measure = |name: &str, work: &dyn Fn(&mut Browser)| {
        let time = timed(|| {
            work(&mut browser);
            browser.eval("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))");
        });
        println!("{name}: {time:.2?}");
    };
    measure("Open in Chromium", &|browser| browser.open(&lab.path("report.html")));
    measure("Turn a page of trials", &|browser| browser.click("#pages button:nth-child(2)"));
    measure("Filter from the grid", &|browser| browser.click("#tasks [data-harness=A2]"));
    measure("Open a trace", &|browser| {
        browser.click("#list a");
        browser.wait_for("document.querySelector('dialog .passage.student')");
    });
    Ok(())
}
