// The inner loops of the embedded student. They are in C so that they are optimised in every cargo profile.
// build.rs compiles this file once per instruction set, and every build gives the same bits.
// kernels.rs declares the same types and checks every length.

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

enum { LANES = 8, PANEL = 16, BLOCK = 32, HEAD = 64, PAGE = 16, QUERIES = 3, PREFETCH = 4 };

#define VECTOR(type, name) typedef type name __attribute__((vector_size(LANES * sizeof(type)), aligned(1), may_alias))
VECTOR(float, Floats);
VECTOR(int32_t, Ints);
VECTOR(int16_t, Shorts);

// 16 rows by 32 columns of weights. Neighbouring columns are paired for the multiply-and-add instruction.
typedef struct {
    int16_t bf16_scales[PANEL];
    int8_t pairs[BLOCK / 2][PANEL][2];
} Block;

// One head's keys and values at 16 positions.
typedef struct {
    int16_t keys[HEAD][PAGE], values[PAGE][HEAD];
    float key_scales[PAGE], value_scales[PAGE];
} HeadPage;

#define AT(type, pointer) (*(type *)(pointer))

#ifdef __AVX2__
INLINE Ints widen(const int16_t *from) { return (Ints)_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)from)); }
INLINE Ints widen_pairs(const int8_t *from) { return (Ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)from)); }
INLINE Ints dot_pairs(Ints pairs, const int16_t *x) {
    return (Ints)_mm256_madd_epi16((__m256i)pairs, _mm256_broadcastd_epi32(_mm_loadu_si32(x)));
}
INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
// Keeps the compiler from reordering a chain of additions, which would spill its terms to memory.
#define IN_REGISTER(value) __asm__("" : "+x"(value))
#else
INLINE Ints widen(const int16_t *from) { return __builtin_convertvector(AT(Shorts, from), Ints); }
INLINE Ints widen_pairs(const int8_t *from) { return widen((const int16_t *)from); }
INLINE Ints dot_pairs(Ints pairs, const int16_t *x) { return (pairs << 24 >> 24) * x[0] + (pairs >> 8) * x[1]; }
INLINE Floats larger(Floats a, Floats b) { return (Floats)(((a > b) & (Ints)a) | (~(a > b) & (Ints)b)); }
#define IN_REGISTER(value)
#endif

INLINE Floats all(float value) { return value - (Floats){0}; }
INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

// Adding 1.5 * 2^23 pushes the fraction out of a float, which leaves the nearest integer in its low bits.
INLINE Ints nearest(Floats values) { return (Ints)(values + 0x1.8p23f) - (Ints)all(0x1.8p23f); }

INLINE float total(Floats v) { return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7])); }

INLINE float largest(Floats v) {
    float most = v[0];
    for (int lane = 1; lane < LANES; lane++) most = v[lane] > most ? v[lane] : most;
    return most;
}

// Never zero, so that it can divide.
INLINE float magnitude(const float *x, size_t length) {
    Floats most = all(1e-20f);
    for (size_t i = 0; i < length; i += LANES) most = larger(most, (Floats)(AT(Ints, x + i) & INT32_MAX));
    return largest(most);
}

// e^x = 2^n * e^r, with a Taylor series for the small remainder r.
INLINE Floats exponential(Floats x) {
    x = -larger(-larger(x, all(-60)), all(-60));
    Ints n = nearest(x * 1.44269504f);
    Floats r = x - to_floats(n) * 0.69314718f;
    Floats series = 1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120)))));
    return series * (Floats)((n + 127) << 23);
}

static void from_bf16(const int16_t *from, size_t length, float *to) {
    for (size_t i = 0; i < length; i += LANES) AT(Ints, to + i) = widen(from + i) << 16;
}

static void pack_panel(const float *rows, size_t blocks, Block *panel) {
    for (size_t row = 0; row < PANEL; row++) {
        for (size_t b = 0; b < blocks; b++) {
            const float *x = rows + (row * blocks + b) * BLOCK;
            // Rounded up to bf16, so that no weight exceeds 127 steps.
            Ints scale = ((Ints)all(magnitude(x, BLOCK) / 127) + 0xffff) & ~0xffff;
            Floats inverse = all(1 / ((Floats)scale)[0]);
            panel[b].bf16_scales[row] = (int16_t)(scale[0] >> 16);
            int32_t steps[BLOCK];
            for (int i = 0; i < BLOCK; i += LANES) AT(Ints, steps + i) = nearest(AT(Floats, x + i) * inverse);
            for (int i = 0; i < BLOCK; i++) panel[b].pairs[i / 2][row][i % 2] = (int8_t)steps[i];
        }
    }
}

static float quantise(const float *x, size_t length, int16_t *steps) {
    float scale = magnitude(x, length) / 32767;
    for (size_t i = 0; i < length; i += LANES)
        AT(Shorts, steps + i) = __builtin_convertvector(nearest(AT(Floats, x + i) * (1 / scale)), Shorts);
    return scale;
}

static void rms_norm(const float *x, const float *gains, size_t length, float epsilon, float *out) {
    Floats squares = {0};
    for (size_t i = 0; i < length; i += LANES) squares += AT(Floats, x + i) * AT(Floats, x + i);
    float factor = 1 / sqrtf(total(squares) / (float)length + epsilon);
    for (size_t i = 0; i < length; i += LANES) AT(Floats, out + i) = AT(Floats, x + i) * factor * AT(Floats, gains + i);
}

static void swiglu(const float *gate, const float *up, size_t length, float *out) {
    for (size_t i = 0; i < length; i += LANES)
        AT(Floats, out + i) = AT(Floats, gate + i) / (1 + exponential(-AT(Floats, gate + i))) * AT(Floats, up + i);
}

