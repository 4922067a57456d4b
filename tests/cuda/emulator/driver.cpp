// A libcuda.so.1 that runs kernels on the CPU, with the signatures of the real cuda.h.
//
// It has two cards. Card 0 is large. Card 1 runs threads in reverse, is so small that every grid is
// one block, and reports so little memory that pypool reuses none, so every result starts poisoned.
//
// A stream does its work only when something waits for it, so a missing wait gives a wrong result.
// While one is captured into a graph, calls fail as the CUDA Programming Guide says that they do.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "threads.h"

// What the tests read and set (rig.py).
struct Controls {
    long uploads, downloads, launches, allocations, modules, basic_blocks;
    long waits, events, default_launches;  // by the host; recorded; on the default stream
    long capacity = 1l << 36;  // bytes
    long launches_to_refuse;
    long dry;  // launches do nothing, so real machine code loads too
    long host_memory;  // all memory passes for the first card's, as that of CPU tensors must
    long eager;  // streams work at once, as those tensors' own operations do
    long faulted;  // as after a kernel's illegal access, which no context recovers from
    long capability = 90;  // ten times the cards' compute capability
    long driver_version = CUDA_VERSION;
} emulator_controls;

struct CUgraph_st {
    std::vector<std::function<void()>> work;
    CUstreamCaptureMode mode;
    bool invalidated = false;
};

struct CUstream_st {
    std::deque<std::function<void()>> queue;
    size_t done = 0;
    bool destroyed = false;  // the real driver frees it, and may crash on its handle

    CUgraph capture = nullptr;

    void add(std::function<void()> work) {
        capture ? capture->work.push_back(std::move(work)) : queue.push_back(std::move(work));
        if (emulator_controls.eager) finish();
    }

    size_t issued() const { return done + queue.size(); }

    void run_until(size_t position) {
        while (done < position) {
            const auto work = std::move(queue.front());
            queue.pop_front();
            ++done;
            work();
        }
    }

    void finish() { run_until(issued()); }
};

struct CUctx_st {
    int card;
    std::deque<CUstream_st> streams{1};  // the default stream first
    int retained = 0;  // counts the users of a primary context
};

struct CUevent_st {
    CUstream stream;
    size_t position;
    CUgraph capture;
};

struct CUmod_st {
    void* library;
    CUcontext context;
    bool waits;
};

struct CUfunc_st {
    CUmod_st module;
    emulator::Kernel kernel;
};

namespace {

constexpr int CARDS = 2, SMALL_CARD = 1;
constexpr size_t FAULT_WORD_BYTES = 8, LARGEST_POISONED = 1 << 28;

struct Allocation {
    size_t size;
    CUcontext context;
};

// Never destroyed, since PyCUDA still calls the driver while the process exits.
auto& allocations = *new std::map<CUdeviceptr, Allocation>;
auto& primaries = *new std::deque<CUctx_st>{{0}, {1}};
std::mutex one_call_at_a_time;
bool initialised, forked;
long allocated_bytes;
thread_local CUcontext stack[64];
thread_local int depth;
CUgraph capture;  // one at a time
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error
#define INITIALISED                                 \
    const std::lock_guard lock(one_call_at_a_time); \
    REQUIRE(initialised && !forked, NOT_INITIALIZED)
#define IN_CONTEXT                                        \
    INITIALISED;                                          \
    REQUIRE(!emulator_controls.faulted, ILLEGAL_ADDRESS); \
    REQUIRE(depth > 0, INVALID_CONTEXT)

// For what no graph can hold, such as allocation.
#define OUTSIDE_CAPTURE                                                       \
    if (capture && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&         \
        thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED)                        \
    return spoil_capture(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)

CUresult spoil_capture(CUresult error) {
    capture->invalidated = true;
    return error;
}

CUcontext context() { return stack[depth - 1]; }

CUstream_st& stream_of(CUstream handle) {
    return handle == nullptr || handle == CU_STREAM_LEGACY ? context()->streams[0] : *handle;
}

void finish(CUcontext context) {
    for (CUstream_st& stream : context->streams) stream.finish();
}

const Allocation* allocation_holding(CUdeviceptr address, size_t size) {
    static const Allocation anywhere{0, &primaries[0]};
    if (emulator_controls.host_memory) return &anywhere;
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin()) return nullptr;
    --found;
    return address + size <= found->first + found->second.size ? &found->second : nullptr;
}

