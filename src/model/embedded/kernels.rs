//! The safe face of `kernels.c`: 8-bit weights times 16-bit activations, and attention over 16-bit pages.

use std::marker::PhantomData;

use super::pool::Pool;

const LANES: usize = 8;
/// Rows of a matrix that are stored together.
pub const PANEL: usize = 16;
/// Columns that share a scale.
pub const BLOCK: usize = 32;
/// The width of an attention head.
pub const HEAD: usize = 64;
/// Positions in a page of the cache.
pub const PAGE: usize = 16;
/// Attention keeps its scores on the stack, which bounds the context.
pub const MAX_POSITIONS: usize = 32_768;
/// Small enough for threads to finish together, large enough for reads to stream.
const BLOCKS_PER_JOB: usize = 160;

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Block {
    bf16_scales: [u16; PANEL],
    pairs: [[[i8; 2]; PANEL]; BLOCK / 2],
}

#[derive(Clone)]
#[repr(C, align(64))]
pub struct HeadPage {
    keys: [[i16; PAGE]; HEAD],
    values: [[i16; HEAD]; PAGE],
    key_scales: [f32; PAGE],
    value_scales: [f32; PAGE],
}

impl HeadPage {
    pub const EMPTY: Self = Self {
        keys: [[0; PAGE]; HEAD],
        values: [[0; HEAD]; PAGE],
        key_scales: [0.0; PAGE],
        value_scales: [0.0; PAGE],
    };
}

/// The pages of one sequence, each with the same number of heads.
pub struct Pages<'a> {
    starts: Vec<*const HeadPage>,
    heads: usize,
    borrow: PhantomData<&'a HeadPage>,
}

// SAFETY: the pointers stand for shared borrows.
unsafe impl Sync for Pages<'_> {}

impl<'a> Pages<'a> {
    pub fn new(pages: impl Iterator<Item = &'a [HeadPage]> + Clone) -> Self {
        let heads = pages.clone().map(<[_]>::len).min().unwrap_or(0);
        Self { starts: pages.map(<[_]>::as_ptr).collect(), heads, borrow: PhantomData }
    }
}

/// One row per token, each with its own scale.
pub struct Activations {
    steps: Vec<i16>,
    scales: Vec<f32>,
}

#[repr(C)]
pub struct Kernels {
    from_bf16: unsafe extern "C" fn(*const u8, usize, *mut f32),
    pack_panel: unsafe extern "C" fn(*const f32, usize, *mut Block),
    quantise: unsafe extern "C" fn(*const f32, usize, *mut i16) -> f32,
    rms_norm: unsafe extern "C" fn(*const f32, *const f32, usize, f32, *mut f32),
    swiglu: unsafe extern "C" fn(*const f32, *const f32, usize, *mut f32),
    multiply_panel: unsafe extern "C" fn(*const Block, usize, *const i16, *const f32, usize, *mut f32, usize),
    attend: unsafe extern "C" fn(*const *const HeadPage, usize, usize, *const f32, usize, *mut f32),
}

unsafe extern "C" {
    safe static EVOLVE_KERNELS_PORTABLE: Kernels;
    #[cfg(target_arch = "x86_64")]
    safe static EVOLVE_KERNELS_AVX2: Kernels;
}

/// An output that threads write at the same time, each to its own columns.
struct SharedOutput(*mut f32);

// SAFETY: `Kernels::multiply` gives each column to one job.
unsafe impl Sync for SharedOutput {}

impl SharedOutput {
    fn column(&self, column: usize) -> *mut f32 {
        self.0.wrapping_add(column)
    }
}

