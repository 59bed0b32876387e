use super::*;
use crate::model::embedded::pool::Pool;

fn noise(seed: u64, length: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.f32() * 4.0 - 2.0).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Every kernel set must give the same bits, and those must be near the plain computation.
fn check(expected: &[f32], tolerance: f32, compute: impl Fn(Kernels, &mut [f32])) {
    let result = |kernels| {
        let mut out = vec![0.0; expected.len()];
        compute(kernels, &mut out);
        out
    };
    let portable = result(Kernels::Portable);
    Kernels::available().for_each(|kernels| assert_eq!(result(kernels), portable, "{}", kernels.name()));
    for (found, expected) in portable.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
    }
}

#[test]
fn multiplying_matches_plain_arithmetic_for_every_tile() {
    let (rows, columns, pool) = (64 * PANEL, 3 * BLOCK, Pool::new(2));
    let weights = noise(1, rows * columns);
    for tokens in 1..=7 {
        let x = noise(2, tokens * columns);
        let products = x.chunks(columns).flat_map(|x| weights.chunks(columns).map(|row| dot(x, row)));
        check(&products.collect::<Vec<_>>(), 0.25, |kernels, out| {
            let mut matrix = vec![Block::default(); weights.len() / PANEL / BLOCK];
            for (rows, panel) in weights.chunks(PANEL * columns).zip(matrix.chunks_mut(3)) {
                kernels.pack_panel(rows, panel);
            }
            let x = kernels.activations(&pool, x.chunks(columns), columns, |x, row| row.copy_from_slice(x));
            kernels.multiply(&pool, &matrix, &x, out);
        });
    }
}

#[test]
fn a_packed_row_is_within_half_a_step() {
    let weights = noise(3, PANEL * BLOCK);
    check(&weights[5 * BLOCK..6 * BLOCK], 1.01 / 127.0, |kernels, out| {
        let mut panel = [Block::default()];
        kernels.pack_panel(&weights, &mut panel);
        unpack_row(&panel, 5, out);
    });
}

#[test]
fn attention_matches_a_plain_softmax_and_ignores_later_positions() {
    let (keys, values, queries) = (noise(4, 2 * PAGE * HEAD), noise(5, 2 * PAGE * HEAD), noise(6, 4 * HEAD));
    for length in [1, PAGE, PAGE + 5] {
        let attended = queries.chunks(HEAD).flat_map(|query| {
            let weights: Vec<f32> =
                keys.chunks(HEAD).take(length).map(|key| (dot(query, key) / 8.0).exp()).collect();
            let column = |at: usize| values.iter().copied().skip(at).step_by(HEAD).collect::<Vec<_>>();
            (0..HEAD)
                .map(move |at| dot(&weights, &column(at)) / weights.iter().sum::<f32>())
                .collect::<Vec<_>>()
        });
        check(&attended.collect::<Vec<_>>(), 1e-3, |kernels, out| {
            let mut pages = [HeadPage::EMPTY; 2];
            for (at, (key, value)) in keys.chunks(HEAD).zip(values.chunks(HEAD)).enumerate() {
                kernels.store(&mut pages[at / PAGE], at % PAGE, key, value);
            }
            kernels.attend(&pages.chunks(1).collect::<Vec<_>>(), 0, length, &queries, out);
        });
    }
}

#[test]
fn norm_and_gate_match_their_definitions() {
    let (mut x, y) = (noise(7, 64), noise(8, 64));
    x[..2].copy_from_slice(&[-200.0, 100.0]);
    let norm = (dot(&x, &x) / 64.0 + 1e-5).sqrt();
    let each = |f: &dyn Fn(f32, f32) -> f32| x.iter().zip(&y).map(|(x, y)| f(*x, *y)).collect::<Vec<_>>();
    check(&each(&|x, gain| x / norm * gain), 1e-4, |kernels, out| kernels.rms_norm(&x, &y, 1e-5, out));
    let both = [x.as_slice(), &y].concat();
    check(&each(&|gate, up| gate / (1.0 + (-gate).exp()) * up), 1e-4, |kernels, out| {
        kernels.swiglu(&both, out)
    });
}
