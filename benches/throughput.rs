//! Prints trials a second, and evolve's own peak memory, with a scripted student that takes one second a reply.

#[allow(dead_code)]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::process::Stdio;
use std::time::{Duration, Instant};

use clap::Parser;

use support::lab::{Lab, SOLVE};
use support::student::{Say, Student};

const REPLIES: usize = 5;

#[derive(Parser)]
struct Arguments {
    /// Numbers of trials in flight
    #[arg(default_values_t = [1, 64])]
    in_flight: Vec<usize>,
    /// Trials for each one in flight
    #[arg(long, default_value_t = 4)]
    waves: usize,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn peak_megabytes(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kilobytes.trim_end_matches("kB").trim().parse::<u64>().ok()? / 1000)
}

fn main() {
    let student = Student::start(|chat| {
        std::thread::sleep(Duration::from_secs(1));
        if chat.turn() + 1 < REPLIES {
            Say::bash(format!("{SOLVE}; echo {}", chat.turn()))
        } else {
            Say::text("Done.")
        }
    });
    let Arguments { in_flight: asked, waves, .. } = Arguments::parse();
    let mut alone = None;
    for in_flight in asked {
        let lab = Lab::new(&student, &format!("[run]\nconcurrency = {in_flight}"));
        lab.add_task("job");
        let (trials, start, mut peak) = (in_flight * waves, Instant::now(), 0);
        let mut command = lab.command(&["run", "--yes", "--attempts", &trials.to_string()]);
        let mut run = command.stdout(Stdio::null()).stderr(Stdio::inherit()).spawn().unwrap();
        while run.try_wait().unwrap().is_none() {
            peak = peak_megabytes(run.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(50));
        }
        let rate = trials as f64 / start.elapsed().as_secs_f64();
        let passed =
            lab.json(&["show", "--trials"]).iter().filter(|trial| trial["status"] == "passed").count();
        let times = rate / *alone.get_or_insert(rate);
        println!(
            "{in_flight} in flight: {rate:.2} trials a second, {times:.1} times the first, {peak} MB, {passed} of {trials} passed"
        );
    }
}