CUresult push(CUcontext context) {
    REQUIRE(depth < 64, INVALID_VALUE);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

}  // namespace

// Kernels compiled with -fsanitize-coverage=trace-pc call this, which measures their work.
extern "C" void __sanitizer_cov_trace_pc() { ++emulator_controls.basic_blocks; }

// The driver and its cards

CUresult cuInit(unsigned) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    REQUIRE(!visible || *visible, NO_DEVICE);
    if (!std::exchange(initialised, true)) pthread_atfork(nullptr, nullptr, [] { forked = true; });
    INITIALISED;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
    *version = emulator_controls.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
    thread_local char buffer[32];
    snprintf(buffer, sizeof buffer, "error %d", error);
    *text = buffer;
    return CUDA_SUCCESS;
}

// NVRTC looks for the driver's cache with it, and crashes if it is missing.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

// cuda.bindings finds every function with it. It asks for the newest version of those that it calls.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult* outcome) {
    static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    *function = dlsym(self, (std::string(name) + "_v2").c_str());
    if (!*function) *function = dlsym(self, name);
    if (outcome) {
        *outcome = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
    INITIALISED;
    *count = CARDS;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* card, int ordinal) {
    INITIALISED;
    REQUIRE(ordinal >= 0 && ordinal < CARDS, INVALID_DEVICE);
    *card = ordinal;
    return CUDA_SUCCESS;
}

extern "C" CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
    *major = emulator_controls.capability / 10;
    *minor = emulator_controls.capability % 10;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice card) {
    *bytes = card == SMALL_CARD ? 0 : 1 << 30;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice card) {
    const bool small = card == SMALL_CARD;
    const std::map<CUdevice_attribute, int> values{
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, small ? 1 : 132},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, small ? 32 : 2048},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 49152},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, emulator::WARP},
    };
    REQUIRE(values.count(attribute), INVALID_VALUE);
    *value = values.at(attribute);
    return CUDA_SUCCESS;
}

// Contexts

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice card) {
    INITIALISED;
    *context = &primaries[card];
    ++primaries[card].retained;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice card) {
    INITIALISED;
    REQUIRE(primaries[card].retained > 0, INVALID_CONTEXT);
    --primaries[card].retained;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice card, unsigned* flags, int* active) {
    INITIALISED;
    *flags = 0;
    *active = primaries[card].retained > 0;
    return CUDA_SUCCESS;
}

// No context is ever freed here, so its address is never another's.
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
    INITIALISED;
    *id = reinterpret_cast<unsigned long long>(context);
    return CUDA_SUCCESS;
}

extern "C" CUresult cuCtxAttach(CUcontext* attached, unsigned) {
    IN_CONTEXT;
    *attached = context();
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice card) {
    INITIALISED;
    return push(*context = new CUctx_st{card});
}

extern "C" CUresult cuCtxDetach(CUcontext) {
    IN_CONTEXT;
    --depth;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    INITIALISED;
    return push(context);
}

