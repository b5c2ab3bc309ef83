// A stand-in libcuda that runs the real kernel sources on the CPU, behind the real cuda-bindings.
//
// It proves arithmetic, memory bounds, argument layouts and ordering. It says nothing of speed or of real hardware.
// Streams are as lazy as CUDA allows: work runs only when something waits for it, so a missing wait shows.
// Each launch runs its threads in a new random order, so a kernel that depends on their order shows too.
// EMULATED_SEED chooses other orders.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __expf expf
#define __fdividef(a, b) ((a) / (b))
using std::max;
using std::min;
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
static void sincospif(float x, float* sine, float* cosine) { *sine = sin(M_PI * x), *cosine = cos(M_PI * x); }

#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define __clz __builtin_clz
// Threads run one after another, so an atomic is a plain read and write.
static unsigned atomicAdd(unsigned* at, unsigned value) { return std::exchange(*at, *at + value); }
static unsigned atomicMin(unsigned* at, unsigned value) { return std::exchange(*at, +min(*at, value)); }
static unsigned atomicMax(unsigned* at, unsigned value) { return std::exchange(*at, +max(*at, value)); }
static unsigned atomicCAS(unsigned* at, unsigned was, unsigned value) { return std::exchange(*at, +(*at == was ? value : *at)); }

#include "draw.cu"
#include "head.cu"
#include "noise.cu"
#include "resize.cu"
#include "lines.cu"
#include "ridges.cu"
#include "steady.cu"

// What tests count. The order is that of count_calls.py.
struct { long long uploads, downloads, graph_launches, kernel_launches, allocations, device_bytes, pinned_bytes; } counts;
extern "C" void* emulated_counts() { return &counts; }

static std::minstd_rand dice(getenv("EMULATED_SEED") ? 1 + atoi(getenv("EMULATED_SEED")) : 1);
extern "C" void emulated_seed(int seed) { dice.seed(1 + seed); }
// The first number counts the threads that have run, and the rest name them.
static void record_order(unsigned* record) { record[1 + atomicAdd(record, 1)] = blockIdx.x * blockDim.x + threadIdx.x; }

namespace {
enum { OK = 0, INVALID_VALUE = 1, INVALID_CONTEXT = 201, NOT_FOUND = 500, CAPTURE_UNSUPPORTED = 900 };
const size_t MEMORY = 16ull << 30;
using Work = std::function<void()>;
using Graph = std::vector<Work>;
using Binder = std::function<Work(void**)>;

struct Stream {
    std::deque<Work> queue;
    size_t queued = 0, done = 0;
    Graph* capture = nullptr;
    void run_to(size_t position) {
        while (done < position) {
            Work work = std::move(queue.front());
            queue.pop_front(), ++done, work();
        }
    }
};
struct Event {
    Stream* stream = nullptr;
    size_t position = 0;
};

std::recursive_mutex mutex;
Stream legacy;
std::set<Stream*> streams = {&legacy};
thread_local int contexts = 0, captures = 0;

Stream* find(Stream* stream) { return (size_t)stream <= 2 ? &legacy : stream; }
int put(Stream* stream, Work work) {
    stream = find(stream);
    if (stream->capture) stream->capture->push_back(work);
    else stream->queue.push_back(work), ++stream->queued;
    return OK;
}
void drain() {
    for (Stream* stream : streams) stream->run_to(stream->queued);
}

void run_shuffled(const Work& thread, unsigned blocks, unsigned threads) {
    std::vector<unsigned> order(blocks * threads);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), dice);
    gridDim.x = blocks, blockDim.x = threads;
    for (unsigned index : order) blockIdx.x = index / threads, threadIdx.x = index % threads, thread();
}

template <class... Arguments>
Binder binder(void (*kernel)(Arguments...)) {
    return [=](void** pointers) -> Work {
        std::tuple<Arguments...> values{*(Arguments*)*pointers++...};
        return [=] { std::apply(kernel, values); };
    };
}
#define KERNEL(name) {#name, binder(name)}
std::map<std::string, Binder> kernels = {
    KERNEL(record_order),
    KERNEL(head_fp32), KERNEL(head_fp16), KERNEL(fill_noise),  KERNEL(shrink),       KERNEL(gather),       KERNEL(enlarge),
    KERNEL(watch_cells), KERNEL(smooth),  KERNEL(find_ridges), KERNEL(thin),         KERNEL(bridge),       KERNEL(cut_branches),
    KERNEL(join_pieces), KERNEL(count_pieces), KERNEL(place_points), KERNEL(stroke), KERNEL(paint)};

#define FREELY(name, arguments, ...) {#name, (void*)+[] arguments -> int { __VA_ARGS__; return OK; }}
#define IN_CONTEXT(name, arguments, ...) \
    FREELY(name, arguments, if (!contexts) return INVALID_CONTEXT; std::lock_guard lock(mutex); __VA_ARGS__)
#define OUTSIDE_CAPTURE(name, arguments, ...) IN_CONTEXT(name, arguments, if (captures) return CAPTURE_UNSUPPORTED; __VA_ARGS__)

std::map<void*, size_t> sizes;
int allocate(void** address, size_t size, long long& total) {
    if (!size) return INVALID_VALUE;
    posix_memalign(address, 256, size);
    memset(*address, 0xff, size);  // NaN, so that reading before writing shows.
    ++counts.allocations, total += sizes[*address] = size;
    return OK;
}
void release(void* address, long long& total) { drain(), total -= sizes[address], free(address); }

