// Reading the picture, be it RGB or YUV 4:2:0. yuv.py is the reference.
#pragma once
#include "frame.cuh"

struct Colour {
    float channel[3];
};

// One channel of a pixel, as it is stored. A chroma sample serves the four pixels that it lies among.
__device__ inline int stored_at(FRAME, int channel, int x, int y) {
    const Plane plane = frame->planes[channel];
    int shift = channel ? frame->is_yuv : 0;
    return plane.data[(y >> shift) * plane.row_stride + (x >> shift) * plane.pixel_stride];
}

__device__ inline Colour transform(const float (&matrix)[3][4], Colour colour) {
    Colour result;
#pragma unroll
    for (int row = 0; row < 3; ++row)
        result.channel[row] = matrix[row][0] * colour.channel[0] + matrix[row][1] * colour.channel[1] + matrix[row][2] * colour.channel[2] + matrix[row][3];
    return result;
}

// From the picture's own channels. YUV can say colours that RGB cannot, so the result may lie outside 0 to 255.
__device__ inline Colour as_rgb(FRAME, Colour stored) { return frame->is_yuv ? transform(frame->to_rgb, stored) : stored; }

__device__ inline uint8 to_byte(float value) { return (uint8)(clamp(value, 0.0f, 255.0f) + 0.5f); }
