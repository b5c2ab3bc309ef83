// All that changes from frame to frame. It lives in device memory, so one CUDA graph serves every frame and session,
// whatever its address, size or look. arguments.py holds the same layout.
#pragma once
#include "noise.cuh"
#include "rules.cuh"

enum { PROBABILITY, UNCERTAINTY, X1, X2, STRATEGY, MAPS = STRATEGY + 5 };
enum { INK, MASK, GREY, HEAT, RULE_COLOURS };

struct Box {
    int x, y, width, height;
    __device__ bool holds(int column, int row) const { return column >= x && row >= y && column < x + width && row < y + height; }
};

// One run of the network. Places are in the scaled picture.
struct Tile {
    NoiseState noise;
    int x, y;
    Box kept;
};

struct Point {
    signed char dx, dy;
    uint8 level, sigma;
};

// One channel of the picture.
struct Plane {
    const uint8* data;
    int64 row_stride, pixel_stride;
};

struct Frame {
    Plane planes[3];  // R, G and B; or Y, and U and V at half the size.
    // Working maps of the scaled picture. A null `scaled` is a map that nothing needs.
    float *scaled[MAPS], *smooth;
    unsigned short* brightness;
    uint8 *on[3], *strong, *changed;
    signed char* shifts;
    uint32 *pieces, *sizes, *strengths;
    Point* points;
    uint32* canvas;  // Of the region: each pixel's cover << 8 | sigma.
    // A video's history, or null.
    float *average, *cells;
    uint8* last;
    // Results of the picture's size. Each may be null.
    float *full[MAPS], *firing;
    uint8 *thin, *view;
    int width, height;
    int is_yuv, view_is_nv12;
    float to_rgb[3][4], from_rgb[3][4];
    Box region;
    int scaled_width, scaled_height;
    int continues, min_length;
    float threshold;  // In levels, from 0 to 255.
    // The look.
    int style, source, channels, plain_ground;
    float gain, line_width, opacity, doubt_gain;
    float colour[3], doubt_colour[3], ground[3];
    Rule rules[4];
    uint8 palette[256][3];
};

// Every kernel of a frame begins its arguments so.
#define FRAME const Frame* __restrict__ frame
#define FOR_EACH_SCALED(index) FOR_EACH(index, frame->scaled_width * frame->scaled_height)
