// Lines at the picture's size, and every view. draw.py is the reference for the lines, and Drypoint's views for the rest.
#include "grid.cuh"
#include "resize.cuh"
#include "yuv.cuh"

#define LEAN 0.1f

struct Place {
    float x, y;
};

// Where a point lies in the picture.
__device__ inline Place place_of(FRAME, Pixel at, Point point) {
    auto along = [](int pixel, int shift, int scaled, int start, int length) {
        float centre = pixel * UNIT + shift + UNIT / 2, scale = (float)length / (float)(UNIT * scaled);
        return clamp(centre * scale - 0.5f, 0.0f, length - 1) + start;
    };
    const Box region = frame->region;
    return {along(at.x, point.dx, frame->scaled_width, region.x, region.width), along(at.y, point.dy, frame->scaled_height, region.y, region.height)};
}

__device__ inline void join_up(FRAME, Place start, Place end) {
    auto nearest = [](Place place) { return Pixel{(int)rintf(place.x - LEAN), (int)rintf(place.y - LEAN)}; };
    Pixel from = nearest(start), way = nearest(end) - from;
    int steps = max(max(abs(way.x), abs(way.y)), 1);
    for (int step = 0; step <= steps; ++step)
        frame->thin[(from.y + stride(way.y, step, steps)) * frame->width + from.x + stride(way.x, step, steps)] = 1;
}

__device__ inline void ink(FRAME, Place start, Place end, uint32 sigma) {
    const Box region = frame->region;
    float reach = (frame->line_width + 1.0f) * 0.5f;
    int left = max((int)floorf(fminf(start.x, end.x) - reach) + 1, region.x), right = min((int)ceilf(fmaxf(start.x, end.x) + reach), region.x + region.width);
    int top = max((int)floorf(fminf(start.y, end.y) - reach) + 1, region.y), bottom = min((int)ceilf(fmaxf(start.y, end.y) + reach), region.y + region.height);
    Place way = {end.x - start.x, end.y - start.y};
    float square = fmaxf(way.x * way.x + way.y * way.y, 1e-6f);
    Place toward = {way.x / square, way.y / square};
    for (int row = top; row < bottom; ++row) {
        for (int column = left; column < right; ++column) {
            float x = (left - start.x) + (column - left), y = (top - start.y) + (row - top);
            float along = clamp(x * toward.x + y * toward.y, 0.0f, 1.0f);
            x -= along * way.x, y -= along * way.y;
            uint32 cover = (uint32)(clamp(reach - sqrtf(x * x + y * y), 0.0f, 1.0f) * 255.0f + 0.5f);
            if (cover) atomicMax(frame->canvas + (row - region.y) * region.width + column - region.x, cover << 8 | sigma);
        }
    }
}

// Each link, from its upper or left end, into the mask and the canvas.
extern "C" __global__ void stroke(FRAME, int from) {
    const Grid grid(frame, from);
    const Box region = frame->region;
    bool scaled = grid.width != region.width || grid.height != region.height;
    FOR_EACH_SCALED(index) {
        Point point = frame->points[index];
        if (!point.level) continue;
        Pixel at = grid.pixel(index);
        if (frame->thin && !scaled) frame->thin[(region.y + at.y) * frame->width + region.x + at.x] = 1;
        for (int later = grid.links(at) & 0xE1; later; later &= later - 1) {
            Pixel to = at + first_link(later);
            Point other = frame->points[grid.index(to)];
            Place start = place_of(frame, at, point), end = place_of(frame, to, other);
            if (frame->thin && scaled) join_up(frame, start, end);
            if (frame->canvas) ink(frame, start, end, max((uint32)point.sigma, (uint32)other.sigma));
        }
    }
}

__device__ inline uint32 ink_at(FRAME, int x, int y) {
    const Box region = frame->region;
    return frame->canvas && region.holds(x, y) ? frame->canvas[(y - region.y) * region.width + x - region.x] : 0;
}

__device__ inline float share_of(FRAME, uint32 inked) { return (inked >> 8) * (frame->opacity / 255.0f); }

__device__ inline int level_of(FRAME, int map, int x, int y) {
    return frame->region.holds(x, y) ? (int)fminf(rintf(enlarged(frame, map, x, y) * frame->gain), 255.0f) : 0;
}

