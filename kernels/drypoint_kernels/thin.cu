// From a probability map to lines one pixel wide that hold still. thin.py is the reference, and gives the reasons.
#include "frame.cuh"

#define SLOWEST 0.06f
#define MOTION 0.2f
#define LOYALTY 0.03f

extern "C" __global__ void smooth(const Frame* description) {
    const Frame frame = *description;
    FOR_EACH(index, frame.width * frame.height) {
        int x = index % frame.width, y = index / frame.width;
        float column[3];
        for (int i = 0; i < 3; ++i) {
            const float* at = frame.probability + inside(x + i - 1, frame.width);
            float upper = at[inside(y - 1, frame.height) * frame.width], lower = at[inside(y + 1, frame.height) * frame.width];
            column[i] = (upper + at[y * frame.width]) + (at[y * frame.width] + lower);
        }
        float value = ((column[0] + column[1]) + (column[1] + column[2])) * 0.0625f;
        if (frame.steady) {
            float change = value - frame.held[index], relative = change * (1.0f / MOTION);
            value = frame.held[index] + change * fminf(SLOWEST + relative * relative, 1.0f);
        }
        frame.held[index] = value;
        frame.smooth[index] = frame.steady && frame.lines[index] ? value + LOYALTY : value;
    }
}

extern "C" __global__ void find_ridges(const Frame* description) {
    const Frame frame = *description;
    FOR_EACH(index, frame.width * frame.height) {
        int x = index % frame.width, y = index / frame.width;
        const float* at = frame.smooth + index;
        bool ridge = x > 0 && y > 0 && x < frame.width - 1 && y < frame.height - 1 && *at >= frame.threshold;
        if (ridge) {
            int steps[4] = {1, frame.width, frame.width + 1, frame.width - 1}, peak[4];
#pragma unroll
            for (int i = 0; i < 4; ++i) peak[i] = *at > at[-steps[i]] && *at >= at[steps[i]];
            ridge = (peak[0] || peak[1]) && peak[0] + peak[1] + peak[2] + peak[3] >= 2;
        }
        frame.thin[index] = frame.lines[index] = ridge;
    }
}
