//! The exact McNemar test, looked at more than once. docs/gate.md has the proof.

use super::{mcnemar, wins_needed};

/// There are at least 2^7 sign flips within alpha, so that little of it is lost to rounding.
const SPARE_BITS: u32 = 7;

/// The state of the evidence at one look.
#[derive(Debug, Clone, PartialEq)]
pub struct Look {
    /// For each task, the child's passes minus the parent's, over all attempts so far.
    pub leads: Vec<i32>,
    /// How much of alpha this look and the earlier ones may spend together.
    pub spend: f64,
}

/// The tasks that are fixed and those that are broken.
pub fn fixed_and_broken(leads: &[i32]) -> (u32, u32) {
    let count = |sign| leads.iter().filter(|lead| lead.signum() == sign).count() as u32;
    (count(1), count(-1))
}

/// The p-value at the last look: the share of sign flips of whole task histories that would have won at an
/// earlier look, or that are as strong at this one. A look wins if this is within its `spend` and the plain
/// McNemar test is within `alpha`.
pub fn p_after_looks(looks: &[Look], alpha: f64) -> f64 {
    let Some((last, earlier)) = looks.split_last() else { return 1.0 };
    let flips = Flips::new(looks, wins_needed(alpha) + SPARE_BITS);
    let mut won = vec![false; flips.count];
    for look in earlier {
        let strengths = flips.strengths(&look.leads);
        let weakest = weakest_within(&look.leads, alpha);
        let mut open: Vec<i64> = (strengths.iter().zip(&won))
            .filter(|&(&strength, &won)| !won && strength >= weakest)
            .map(|(&strength, _)| strength)
            .collect();
        let room = (look.spend * flips.count as f64) as usize - won.iter().filter(|&&won| won).count();
        let bar = match open.len() > room {
            true => *open.select_nth_unstable_by(room, |a, b| b.cmp(a)).1 + 1,
            false => weakest,
        };
        won.iter_mut().zip(strengths).for_each(|(won, strength)| *won |= strength >= bar);
    }
    let strengths = flips.strengths(&last.leads);
    let extreme = strengths.iter().zip(won).filter(|&(&strength, won)| won || strength >= strengths[0]);
    extreme.count() as f64 / flips.count as f64
}

/// A strength is `fixed - broken` in this unit plus the sum of the leads, which thus only breaks ties.
fn unit(leads: &[i32]) -> i64 {
    2 * leads.iter().map(|&lead| i64::from(lead.abs())).sum::<i64>() + 1
}

/// The least strength at which the plain McNemar test is within alpha.
fn weakest_within(leads: &[i32], alpha: f64) -> i64 {
    let (fixed, broken) = fixed_and_broken(leads);
    let changed = fixed + broken;
    let splits: Vec<u32> = (0..=changed).collect();
    let needed = splits.partition_point(|&fixed| mcnemar(fixed, changed - fixed) > alpha);
    (2 * needed as i64 - i64::from(changed) - 1) * unit(leads)
}

/// A group of sign flips: flip `g` turns a task round when `g & label` has an odd number of ones. Unlike a
/// random sample of flips, a group keeps the test exact with no seed to be lucky in.
struct Flips {
    labels: Vec<usize>,
    count: usize,
}

impl Flips {
    /// Tasks are labelled in the order in which they first have a lead. The first `bits` get a bit each, so
    /// up to there the group holds every flip.
    fn new(looks: &[Look], bits: u32) -> Self {
        let mut labels = vec![0; looks[0].leads.len()];
        let mut labelled = 0;
        for look in looks {
            for (label, &lead) in labels.iter_mut().zip(&look.leads) {
                if *label == 0 && lead != 0 {
                    *label = if labelled < bits { 1 << labelled } else { scattered(labelled, bits) };
                    labelled += 1;
                }
            }
        }
        Self { labels, count: 1 << labelled.min(bits) }
    }

    /// The strength under every flip at once, by a Walsh-Hadamard transform. Flip 0 is what was observed.
    fn strengths(&self, leads: &[i32]) -> Vec<i64> {
        let unit = unit(leads);
        let mut sums = vec![0; self.count];
        for (&label, &lead) in self.labels.iter().zip(leads) {
            sums[label] += i64::from(lead.signum()) * unit + i64::from(lead);
        }
        for bit in 0..self.count.ilog2() {
            for block in sums.chunks_exact_mut(2 << bit) {
                let (kept, turned) = block.split_at_mut(1 << bit);
                kept.iter_mut().zip(turned).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
        sums
    }
}

/// Any label above zero is valid; scattered ones behave most like independent flips.
fn scattered(index: u32, bits: u32) -> usize {
    let mixed = u64::from(index).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (mixed >> 32) as usize % ((1 << bits) - 1) + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look(leads: &[i32], spend: f64) -> Look {
        Look { leads: leads.to_vec(), spend }
    }

    fn split(fixed: usize, broken: usize) -> Look {
        look(&[vec![1; fixed], vec![0; 5], vec![-1; broken]].concat(), 0.15)
    }

    #[test]
    fn one_look_is_the_plain_test() {
        for (fixed, broken) in [(0, 0), (3, 0), (5, 1), (2, 4), (7, 3)] {
            assert_eq!(p_after_looks(&[split(fixed, broken)], 0.15), mcnemar(fixed as u32, broken as u32));
        }
        for (fixed, broken) in [(10, 4), (20, 12), (60, 45), (1030, 970)] {
            let p = p_after_looks(&[split(fixed, broken)], 0.15);
            assert!((p - mcnemar(fixed as u32, broken as u32)).abs() < 0.025, "{fixed} to {broken}: {p}");
        }
    }

    #[test]
    fn an_earlier_look_that_could_have_won_is_charged() {
        // One flip in 16 sweeps the first look, and another one sweeps the second.
        let second = look(&[1, 1, 1, 1], 0.15);
        assert_eq!(p_after_looks(&[look(&[1, 1, 1, -1], 0.07), second.clone()], 0.15), 0.125);
        assert_eq!(p_after_looks(&[look(&[1, 1, 1, -1], 0.06), second], 0.15), 0.0625);
    }

    #[test]
    fn the_size_of_the_leads_only_breaks_ties() {
        let p = |leads: &[i32]| p_after_looks(&[look(leads, 0.15)], 0.15) * 16.0;
        assert_eq!((p(&[2, 2, 2, -1]), p(&[1, 1, 1, -9]), p(&[9, 9, -1, -1])), (2.0, 5.0, 6.0));
    }
}