std::map<std::string, void*> functions = {
    FREELY(cuInit, (unsigned), ),
    FREELY(cuDriverGetVersion, (int* version), *version = 13000),
    FREELY(cuDeviceGet, (int* device, int), *device = 0),
    FREELY(cuDeviceGetName, (char* name, int, int), strcpy(name, "CPU emulation")),
    FREELY(cuDeviceGetAttribute, (int* value, int attribute, int), *value = attribute == 75 ? 8 : attribute == 76 ? 9 : 1),
    FREELY(cuDevicePrimaryCtxRetain, (void** context, int), *context = &mutex),
    FREELY(cuCtxPushCurrent, (void*), ++contexts),
    IN_CONTEXT(cuCtxPopCurrent, (void**), --contexts),
    IN_CONTEXT(cuMemGetInfo, (size_t* free, size_t* total), *total = MEMORY, *free = MEMORY - counts.device_bytes),
    FREELY(cuDeviceTotalMem, (size_t* total, int), *total = MEMORY),
    OUTSIDE_CAPTURE(cuMemAlloc, (void** address, size_t size), return allocate(address, size, counts.device_bytes)),
    OUTSIDE_CAPTURE(cuMemHostAlloc, (void** address, size_t size, unsigned), return allocate(address, size, counts.pinned_bytes)),
    OUTSIDE_CAPTURE(cuMemFree, (void* address), release(address, counts.device_bytes)),
    OUTSIDE_CAPTURE(cuMemFreeHost, (void* address), release(address, counts.pinned_bytes)),
    OUTSIDE_CAPTURE(cuMemcpyHtoD, (void* to, void* from, size_t size), ++counts.uploads, memcpy(to, from, size)),
    OUTSIDE_CAPTURE(cuMemcpyDtoH, (void* to, void* from, size_t size), ++counts.downloads, memcpy(to, from, size)),
    IN_CONTEXT(cuMemcpyHtoDAsync, (void* to, void* from, size_t size, Stream* on), ++counts.uploads, put(on, [=] { memcpy(to, from, size); })),
    IN_CONTEXT(cuMemcpyDtoHAsync, (void* to, void* from, size_t size, Stream* on), ++counts.downloads, put(on, [=] { memcpy(to, from, size); })),
    IN_CONTEXT(cuMemcpyDtoDAsync, (void* to, void* from, size_t size, Stream* on), put(on, [=] { memcpy(to, from, size); })),
    IN_CONTEXT(cuStreamCreate, (Stream** stream, unsigned), streams.insert(*stream = new Stream)),
    IN_CONTEXT(cuStreamDestroy, (Stream*), drain()),
    OUTSIDE_CAPTURE(cuStreamSynchronize, (Stream* stream), find(stream)->run_to(find(stream)->queued)),
    IN_CONTEXT(cuEventCreate, (Event** event, unsigned), *event = new Event),
    IN_CONTEXT(cuEventDestroy, (Event* event), delete event),
    IN_CONTEXT(cuEventRecord, (Event* event, Stream* on), *event = {find(on), find(on)->queued}),
    IN_CONTEXT(cuStreamWaitEvent, (Stream* on, Event* event, unsigned), put(on, [now = *event] { now.stream->run_to(now.position); })),
    OUTSIDE_CAPTURE(cuEventSynchronize, (Event* event), event->stream->run_to(event->position)),
    IN_CONTEXT(cuEventElapsedTime, (float* ms, Event* start, Event* end), *ms = end->position - start->position;
               if (start->stream->done < start->position || end->stream->done < end->position) return 600),
    OUTSIDE_CAPTURE(cuModuleLoadData, (void** module, char* cubin), *module = &mutex; if (memcmp(cubin, "\177ELF", 4)) return INVALID_VALUE),
    IN_CONTEXT(cuModuleUnload, (void*), ),
    IN_CONTEXT(cuModuleGetFunction, (Binder** function, void*, char* name), if (!kernels.count(name)) return NOT_FOUND; *function = &kernels[name]),
    IN_CONTEXT(cuLaunchHostFunc, (Stream* on, void (*function)(void*), void* data), put(on, [=] { function(data); })),
    IN_CONTEXT(cuLaunchKernel,
               (Binder* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned, Stream* on, void** arguments, void**),
               ++counts.kernel_launches, put(on, [=, work = (*function)(arguments)] { run_shuffled(work, blocks, threads); })),
    IN_CONTEXT(cuStreamBeginCapture, (Stream* stream, int), stream->capture = new Graph, ++captures),
    IN_CONTEXT(cuStreamEndCapture, (Stream* stream, Graph** graph), *graph = stream->capture, stream->capture = nullptr, --captures),
    IN_CONTEXT(cuGraphInstantiateWithFlags, (Graph** executable, Graph* graph, unsigned long long), *executable = new Graph(*graph)),
    IN_CONTEXT(cuGraphLaunch, (Graph* executable, Stream* on), ++counts.graph_launches; for (Work& work : *executable) put(on, work)),
    IN_CONTEXT(cuGraphDestroy, (Graph* graph), delete graph),
    IN_CONTEXT(cuGraphExecDestroy, (Graph* graph), delete graph),
};
}  // namespace

extern "C" int cuGetProcAddress_v2(const char* name, void** function, int, unsigned long long, int* status) {
    auto found = functions.find(name);
    *function = found == functions.end() ? nullptr : found->second;
    if (status) *status = !*function;
    return OK;
}