CUresult cuCtxPopCurrent(CUcontext* popped) {
    INITIALISED;
    REQUIRE(depth > 0, INVALID_CONTEXT);
    *popped = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* card) {
    IN_CONTEXT;
    *card = context()->card;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    IN_CONTEXT;
    if (capture) return spoil_capture(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    ++emulator_controls.waits;
    finish(context());
    return CUDA_SUCCESS;
}

// Memory

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    IN_CONTEXT;
    OUTSIDE_CAPTURE;
    REQUIRE(size > 0, INVALID_VALUE);
    REQUIRE(allocated_bytes + size <= size_t(emulator_controls.capacity), OUT_OF_MEMORY);
    void* memory;
    REQUIRE(posix_memalign(&memory, 256, size) == 0, OUT_OF_MEMORY);
    if (size <= LARGEST_POISONED) memset(memory, 0x5b, size);
    allocations[*address = CUdeviceptr(memory)] = {size, context()};
    allocated_bytes += size;
    ++emulator_controls.allocations;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT;
    OUTSIDE_CAPTURE;
    REQUIRE(allocations.count(address), INVALID_VALUE);
    finish(allocations[address].context);
    allocated_bytes -= allocations[address].size;
    allocations.erase(address);
    free((void*)address);
    --emulator_controls.allocations;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr address) {
    INITIALISED;
    const Allocation* found = allocation_holding(address, 1);
    for (unsigned n = 0; n < count; ++n) {
        if (attributes[n] == CU_POINTER_ATTRIBUTE_CONTEXT) {
            *(CUcontext*)answers[n] = found ? found->context : nullptr;
        } else if (attributes[n] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
            *(unsigned*)answers[n] = found ? CU_MEMORYTYPE_DEVICE : 0;
        } else {
            REQUIRE(attributes[n] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, NOT_SUPPORTED);
            *(int*)answers[n] = found ? found->context->card : CU_DEVICE_INVALID;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t size) {
    IN_CONTEXT;
    REQUIRE(allocation_holding(target, size), INVALID_VALUE);
    OUTSIDE_CAPTURE;
    ++emulator_controls.waits;
    stream_of(nullptr).finish();
    memcpy((void*)target, source, size);
    ++emulator_controls.uploads;
    return CUDA_SUCCESS;
}

// From pageable memory, which the driver has copied aside when it returns. It does not wait.
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(allocation_holding(target, size), INVALID_VALUE);
    const std::string staged(static_cast<const char*>(source), size);
    stream_of(stream).add([=] { memcpy((void*)target, staged.data(), size); });
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t size) {
    IN_CONTEXT;
    REQUIRE(allocation_holding(source, size), INVALID_VALUE);
    OUTSIDE_CAPTURE;
    ++emulator_controls.waits;
    stream_of(nullptr).finish();
    memcpy(target, (void*)source, size);
    emulator_controls.downloads += size > FAULT_WORD_BYTES;
    return CUDA_SUCCESS;
}

// Into pageable memory, so it returns when the copy has ended.
CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(allocation_holding(source, size), INVALID_VALUE);
    if (stream_of(stream).capture) return spoil_capture(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    ++emulator_controls.waits;
    stream_of(stream).finish();
    memcpy(target, (void*)source, size);
    emulator_controls.downloads += size > FAULT_WORD_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(allocation_holding(target, size) && allocation_holding(source, size), INVALID_VALUE);
    stream_of(stream).add([=] { memcpy((void*)target, (void*)source, size); });
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char byte, size_t size, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(allocation_holding(target, size), INVALID_VALUE);
    stream_of(stream).add([=] { memset((void*)target, byte, size); });
    return CUDA_SUCCESS;
}

// Streams and events

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, NOT_SUPPORTED);
    *stream = &context()->streams.emplace_back();
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    if (stream_of(stream).capture) return spoil_capture(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    OUTSIDE_CAPTURE;
    ++emulator_controls.waits;
    stream_of(stream).finish();
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    IN_CONTEXT;
    stream->destroyed = true;  // its work goes on
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
    IN_CONTEXT;
    *event = new CUevent_st{&stream_of(nullptr), 0, nullptr};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT;
    REQUIRE(!stream_of(stream).destroyed, INVALID_HANDLE);
    *event = {&stream_of(stream), stream_of(stream).issued(), stream_of(stream).capture};
    ++emulator_controls.events;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    IN_CONTEXT;
    CUstream_st& waiting = stream_of(stream);
    REQUIRE(!waiting.destroyed, INVALID_HANDLE);
    if (event->capture) {  // the stream joins that capture, whose work is kept in one order
        REQUIRE(event->capture == capture, CAPTURED_EVENT);
        if (&waiting == &stream_of(nullptr)) return spoil_capture(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        waiting.capture = capture;
        return CUDA_SUCCESS;
    }
    if (waiting.capture) return spoil_capture(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    waiting.add([at = *event] { at.stream->run_until(at.position); });
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    IN_CONTEXT;
    if (event->capture) return spoil_capture(CUDA_ERROR_CAPTURED_EVENT);
    OUTSIDE_CAPTURE;
    REQUIRE(event->stream->done >= event->position, NOT_READY);
    return CUDA_SUCCESS;
}

// Graphs

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    std::swap(*mode, thread_mode);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    IN_CONTEXT;
    REQUIRE(&stream_of(stream) != &stream_of(nullptr), STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!capture, NOT_SUPPORTED);
    stream->capture = capture = new CUgraph_st{{}, mode};
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    IN_CONTEXT;
    REQUIRE(!stream_of(stream).destroyed, INVALID_HANDLE);
    *status = !stream_of(stream).capture ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated     ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    IN_CONTEXT;
    REQUIRE(stream_of(stream).capture, ILLEGAL_STATE);
    for (CUstream_st& joined : context()->streams) joined.capture = nullptr;
    *graph = std::exchange(capture, nullptr);
    REQUIRE(!(*graph)->invalidated, STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* runnable, CUgraph graph, unsigned long long) {
    *runnable = reinterpret_cast<CUgraphExec>(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream) {
    IN_CONTEXT;
    for (const auto& work : reinterpret_cast<CUgraph>(runnable)->work) stream_of(stream).add(work);
    return CUDA_SUCCESS;
}

// Kernels

// The image is what bin/nvcc writes: a word, the size, a line feed, and a shared library.
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned options,
                            CUjit_option* names, void** values) {
    IN_CONTEXT;
    for (unsigned n = 0; n < options; ++n) {
        const bool log_size = names[n] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
                              names[n] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
        if (log_size) values[n] = nullptr;
    }
    OUTSIDE_CAPTURE;
    const char* text = static_cast<const char*>(image);
    if (emulator_controls.dry && strncmp(text, "\177ELF", 4) == 0) {
        *module = new CUmod_st{nullptr, context()};
        ++emulator_controls.modules;
        return CUDA_SUCCESS;
    }
    REQUIRE(strncmp(text, "EMULATED", 8) == 0, INVALID_IMAGE);
    char* line_feed;
    const long size = strtol(text + 8, &line_feed, 10);
    // The file stays open, or the next one would get its name and dlopen would mistake the two.
    const int file = memfd_create("kernel", MFD_CLOEXEC);
    REQUIRE(write(file, line_feed + 1, size) == size, OPERATING_SYSTEM);
    const auto path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file);
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (!library) fprintf(stderr, "emulator: %s\n", dlerror());
    REQUIRE(library, INVALID_IMAGE);
    const auto calls = [&](const char* symbol) {
        return memmem(line_feed, size, symbol, strlen(symbol)) != nullptr;
    };
    const bool waits = calls("_ZN8emulator7shuffle") || calls("_ZN8emulator7barrier");
    *module = new CUmod_st{library, context(), waits};
    ++emulator_controls.modules;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

// Its code stays, since a launch may still be due.
CUresult cuModuleUnload(CUmodule) {
    IN_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    IN_CONTEXT;
    if (!module->library) {
        *function = new CUfunc_st{*module, {}};
        return CUDA_SUCCESS;
    }
    const void* kernel = dlsym(module->library, (std::string("emulated_") + name).c_str());
    REQUIRE(kernel, NOT_FOUND);
    *function = new CUfunc_st{*module, *static_cast<const emulator::Kernel*>(kernel)};
    return CUDA_SUCCESS;
}

// PyCUDA calls it before a launch, which no longer depends on it.
extern "C" CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { return CUDA_SUCCESS; }

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned block_size, unsigned block_y, unsigned block_z,
                        unsigned shared_bytes, CUstream stream, void** pointers, void** extra) {
    IN_CONTEXT;
    // The one argument comes either by a pointer, or in a buffer with its size.
    REQUIRE(!pointers != !extra, INVALID_VALUE);
    const char* argument = static_cast<const char*>(pointers ? pointers[0] : extra[1]);
    const size_t argument_bytes =
        pointers ? function->kernel.argument_bytes : *static_cast<const size_t*>(extra[3]);
    REQUIRE(function->module.context == context(), INVALID_HANDLE);
    REQUIRE(blocks > 0 && blocks < 1u << 31 && block_size > 0 && block_size <= 1024, INVALID_VALUE);
    REQUIRE(!stream_of(stream).destroyed, INVALID_HANDLE);
    if (emulator_controls.dry) {
        ++emulator_controls.launches;
        return CUDA_SUCCESS;
    }
    REQUIRE(argument_bytes == function->kernel.argument_bytes, INVALID_VALUE);
    REQUIRE(argument_bytes <= 4096, INVALID_VALUE);
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && shared_bytes == 0, NOT_SUPPORTED);
    REQUIRE(block_size % emulator::WARP == 0, NOT_SUPPORTED);
    if (emulator_controls.launches_to_refuse > 0) {
        --emulator_controls.launches_to_refuse;
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    }
    const emulator::Launch launch{function->kernel, function->module.waits,
                                  {argument, argument + argument_bytes},
                                  blocks, block_size, context()->card == SMALL_CARD};
    emulator_controls.default_launches += &stream_of(stream) == &stream_of(nullptr);
    stream_of(stream).add([launch] {
        if (emulator::run(launch)) return;
        fputs("emulator: only some threads reached a shuffle or a barrier\n", stderr);
        abort();
    });
    ++emulator_controls.launches;
    return CUDA_SUCCESS;
}
