/* Vector and CPU helpers: only what Cython cannot spell. simd.pxd describes each one. */
#ifndef FASTGRID_SIMD_H
#define FASTGRID_SIMD_H

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* MSVC has no vector types. FASTGRID_ONE_LANE takes its branches under any compiler. */
#if FASTGRID_ONE_LANE || !defined(__GNUC__)
#define ONE_LANE 1
#else
#define ONE_LANE 0
#endif

#ifdef __linux__
#include <sys/mman.h>
#define prefer_huge_pages(start, size) madvise(start, size, MADV_HUGEPAGE)
#else
#define prefer_huge_pages(start, size) ((void)0)
#endif

#if defined(__x86_64__) && defined(__linux__) && !ONE_LANE
#include <cpuid.h>
static inline int cpu_level(void) {
    unsigned a, b, basic = 0, extended = 0, d;
    __get_cpuid(1, &a, &b, &basic, &d);
    __get_cpuid(0x80000001, &a, &b, &extended, &d);
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && (basic & bit_MOVBE) &&
          (basic & bit_F16C) && (extended & bit_LZCNT)))
        return 0;
    return 1 + (HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") &&
                HAS("avx512vl"));
}
#else
#define cpu_level() 0
#endif

#if SINGLE
typedef float scalar;
typedef int32_t scalar_bits;
#define OF_SCALAR(limit) FLT_##limit
#else
typedef double scalar;
typedef int64_t scalar_bits;
#define OF_SCALAR(limit) DBL_##limit
#endif
#define LINE (64 / (int)sizeof(scalar))

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#ifdef __GNUC__
/* The kernels pass constants to inline functions to get unrolled, specialised copies. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

#if defined(_WIN32) && ONE_LANE
#include <intrin.h>
#define fetch_add(counter, step) _InterlockedExchangeAdd64((volatile __int64 *)(counter), step)
#define peek(counter) fetch_add(counter, 0)
#define exchange(slot, pointer) _InterlockedExchangePointer(slot, pointer)
#define prefetch(address) ((void)0)
static inline int lowest_bit(uint64_t word) {
    unsigned long bit;
    _BitScanForward64(&bit, word);
    return (int)bit;
}
static inline int highest_bit(uint64_t word) {
    unsigned long bit;
    _BitScanReverse64(&bit, word);
    return (int)bit;
}
#else
#define fetch_add(counter, step) __atomic_fetch_add(counter, step, __ATOMIC_ACQ_REL)
#define peek(counter) __atomic_load_n(counter, __ATOMIC_ACQUIRE)
#define exchange(slot, pointer) __atomic_exchange_n(slot, pointer, __ATOMIC_ACQ_REL)
#define prefetch(address) __builtin_prefetch(address)
#define lowest_bit(word) __builtin_ctzll(word)
#define highest_bit(word) (63 ^ __builtin_clzll(word))
#endif

#if !ONE_LANE

#if SINGLE
#define PACKED(name) name##_ps
#else
#define PACKED(name) name##_pd
#endif
#ifdef __AVX512F__
#include <immintrin.h>
#define LANES (8 << SINGLE)
#define MASKED
#define INTRINSIC(name) PACKED(_mm512_##name)
#if SINGLE
#define at_least(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ)
#else
#define at_least(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ)
#endif
#define blend(bits, a, b) INTRINSIC(mask_blend)((bits) & ((1 << LANES) - 1), b, a)
#define store_first(address, v, count) INTRINSIC(mask_storeu)(address, (1 << (count)) - 1, v)
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES (4 << SINGLE)
#define INTRINSIC(name) PACKED(_mm256_##name)
#else
#define LANES (2 << SINGLE)
#ifdef __SSE2__
#include <emmintrin.h>
#define INTRINSIC(name) PACKED(_mm_##name)
#endif
#endif

#define LANES_OF(type) __attribute__((vector_size(sizeof(type) * LANES), aligned(sizeof(type))))
typedef scalar vector LANES_OF(scalar) __attribute__((may_alias));
typedef double doubles LANES_OF(double) __attribute__((may_alias));
typedef scalar_bits vector_bits LANES_OF(scalar_bits);

#define load_doubles(address) __builtin_convertvector(*(const doubles *)(address), vector)
#define splat(x) ((scalar)(x) - (vector){0})
#define vabs(v) ((vector)((vector_bits)(v) & ~(vector_bits)splat(-0.0)))
static inline vector nan_to_zero(vector v) { return (vector)((vector_bits)v & (v == v)); }
#define SELECT(mask, a, b) ((vector)(((mask) & (vector_bits)(a)) | (~(mask) & (vector_bits)(b))))

#ifdef INTRINSIC
#define vmax INTRINSIC(max)
#define vmin INTRINSIC(min)
#else
static inline vector vmax(vector a, vector b) { return SELECT(a > b, a, b); }
static inline vector vmin(vector a, vector b) { return SELECT(a < b, a, b); }
#endif

#ifndef MASKED
static inline unsigned at_least(vector a, vector b) {
#ifdef INTRINSIC
    return INTRINSIC(movemask)((vector)(a >= b));
#else
    unsigned bits = 0;
    for (int k = 0; k < LANES; k++) bits |= (a[k] >= b[k]) << k;
    return bits;
#endif
}
static inline vector blend(uint64_t bits, vector a, vector b) {
    vector_bits lane;
    for (int k = 0; k < LANES; k++) lane[k] = 1 << k;
    return SELECT((lane & (scalar_bits)bits) != (vector_bits){0}, a, b);
}
static inline void store_first(scalar *address, vector v, int count) {
    for (int k = 0; k < LANES - 1; k++)
        if (k < count) address[k] = v[k];
}
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector_bits){__VA_ARGS__})
#endif
static CYTHON_INLINE vector shifted(vector a, vector b, int count) {
#ifdef __clang__
    vector v;
    for (int k = 0; k < LANES; k++) v[k] = k + count < LANES ? a[k + count] : b[k + count - LANES];
    return v;
#else
    static const scalar_bits order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vector_bits lanes;
    __builtin_memcpy(&lanes, order, sizeof lanes);
    return __builtin_shuffle(a, b, lanes + count);
#endif
}
#if LANES == 16
#define EACH_LANE(F, n) FOUR(F, n, 0), FOUR(F, n, 4), FOUR(F, n, 8), FOUR(F, n, 12)
#elif LANES == 8
#define EACH_LANE(F, n) FOUR(F, n, 0), FOUR(F, n, 4)
#elif LANES == 4
#define EACH_LANE(F, n) FOUR(F, n, 0)
#else
#define EACH_LANE(F, n) F(0, n), F(1, n)
#endif
#define FOUR(F, n, k) F(k, n), F(k + 1, n), F(k + 2, n), F(k + 3, n)
/* Swap the off-diagonal blocks of side `gap`, in every square of twice that side. */
#define LOW(k, gap) ((k) & gap ? (k) - gap + LANES : (k))
#define HIGH(k, gap) (LOW(k, gap) + gap) % (2 * LANES)
#define SWAP_BLOCKS(gap)                                                                          \
    for (int k = 0; k < LANES && gap < LANES; k++)                                                \
        if (!(k & gap)) {                                                                         \
            vector a = rows[k], b = rows[k + gap];                                                \
            rows[k] = SHUFFLE(a, b, EACH_LANE(LOW, gap));                                         \
            rows[k + gap] = SHUFFLE(a, b, EACH_LANE(HIGH, gap));                                  \
        }
