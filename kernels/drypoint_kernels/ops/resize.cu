// From the picture's size to the network's, and back. resize.py is the reference.
#include "resize.cuh"
#include "yuv.cuh"

struct Outputs {
    const float* map[MAPS];
    int pitch[MAPS], shift[MAPS];
};

// Where a place past the end lies in the mirror image.
__device__ inline int mirror(int at, int size) {
    if (at < size) return at;
    int period = max(2 * size - 2, 1);
    return min(at % period, period - at % period);
}

// One tile of the region, averaged by area and then turned into RGB, as the network's input.
extern "C" __global__ void shrink(FRAME, const Tile* tile, uint8* image, int width, int height) {
    const Box region = frame->region;
    const int columns = frame->scaled_width, rows = frame->scaled_height;
    FOR_EACH(index, width * height) {
        // In units of 1 / scaled size of a source pixel, every boundary is a whole number.
        int64 left = (int64)(mirror(index % width, columns - tile->x) + tile->x) * region.width, right = left + region.width;
        int64 top = (int64)(mirror(index / width, rows - tile->y) + tile->y) * region.height, bottom = top + region.height;
        int64 sum[3] = {}, first = left / columns;
        for (int64 y = top / rows; y * rows < bottom; ++y) {
            int64 tall = min((y + 1) * rows, bottom) - max(y * rows, top);
            for (int64 x = first; x * columns < right; ++x) {
                int64 wide = min((x + 1) * columns, right) - max(x * columns, left);
#pragma unroll
                for (int channel = 0; channel < 3; ++channel) sum[channel] += tall * wide * stored_at(frame, channel, region.x + x, region.y + y);
            }
        }
        // OpenCV rounds halves up where it halves a picture, and otherwise to even.
        float area = (float)region.width * region.height;
        bool halved = region.width == 2 * columns && region.height == 2 * rows;
        Colour mean;
        for (int channel = 0; channel < 3; ++channel) mean.channel[channel] = rintf(sum[channel] / area + (halved ? 0.125f : 0.0f));
        Colour rgb = as_rgb(frame, mean);
        for (int channel = 0; channel < 3; ++channel) image[3 * index + channel] = to_byte(rgb.channel[channel]);
    }
}

// The part of a tile that is kept, from the network's buffers into the scaled picture's maps.
extern "C" __global__ void gather(FRAME, const Tile* tile, const uint8* image, int width, Outputs outputs) {
    const Box kept = tile->kept;
    FOR_EACH(index, kept.width * kept.height) {
        int x = kept.x + index % kept.width, y = kept.y + index / kept.width, to = y * frame->scaled_width + x;
        x -= tile->x, y -= tile->y;
        const uint8* pixel = image + 3 * (y * width + x);
        frame->brightness[to] = pixel[0] + pixel[1] + pixel[2];
#pragma unroll
        for (int map = 0; map < MAPS; ++map)
            if (frame->scaled[map])
                frame->scaled[map][to] = outputs.map[map][(y >> outputs.shift[map]) * outputs.pitch[map] + (x >> outputs.shift[map])];
    }
}

// Sixteen bytes a thread. Every array of a frame is aligned to more than that.
__device__ inline void clear(void* array, int64 bytes) {
    struct alignas(16) Block {
        uint32 words[4];
    };
    if (!array) return;
    FOR_EACH(index, bytes / 16) ((Block*)array)[index] = {};
    FOR_EACH(index, bytes % 16) ((uint8*)array)[bytes - 1 - index] = 0;
}

// The maps at the picture's size, zero outside the region. This also clears what `stroke` draws on.
extern "C" __global__ void enlarge(FRAME) {
    const Box region = frame->region;
    const int width = frame->width;
    const int64 pixels = width * frame->height;
    clear(frame->thin, pixels);
    clear(frame->canvas, 4ll * region.width * region.height);
#pragma unroll 1
    for (int map = 0; map < MAPS; ++map) {
        float* full = frame->full[map];
        if (!full) continue;
        FOR_EACH(index, pixels) {
            int x = index % width, y = index / width;
            full[index] = region.holds(x, y) ? enlarged(frame, map, x, y) : 0.0f;
        }
    }
    if (!frame->firing) return;
    // A thread has the same pixels in each loop, so it reads only what it wrote.
    FOR_EACH(index, pixels) {
        float firing[4];
        apply_rules(frame->rules, frame->full[X1][index], frame->full[X2][index], firing);
#pragma unroll
        for (int rule = 0; rule < 4; ++rule) frame->firing[rule * pixels + index] = firing[rule];
    }
}
