// Gaussian sampling, sigmoid and the four-rule TSK system in one pass. head.py is the reference.
#include "noise.cuh"

struct Rule {
    float centre[2], inverse_width[2], coefficient[3];
};

// Each pointer but `mu` and `probability` may be null, which skips its part.
struct Head {
    const void *mu, *sigma, *strength;  // No `strength` means no rules.
    void *probability, *firing;         // `firing` holds four maps.
    const NoiseState* state;
    int count;
    float detail;
    Rule rules[4];
};

template <class T>
struct alignas(4 * sizeof(T)) Four {
    T lane[4];
};

// One vector access where the address allows it, and single ones at the tail or on a misaligned view.
template <class T>
__device__ inline void load(const T* at, uint32 left, float (&values)[4]) {
    Four<T> stored = {};
    if (left >= 4 && (uint64)at % sizeof(stored) == 0) {
        stored = *(const Four<T>*)at;
    } else {
#pragma unroll
        for (uint32 lane = 0; lane < 4; ++lane)
            if (lane < left) stored.lane[lane] = at[lane];
    }
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) values[lane] = widen(stored.lane[lane]);
}

template <class T>
__device__ inline void store(T* at, uint32 left, const float (&values)[4]) {
    Four<T> stored;
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) narrow(values[lane], stored.lane[lane]);
    if (left >= 4 && (uint64)at % sizeof(stored) == 0) {
        *(Four<T>*)at = stored;
    } else {
#pragma unroll
        for (uint32 lane = 0; lane < 4; ++lane)
            if (lane < left) at[lane] = stored.lane[lane];
    }
}

__device__ inline float sigmoid(float logit) { return __fdividef(1.0f, 1.0f + __expf(fminf(-logit, 80.0f))); }

__device__ inline float apply_rules(const Rule (&rules)[4], float x1, float x2, float (&firing)[4]) {
    float nearest = 1e30f, total = 0.0f, logit = 0.0f;
#pragma unroll
    for (int rule = 0; rule < 4; ++rule) {
        float z1 = (x1 - rules[rule].centre[0]) * rules[rule].inverse_width[0];
        float z2 = (x2 - rules[rule].centre[1]) * rules[rule].inverse_width[1];
        firing[rule] = fminf(z1 * z1 + z2 * z2, 1e30f);
        nearest = fminf(nearest, firing[rule]);
    }
    // Far from every centre all strengths underflow, so rescale by the strongest.
#pragma unroll
    for (int rule = 0; rule < 4; ++rule) total += firing[rule] = __expf(0.5f * (nearest - firing[rule]));
    float share = __fdividef(1.0f, total);
#pragma unroll
    for (int rule = 0; rule < 4; ++rule) {
        const float* a = rules[rule].coefficient;
        firing[rule] *= share;
        logit += firing[rule] * (a[0] + a[1] * x1 + a[2] * x2);
    }
    return sigmoid(logit);
}

template <class T>
__device__ inline void run_head(const Head& head) {
    FOR_EACH(group, (head.count + 3) / 4) {
        uint32 first = 4 * group, left = head.count - first;
        float value[4], sigma[4] = {}, strength[4] = {}, eps[4] = {}, firing[4][4];
        load((const T*)head.mu + first, left, value);
        if (head.sigma) load((const T*)head.sigma + first, left, sigma);
        if (head.strength) load((const T*)head.strength + first, left, strength);
        if (head.state) draw_noise(*head.state, group, eps);
#pragma unroll
        for (int lane = 0; lane < 4; ++lane) value[lane] = sigmoid(value[lane] + (head.detail + eps[lane]) * sigma[lane]);
        if (head.strength) {
#pragma unroll
            for (int lane = 0; lane < 4; ++lane) value[lane] = apply_rules(head.rules, strength[lane], value[lane], firing[lane]);
            if (head.firing) {
#pragma unroll
                for (int rule = 0; rule < 4; ++rule) {
                    float map[4] = {firing[0][rule], firing[1][rule], firing[2][rule], firing[3][rule]};
                    store((T*)head.firing + (uint64)rule * head.count + first, left, map);
                }
            }
        }
        store((T*)head.probability + first, left, value);
    }
}

extern "C" __global__ void head_fp32(Head head) { run_head<float>(head); }
extern "C" __global__ void head_fp16(Head head) { run_head<Half>(head); }
