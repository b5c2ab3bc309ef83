// Moving a point of the scaled map onto the full picture's own edge. snap.py is the reference, and gives the reasons.
#pragma once
#include "grid.cuh"

#define SAMPLES 9
#define SPACING 32.0f
#define FAINT 30.0f

// The region's green or luma, at a place given in UNITs of the scaled map.
__device__ inline float guide_at(FRAME, float x, float y) {
    const Box region = frame->region;
    const Plane plane = frame->planes[frame->is_yuv ? 0 : 1];
    x = clamp(x * ((float)region.width / (float)(UNIT * frame->scaled_width)) - 0.5f, 0.0f, region.width - 1);
    y = clamp(y * ((float)region.height / (float)(UNIT * frame->scaled_height)) - 0.5f, 0.0f, region.height - 1);
    int left = min((int)x, region.width - 2), top = min((int)y, region.height - 2);
    auto across = [=](int row) {
        const uint8* pixel = plane.data + (region.y + row) * plane.row_stride + (region.x + left) * plane.pixel_stride;
        float first = pixel[0], second = pixel[plane.pixel_stride];
        return first + (second - first) * (x - left);
    };
    return across(top) + (across(top + 1) - across(top)) * (y - top);
}

__device__ inline Pixel snap(FRAME, Pixel point, Pixel tangent) {
    float length = fmaxf(sqrtf((float)(tangent.x * tangent.x + tangent.y * tangent.y)), 1.0f);
    float normal_x = -tangent.y / length, normal_y = tangent.x / length;
    float first = 0.0f, last = 0.0f, variation = 0.0f, weight = 0.0f, moment = 0.0f;
#pragma unroll 1
    for (int sample = 0; sample < SAMPLES; ++sample) {
        float offset = (sample - SAMPLES / 2) * SPACING, level = guide_at(frame, point.x + offset * normal_x, point.y + offset * normal_y);
        float rise = sample ? level - last : 0.0f;
        first = sample ? first : level, last = level;
        variation += fabsf(rise), weight += rise * rise, moment += rise * rise * (offset - SPACING / 2);
    }
    float clean = (last - first) * (last - first) / (variation * variation + FAINT * FAINT);
    float way = moment / (weight + 1.0f) * (clean * clean);
    return {(int)rintf(way * normal_x), (int)rintf(way * normal_y)};
}
