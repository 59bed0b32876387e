//! How much student time the user has agreed to: `--budget`, the yes for long work, and Ctrl-C.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const LONG_WORK_SECONDS: f64 = 3600.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    Trials(u32),
    Time(Duration),
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let time = |unit_seconds: f64| {
            Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit_seconds)
                .ok()
                .map(Self::Time)
        };
        let budget = match unit {
            "" | "t" | "trial" | "trials" => number.trim().parse().ok().map(Self::Trials),
            "h" | "hour" | "hours" => time(3600.0),
            "m" | "min" | "minutes" => time(60.0),
            "s" | "seconds" => time(1.0),
            _ => None,
        };
        budget.ok_or_else(|| "give trials (200) or time (8h, 90m)".to_owned())
    }
}

/// What the work ahead is likely to cost.
#[derive(Debug, Clone, Copy)]
pub struct Quote {
    pub trials: usize,
    pub seconds: f64,
}

/// Shows a quote for long work and returns an error unless the user agrees.
pub type Confirm = Box<dyn Fn(Quote) -> Result<()> + Send + Sync>;

pub struct Allowance {
    budget: Option<Budget>,
    confirm: Confirm,
    interrupted: Arc<AtomicBool>,
    since: Instant,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    trials: u32,
    expected: usize,
    agreed: bool,
}

impl Allowance {
    /// Once `interrupted` is set, the trials in flight finish and no more start.
    pub fn new(budget: Option<Budget>, confirm: Confirm, interrupted: Arc<AtomicBool>) -> Self {
        Self { budget, confirm, interrupted, since: Instant::now(), spent: Mutex::default() }
    }

    pub fn unlimited() -> Self {
        Self::new(None, Box::new(|_| Ok(())), Arc::default())
    }

    pub fn budget(&self) -> Option<Budget> {
        self.budget
    }

    /// Announces how many student trials the command is likely to run from here on.
    pub fn expect(&self, trials: usize) {
        let mut spent = self.spent.lock().expect("no holder panics");
        spent.expected = spent.expected.max(trials);
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(
                Error::new("interrupted; every finished trial is kept").hint("run the same command to go on")
            );
        }
        Ok(())
    }

    /// Claims student trials. `pace` is the wall time per trial, unknown until one has been timed.
    pub(super) fn claim(&self, claimed: u32, pace: Option<f64>) -> Result<()> {
        let mut spent = self.spent.lock().expect("no holder panics");
        let (trials_left, seconds_left) = match self.budget {
            Some(Budget::Trials(most)) => (most.saturating_sub(spent.trials) as usize, f64::INFINITY),
            Some(Budget::Time(most)) => (usize::MAX, most.saturating_sub(self.since.elapsed()).as_secs_f64()),
            None => (usize::MAX, f64::INFINITY),
        };
        if trials_left == 0 || seconds_left == 0.0 {
            let stop = Error::new(format!(
                "stopped: the budget is spent after {} trials, and all of them are kept",
                spent.trials
            ));
            return Err(Error { budget_spent: true, ..stop.hint("run the same command to go on") });
        }
        let trials = spent.expected.min(trials_left);
        let seconds = (trials as f64 * pace.unwrap_or(0.0)).min(seconds_left);
        if seconds > LONG_WORK_SECONDS && !spent.agreed {
            (self.confirm)(Quote { trials, seconds })?;
            spent.agreed = true;
        }
        spent.trials += claimed;
        spent.expected = spent.expected.saturating_sub(claimed as usize);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_are_trials_or_time() {
        assert_eq!("200".parse(), Ok(Budget::Trials(200)));
        assert_eq!("200 trials".parse(), Ok(Budget::Trials(200)));
        assert_eq!(" 1.5H".parse(), Ok(Budget::Time(Duration::from_secs(5400))));
        for bad in ["", "1.5", "-2h", "3 days", "1e99h"] {
            assert!(bad.parse::<Budget>().is_err(), "{bad}");
        }
    }

    #[test]
    fn long_work_needs_a_yes_as_soon_as_its_pace_is_known() {
        let refuse = || {
            Box::new(|quote: Quote| Err(Error::new(format!("{} trials, {} s", quote.trials, quote.seconds))))
        };
        let allowance = Allowance::new(None, refuse(), Arc::default());
        allowance.expect(11);
        assert_eq!(allowance.claim(1, None), Ok(()));
        assert_eq!(allowance.claim(1, Some(1800.0)).unwrap_err().message, "10 trials, 18000 s");

        let capped = Allowance::new(Some(Budget::Trials(2)), refuse(), Arc::default());
        capped.expect(11);
        assert_eq!([capped.claim(1, Some(1800.0)), capped.claim(1, Some(1800.0))], [Ok(()), Ok(())]);
        assert!(capped.claim(1, Some(1800.0)).unwrap_err().budget_spent);
    }
}