impl Kernels {
    /// The fastest set that this processor runs, and its name.
    pub fn detect() -> (&'static Self, &'static str) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            return (&EVOLVE_KERNELS_AVX2, "avx2");
        }
        (&EVOLVE_KERNELS_PORTABLE, "portable")
    }

    pub fn widen_bf16(&self, bytes: &[u8]) -> Vec<f32> {
        let mut floats = vec![0.0; bytes.len() / 2];
        assert!(floats.len().is_multiple_of(LANES));
        // SAFETY: there are two bytes for each float, in whole vectors.
        unsafe { (self.from_bf16)(bytes.as_ptr(), floats.len(), floats.as_mut_ptr()) };
        floats
    }

    /// Quantises `PANEL` rows of weights.
    pub fn pack_panel(&self, rows: &[f32], panel: &mut [Block]) {
        assert_eq!(rows.len(), panel.len() * PANEL * BLOCK);
        // SAFETY: the lengths match.
        unsafe { (self.pack_panel)(rows.as_ptr(), panel.len(), panel.as_mut_ptr()) }
    }

    /// Quantises `make(input, row)` for each of `inputs`, where `row` is `width` long.
    pub fn activations<T: Send>(
        &self,
        pool: &Pool,
        inputs: impl ExactSizeIterator<Item = T> + Send,
        width: usize,
        make: impl Fn(T, &mut [f32]) + Sync,
    ) -> Activations {
        let (mut steps, mut scales) = (vec![0; inputs.len() * width], vec![0.0; inputs.len()]);
        pool.for_each(inputs.zip(steps.chunks_mut(width)).zip(&mut scales), |((input, steps), scale)| {
            let mut row = vec![0.0; width];
            make(input, &mut row);
            *scale = self.quantise(&row, steps);
        });
        Activations { steps, scales }
    }

    fn quantise(&self, x: &[f32], steps: &mut [i16]) -> f32 {
        assert!(x.len() == steps.len() && x.len().is_multiple_of(LANES));
        // SAFETY: the lengths match, in whole vectors.
        unsafe { (self.quantise)(x.as_ptr(), x.len(), steps.as_mut_ptr()) }
    }

    pub fn rms_norm(&self, x: &[f32], gains: &[f32], epsilon: f32, out: &mut [f32]) {
        assert!(x.len() == gains.len() && x.len() == out.len() && x.len().is_multiple_of(LANES));
        // SAFETY: the lengths match, in whole vectors.
        unsafe { (self.rms_norm)(x.as_ptr(), gains.as_ptr(), x.len(), epsilon, out.as_mut_ptr()) }
    }

    pub fn swiglu(&self, gate_then_up: &[f32], out: &mut [f32]) {
        let (gate, up) = gate_then_up.split_at(out.len());
        assert!(up.len() == out.len() && out.len().is_multiple_of(LANES));
        // SAFETY: the lengths match, in whole vectors.
        unsafe { (self.swiglu)(gate.as_ptr(), up.as_ptr(), out.len(), out.as_mut_ptr()) }
    }

    /// Adds `matrix` times each row of `x` to that row of `out`.
    pub fn multiply(&self, pool: &Pool, matrix: &[Block], x: &Activations, out: &mut [f32]) {
        let tokens = x.scales.len();
        let (blocks, width) = (x.steps.len() / tokens / BLOCK, out.len() / tokens);
        assert!(matrix.len().is_multiple_of(blocks) && matrix.len() / blocks * PANEL == width);
        assert_eq!(x.steps.len(), tokens * blocks * BLOCK);
        let panels_per_job = BLOCKS_PER_JOB.div_ceil(blocks);
        let out = SharedOutput(out.as_mut_ptr());
        pool.for_each(matrix.chunks(panels_per_job * blocks).enumerate(), |(job, panels)| {
            for (index, panel) in panels.chunks(blocks).enumerate() {
                let out = out.column((job * panels_per_job + index) * PANEL);
                let (steps, scales) = (x.steps.as_ptr(), x.scales.as_ptr());
                // SAFETY: the shapes match, and no other panel writes these `PANEL` columns.
                unsafe { (self.multiply_panel)(panel.as_ptr(), blocks, steps, scales, tokens, out, width) }
            }
        });
    }

    pub fn store(&self, page: &mut HeadPage, slot: usize, key: &[f32], value: &[f32]) {
        let mut steps = [0; HEAD];
        page.key_scales[slot] = self.quantise(key, &mut steps);
        for (row, step) in page.keys.iter_mut().zip(steps) {
            row[slot] = step;
        }
        page.value_scales[slot] = self.quantise(value, &mut page.values[slot]);
    }

    /// Attends with each of `queries` over the first `length` positions of one head.
    pub fn attend(&self, pages: &Pages, head: usize, length: usize, queries: &[f32], out: &mut [f32]) {
        assert!(head < pages.heads && queries.len() == out.len());
        assert!((1..=MAX_POSITIONS.min(pages.starts.len() * PAGE)).contains(&length));
        let (starts, count) = (pages.starts.as_ptr(), queries.len() / HEAD);
        // SAFETY: every page has this head, and the pages cover `length`.
        unsafe { (self.attend)(starts, head, length, queries.as_ptr(), count, out.as_mut_ptr()) }
    }
}

/// Reads one row of a matrix back as floats.
pub fn unpack_row(matrix: &[Block], row: usize, out: &mut [f32]) {
    let panel = &matrix[row / PANEL * (out.len() / BLOCK)..];
    for (block, out) in panel.iter().zip(out.chunks_mut(BLOCK)) {
        let scale = f32::from_bits(u32::from(block.bf16_scales[row % PANEL]) << 16);
        for (out, step) in out.iter_mut().zip(block.pairs.iter().flat_map(|pairs| pairs[row % PANEL])) {
            *out = f32::from(step) * scale;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(seed: u64, length: usize) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..length).map(|_| random.f32() * 4.0 - 2.0).collect()
    }

    fn dot(a: &[f32], b: &[f32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    /// Every kernel set must give the same bits, and those must be near the plain computation.
    fn check(expected: &[f32], tolerance: f32, compute: impl Fn(&Kernels, &mut [f32])) {
        let [fastest, portable] = [Kernels::detect().0, &EVOLVE_KERNELS_PORTABLE].map(|kernels| {
            let mut out = vec![0.0; expected.len()];
            compute(kernels, &mut out);
            out
        });
        assert_eq!(fastest, portable);
        for (found, expected) in fastest.iter().zip(expected) {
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
                let x =
                    kernels.activations(&pool, x.chunks(columns), columns, |x, row| row.copy_from_slice(x));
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
        let (keys, values, queries) =
            (noise(4, 2 * PAGE * HEAD), noise(5, 2 * PAGE * HEAD), noise(6, 4 * HEAD));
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
                kernels.attend(&Pages::new(pages.chunks(1)), 0, length, &queries, out);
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
}