__device__ inline Colour inked_colour(FRAME, int x, int y) {
    uint32 inked = ink_at(frame, x, y);
    float share = share_of(frame, inked), doubt = fminf((inked & 255) * (1.0f / SIGMA_UNIT) * frame->doubt_gain, 1.0f);
    Colour result;
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) result.channel[channel] = frame->plain_ground ? frame->ground[channel] : stored_at(frame, channel, x, y);
    if (!frame->plain_ground) result = as_rgb(frame, result);
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
        float colour = doubt * (frame->doubt_colour[channel] - frame->colour[channel]) + frame->colour[channel];
        // A colour on its way back to YUV is not cut to RGB's range.
        float under = frame->view_is_nv12 ? result.channel[channel] : clamp(result.channel[channel], 0.0f, 255.0f);
        result.channel[channel] = frame->channels == 4 ? colour : under + share * (colour - under);
    }
    return result;
}

// A pixel of any view that has colour, in RGB.
__device__ inline Colour colour_at(FRAME, int x, int y) {
    if (frame->style == INK) return inked_colour(frame, x, y);
    Colour result = {};
    if (frame->style == HEAT) {
        const uint8* colour = frame->palette[level_of(frame, frame->source, x, y)];
        for (int channel = 0; channel < 3; ++channel) result.channel[channel] = colour[channel];
        return result;
    }
    float firing[4];
    apply_rules(frame->rules, level_of(frame, X1, x, y) * (1.0f / 255), level_of(frame, X2, x, y) * (1.0f / 255), firing);
#pragma unroll
    for (int i = 0; i < 12; ++i) result.channel[i / 4] += firing[i % 4] * frame->palette[i % 4][i / 4];
    return result;
}

__device__ inline void paint_pixel(FRAME, int x, int y, uint8* out) {
    if (frame->style == MASK) {
        *out = (frame->canvas ? ink_at(frame, x, y) >> 15 : frame->thin[y * frame->width + x]) * 255;
    } else if (frame->style == GREY) {
        *out = level_of(frame, frame->source, x, y);
    } else {
        Colour rgb = colour_at(frame, x, y);
        for (int channel = 0; channel < 3; ++channel) out[channel] = to_byte(rgb.channel[channel]);
        if (frame->channels == 4) out[3] = to_byte(share_of(frame, ink_at(frame, x, y)) * 255.0f);
    }
}

// The four pixels from (x, y), which share their U and V.
__device__ inline void paint_block(FRAME, int x, int y) {
    const int width = frame->width;
    uint8 *luma = frame->view + y * width + x, *chroma = frame->view + (frame->height + y / 2) * width + x;
    bool untouched = frame->style == INK && !frame->plain_ground;
#pragma unroll
    for (int i = 0; i < 4; ++i) untouched = untouched && !ink_at(frame, x + i % 2, y + i / 2);
    if (untouched) {
#pragma unroll
        for (int i = 0; i < 4; ++i) luma[i / 2 * width + i % 2] = stored_at(frame, 0, x + i % 2, y + i / 2);
        chroma[0] = stored_at(frame, 1, x, y), chroma[1] = stored_at(frame, 2, x, y);
        return;
    }
    float u = 0.0f, v = 0.0f;
#pragma unroll 1
    for (int i = 0; i < 4; ++i) {
        Colour yuv = transform(frame->from_rgb, colour_at(frame, x + i % 2, y + i / 2));
        luma[i / 2 * width + i % 2] = to_byte(yuv.channel[0]);
        u += yuv.channel[1], v += yuv.channel[2];
    }
    chroma[0] = to_byte(u * 0.25f), chroma[1] = to_byte(v * 0.25f);
}

extern "C" __global__ void paint(FRAME) {
    if (!frame->view) return;
    const int width = frame->width, height = frame->height;
    if (frame->view_is_nv12) {
        FOR_EACH(block, width / 2 * (height / 2)) paint_block(frame, block % (width / 2) * 2, block / (width / 2) * 2);
    } else {
        FOR_EACH(index, width * height) paint_pixel(frame, index % width, index / width, frame->view + (int64)index * frame->channels);
    }
}