// One panel times a few tokens, whose sums all stay in registers.
INLINE void multiply_tile(const Block *panel, size_t blocks, const int16_t *x, const float *scales, const int tokens,
                          float *out, size_t out_stride) {
    Floats sums[5][2] = {{{0}}};
    for (size_t b = 0; b < blocks; b++) {
        Ints dots[5][2] = {{{0}}};
        UNROLL for (int pair = 0; pair < BLOCK / 2; pair++) {
            if (pair % 2 == 0) __builtin_prefetch((const char *)(panel + b + PREFETCH) + pair * sizeof(Block) / 16);
            Ints low = widen_pairs(panel[b].pairs[pair][0]), high = widen_pairs(panel[b].pairs[pair][LANES]);
            UNROLL for (int t = 0; t < tokens; t++) {
                const int16_t *inputs = x + (t * blocks + b) * BLOCK + 2 * pair;
                dots[t][0] += dot_pairs(low, inputs);
                dots[t][1] += dot_pairs(high, inputs);
                IN_REGISTER(dots[t][0]);
                IN_REGISTER(dots[t][1]);
            }
        }
        UNROLL for (int half = 0; half < 2; half++) {
            Floats scale = (Floats)(widen(panel[b].bf16_scales + half * LANES) << 16);
            UNROLL for (int t = 0; t < tokens; t++) sums[t][half] += to_floats(dots[t][half]) * scale;
        }
    }
    for (int t = 0; t < tokens; t++)
        for (int half = 0; half < 2; half++) AT(Floats, out + t * out_stride + half * LANES) += sums[t][half] * scales[t];
}

static void multiply_panel(const Block *panel, size_t blocks, const int16_t *x, const float *scales, size_t tokens,
                           float *out, size_t out_stride) {
#define TILE(size) multiply_tile(panel, blocks, x + t * blocks * BLOCK, scales + t, size, out + t * out_stride, out_stride)
    for (size_t t = 0; t < tokens; t += 5) {
        switch (tokens - t) {
        case 1: TILE(1); break;
        case 2: TILE(2); break;
        case 3: TILE(3); break;
        case 4: TILE(4); break;
        default: TILE(5);
        }
    }
}

// sums[q] += the rows, 16 wide, each weighted by weights[q][row].
INLINE void weigh_rows(Floats sums[][2], const int queries, const float *weights, size_t weight_stride,
                       const int16_t *rows, int row_count, int row_stride) {
    for (int row = 0; row < row_count; row++) {
        Floats low = to_floats(widen(rows + row * row_stride)), high = to_floats(widen(rows + row * row_stride + LANES));
        UNROLL for (int q = 0; q < queries; q++) {
            sums[q][0] += low * weights[q * weight_stride + row];
            sums[q][1] += high * weights[q * weight_stride + row];
        }
    }
}

INLINE void attend_tile(const HeadPage *const *pages, size_t head, size_t length, const float *query,
                        const int queries, float *out) {
    size_t page_count = (length + PAGE - 1) / PAGE, padded = page_count * PAGE;
    float scores[queries * padded], totals[QUERIES];
    for (size_t p = 0; p < page_count; p++) {
        const HeadPage *page = pages[p] + head;
        Floats sums[QUERIES][2] = {{{0}}};
        weigh_rows(sums, queries, query, HEAD, page->keys[0], HEAD, PAGE);
        for (int q = 0; q < queries; q++)
            for (int half = 0; half < 2; half++)
                AT(Floats, scores + q * padded + p * PAGE + half * LANES) =
                    sums[q][half] * AT(Floats, page->key_scales + half * LANES) * (1 / sqrtf(HEAD));
    }
    for (int q = 0; q < queries; q++) {
        float *row = scores + q * padded;
        for (size_t i = length; i < padded; i++) row[i] = -INFINITY;
        Floats most = all(-INFINITY), sum = {0};
        for (size_t i = 0; i < padded; i += LANES) most = larger(most, AT(Floats, row + i));
        most = all(largest(most));
        for (size_t i = 0; i < padded; i += LANES) {
            Floats weights = exponential(AT(Floats, row + i) - most);
            sum += weights;
            AT(Floats, row + i) = weights * AT(Floats, pages[i / PAGE][head].value_scales + i % PAGE);
        }
        for (size_t i = length; i < padded; i++) row[i] = 0;
        totals[q] = total(sum);
    }
    for (int column = 0; column < HEAD; column += 2 * LANES) {
        Floats sums[QUERIES][2] = {{{0}}};
        for (size_t p = 0; p < page_count; p++)
            weigh_rows(sums, queries, scores + p * PAGE, padded, pages[p][head].values[0] + column, PAGE, HEAD);
        for (int q = 0; q < queries; q++)
            for (int half = 0; half < 2; half++) AT(Floats, out + q * HEAD + column + half * LANES) = sums[q][half] / totals[q];
    }
}

// The queries of one token that share a key and value head.
static void attend(const HeadPage *const *pages, size_t head, size_t length, const float *query, size_t queries,
                   float *out) {
    size_t q = 0;
    for (; q + QUERIES <= queries; q += QUERIES) attend_tile(pages, head, length, query + q * HEAD, QUERIES, out + q * HEAD);
    for (; q < queries; q++) attend_tile(pages, head, length, query + q * HEAD, 1, out + q * HEAD);
}

const struct {
    __typeof__(from_bf16) *from_bf16;
    __typeof__(pack_panel) *pack_panel;
    __typeof__(quantise) *quantise;
    __typeof__(rms_norm) *rms_norm;
    __typeof__(swiglu) *swiglu;
    __typeof__(multiply_panel) *multiply_panel;
    __typeof__(attend) *attend;
} TABLE = {from_bf16, pack_panel, quantise, rms_norm, swiglu, multiply_panel, attend};