static CYTHON_INLINE void transpose(vector *rows) {
    SWAP_BLOCKS(1) SWAP_BLOCKS(2) SWAP_BLOCKS(4) SWAP_BLOCKS(8)
}

#else

#define LANES 1
typedef scalar vector;
#define load_doubles(address) ((scalar)*(address))
#define store_first(address, v, count) ((void)0)
#define splat(x) ((scalar)(x))
#define vabs(v) ((scalar)fabs(v))
#define nan_to_zero(v) ((v) == (v) ? (v) : 0.0)
#define vmax(a, b) ((a) > (b) ? (a) : (b))
#define vmin(a, b) ((a) < (b) ? (a) : (b))
#define at_least(a, b) ((a) >= (b))
#define blend(bits, a, b) ((bits) & 1 ? (a) : (b))
#define shifted(a, b, count) (a)
#define transpose(rows) ((void)0)

#endif

static inline uint64_t zero_bytes(const uint8_t *bytes) {
    uint64_t bits = 0;
#if defined(__SSE2__) && LANES > 1
    for (int k = 0; k < 64; k += 16) {
        __m128i some = _mm_loadu_si128((const __m128i *)(bytes + k));
        bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128())) << k;
    }
#else
    for (int k = 0; k < 64; k++) bits |= (uint64_t)!bytes[k] << k;
#endif
    return bits;
}

#define load(address) (*(const vector *)(address))
#define store(address, v) (*(vector *)(address) = (v))

#endif
