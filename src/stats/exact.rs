//! Exact tests on counts.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::Count;

/// Up to here the tail is summed in integers, so that a p-value on the edge of alpha is never misjudged.
const INTEGER_LIMIT: u32 = 120;

/// The one-sided exact McNemar test: the chance of at least `fixed` heads in `fixed + broken` fair flips.
pub fn mcnemar(fixed: u32, broken: u32) -> f64 {
    let changed = fixed + broken;
    if changed > INTEGER_LIMIT {
        return at_least(fixed, changed, 0.5);
    }
    let mut ways: u128 = 1;
    let mut tail: u128 = 1;
    for tails in 0..broken {
        ways = ways * u128::from(changed - tails) / u128::from(tails + 1);
        tail += ways;
    }
    tail as f64 / (1u128 << changed) as f64
}

/// The fewest fixed tasks, with none broken, that reach `alpha`.
pub fn wins_needed(alpha: f64) -> u32 {
    (1.0 / alpha).log2().ceil() as u32
}

/// Whether something happens clearly more often in `first` than in `second`, at the 5% level.
pub fn clearly_higher(first: Count, second: Count) -> bool {
    let share = f64::from(first.of) / f64::from(first.of + second.of);
    first.hits > 0 && at_least(first.hits, first.hits + second.hits, share) <= 0.05
}

fn at_least(hits: u32, tries: u32, chance: f64) -> f64 {
    let Some(fewer) = hits.checked_sub(1) else { return 1.0 };
    Binomial::new(chance, tries.into()).expect("a share lies in 0..=1").sf(fewer.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_tables_are_exact() {
        assert_eq!(mcnemar(3, 0), 0.125);
        assert_eq!(mcnemar(6, 0), 0.015625);
        assert_eq!(mcnemar(5, 1), 0.109375);
        assert_eq!(mcnemar(0, 0), 1.0);
        assert_eq!(mcnemar(0, 4), 1.0);
    }

    /// Pascal's triangle, halved at each row, shares no step with the code under test.
    #[test]
    fn agrees_with_pascals_triangle_up_to_2000_changed_tasks() {
        let mut row = vec![1.0f64];
        for changed in 1..=2000usize {
            row.push(0.0);
            for heads in (0..=changed).rev() {
                row[heads] = (row[heads] + if heads > 0 { row[heads - 1] } else { 0.0 }) / 2.0;
            }
            let mut tail = 0.0;
            for fixed in (0..=changed).rev() {
                tail += row[fixed];
                if changed <= 150 || changed % 50 == 0 || fixed.abs_diff(changed / 2) < 30 {
                    let p = mcnemar(fixed as u32, (changed - fixed) as u32);
                    assert!((p - tail).abs() <= tail * 1e-9 + 1e-300, "{fixed} of {changed}: {p} vs {tail}");
                }
            }
        }
    }

    #[test]
    fn wins_needed_is_the_first_clean_sweep_within_alpha() {
        for alpha in [0.01, 0.05, 0.125, 0.15, 0.25, 0.4] {
            let wins = wins_needed(alpha);
            assert!(mcnemar(wins, 0) <= alpha && mcnemar(wins - 1, 0) > alpha, "alpha {alpha}");
        }
    }

    #[test]
    fn one_stray_event_is_not_a_clear_difference() {
        let count = |hits, of| Count { hits, of };
        assert!(!clearly_higher(count(1, 30), count(0, 30)));
        assert!(!clearly_higher(count(2, 2), count(0, 0)));
        assert!(clearly_higher(count(5, 30), count(0, 30)));
    }
}
