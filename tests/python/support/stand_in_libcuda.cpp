// A stand-in for NVIDIA's driver, for machines without a GPU. With it kernlet opens `cuda`,
// compiles and goes through all its host code, but kernels do not run.
//
//     c++ -shared -fPIC -Isrc tests/python/support/stand_in_libcuda.cpp -o FOLDER/libcuda.so.1
//     LD_LIBRARY_PATH=FOLDER kernlet check --device cuda FILE...

#include "backends/cuda/api.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <thread>
#include <utility>
#include <vector>

using namespace kernlet::backend::cuda;

// Tests read and set these through ctypes.
extern "C" {
/// Calls that were made without a current context.
std::atomic<int> stand_in_stray_calls = 0;
/// What events answer: 600 while the GPU is busy, or an error.
std::atomic<int> stand_in_event_result = 0;
/// Of the last launch or kernel node.
unsigned stand_in_grid[3];
/// What the driver and its GPUs claim to be. Set them before a device is opened.
int stand_in_version = 13000, stand_in_capability = 90, stand_in_gpus = 1;
/// A stream that another library is capturing in global mode, or 0, and whether a call spoiled
/// that.
std::atomic<std::uintptr_t> stand_in_capturing = 0;
std::atomic<int> stand_in_spoiled = 0;
/// Calls that wait for the whole GPU.
std::atomic<int> stand_in_full_waits = 0;
/// The last PTX that was loaded or linked.
char* stand_in_ptx;
/// The most threads in a block for which a kernel's registers are said to suffice.
int stand_in_block_threads = 1024;
/// The GPU that any address is said to belong to.
int stand_in_owner = 0;
/// The stream of the last launch.
std::uintptr_t stand_in_stream = 0;
}

namespace {

constexpr std::size_t memory_size = std::size_t(1) << 30;
constexpr std::align_val_t alignment{256};
constexpr auto ok = Result::success;
thread_local int context_depth = 0, capture_mode = 0;
char object;
auto& user_objects = *new std::vector<std::unique_ptr<void, void (*)(void*)>>;

Result in_context() {
    stand_in_stray_calls += context_depth == 0;
    return ok;
}

Result spoil_capture_if(bool forbidden) {
    if (forbidden && stand_in_capturing) {
        stand_in_spoiled = 1;
        return Result(900);
    }
    return in_context();
}

/// What CUDA calls potentially unsafe: only a thread in relaxed mode may do it during a capture.
Result unsafe() { return spoil_capture_if(capture_mode != capture_mode_relaxed); }

template <class T, class Value> Result give(T* out, Value value) {
    *out = T(value);
    return ok;
}

template <class Handle> Result make(Handle* out) {
    give(out, &object);
    return in_context();
}

template <class Pointer> Result allocate(Pointer* out, std::size_t size) {
    if (size > memory_size) {
        return Result::out_of_memory;
    }
    give(out, operator new(size, alignment));
    return unsafe();
}

Result release(void* memory) {
    operator delete(memory, alignment);
    ++stand_in_full_waits;
    return unsafe();
}

} // namespace

extern "C" {

Result cuInit(unsigned) { return ok; }
Result cuDriverGetVersion(int* out) { return give(out, stand_in_version); }
Result cuGetErrorName(Result, const char** out) { return give(out, "CUDA_ERROR_STAND_IN"); }
Result cuGetErrorString(Result, const char** out) { return give(out, "as the test asked"); }
Result cuDeviceGetCount(int* out) { return give(out, stand_in_gpus); }
Result cuDeviceGet(int* out, int ordinal) { return give(out, ordinal); }
Result cuDeviceTotalMem_v2(std::size_t* out, int) { return give(out, memory_size); }
Result cuDeviceGetName(char* out, int size, int) {
    std::strncpy(out, "Stand-in that runs nothing", size);
    return ok;
}
Result cuDeviceGetAttribute(int* out, DeviceAttribute attribute, int) {
    switch (attribute) {
    case DeviceAttribute::max_shared_memory_per_block_on_request: return give(out, 227 << 10);
    case DeviceAttribute::multiprocessor_count: return give(out, 100);
    case DeviceAttribute::compute_capability_major: return give(out, stand_in_capability / 10);
    case DeviceAttribute::compute_capability_minor: return give(out, stand_in_capability % 10);
    default: return give(out, 0);
    }
}

Result cuDevicePrimaryCtxRetain(void** out, int) { return give(out, &object); }
Result cuDevicePrimaryCtxRelease_v2(int) { return ok; }
Result cuCtxGetCurrent(void** out) { return give(out, context_depth > 0 ? &object : nullptr); }
Result cuCtxPushCurrent_v2(void*) { return give(&context_depth, context_depth + 1); }
Result cuCtxPopCurrent_v2(void**) { return give(&context_depth, context_depth - 1); }
Result cuCtxSynchronize() {
    ++stand_in_full_waits;
    return spoil_capture_if(true);
}
Result cuThreadExchangeStreamCaptureMode(int* mode) {
    std::swap(*mode, capture_mode);
    return ok;
}
Result cuStreamIsCapturing(std::uintptr_t stream, int* out) {
    return give(out, stream == stand_in_capturing);
}
Result cuStreamGetCaptureInfo_v2(void*, int* status, void*, void** graph) {
    give(status, 1);
    return make(graph);
}
Result cuStreamGetId(std::uintptr_t stream, unsigned long long* out) { return give(out, stream); }
Result cuUserObjectCreate(void** out, void* pointer, void (*destroy)(void*)) {
    user_objects.emplace_back(pointer, destroy);
    return make(out);
}
/// As when the captured graph is destroyed.
void stand_in_drop_graph() { user_objects.clear(); }
Result cuStreamWaitEvent(std::uintptr_t stream) {
    return spoil_capture_if(stream == stand_in_capturing);
}
Result cuEventRecord(void*, std::uintptr_t stream) {
    return spoil_capture_if(stream == stand_in_capturing);
}

Result cuLinkCreate_v2(unsigned, void*, void*, void** out) { return make(out); }
Result cuModuleLoadDataEx(void** out, const char* image) {
    if (std::strncmp(image, ".version", 8) == 0) {
        give(&stand_in_ptx, strdup(image));
    }
    return make(out);
}
Result cuLinkAddData_v2(void*, int, const char* ptx) {
    give(&stand_in_ptx, strdup(ptx));
    return in_context();
}
Result cuLinkComplete(void*, char** cubin, std::size_t* size) {
    give(size, 1);
    return make(cubin);
}

Result cuMemAlloc_v2(DevicePointer* out, std::size_t size) { return allocate(out, size); }
Result cuMemHostAlloc(void** out, std::size_t size, unsigned) { return allocate(out, size); }
Result cuMemFree_v2(void* memory) { return release(memory); }
Result cuMemFreeHost(void* memory) { return release(memory); }
Result cuMemHostGetDevicePointer_v2(DevicePointer* out, void* host) { return give(out, host); }
Result cuPointerGetAttribute(int* out, PointerAttribute attribute, DevicePointer address) {
    if (address < 4096) {
        return Result(1);
    }
    return give(out, attribute == PointerAttribute::device_ordinal ? stand_in_owner
                     : attribute == PointerAttribute::memory_type  ? memory_type_device
                                                                   : 0);
}
Result cuMemcpy3DAsync_v2() { return in_context(); }
Result cuMemcpyAsync(void* to, const void* from, std::size_t size) {
    std::memcpy(to, from, size);
    return in_context();
}
Result cuMemsetD32Async(void* to, unsigned, std::size_t words) {
    std::memset(to, 0, words * 4);
    return in_context();
}

Result cuFuncGetAttribute(int* out, FunctionAttribute attribute) {
    return give(out,
                attribute == FunctionAttribute::max_threads_per_block ? stand_in_block_threads : 0);
}
Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out) { return give(out, 2); }
Result cuLaunchKernelEx(const LaunchConfiguration* launch) {
    std::memcpy(stand_in_grid, launch->geometry.grid, sizeof stand_in_grid);
    give(&stand_in_stream, launch->stream);
    return in_context();
}
Result cuGraphAddKernelNode_v2(void** out, void*, void*, std::size_t, const KernelNode* node) {
    std::memcpy(stand_in_grid, node->geometry.grid, sizeof stand_in_grid);
    return make(out);
}

Result cuEventElapsedTime(float* out) { return give(out, 0); }
Result cuEventQuery() {
    const Result result = unsafe();
    return result == ok ? Result(stand_in_event_result.load()) : result;
}
Result cuEventSynchronize() {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        if (const Result result = cuEventQuery(); result != Result::not_ready) {
            return result;
        }
    }
}

#define MAKES(name)                                                                                \
    Result name(void** out) { return make(out); }
MAKES(cuModuleGetFunction)
MAKES(cuStreamCreate)
MAKES(cuEventCreate)
MAKES(cuGraphCreate)
MAKES(cuGraphAddMemcpyNode)
MAKES(cuGraphAddMemsetNode)
MAKES(cuGraphInstantiateWithFlags)

#define ACCEPTS(name)                                                                              \
    Result name() { return in_context(); }
ACCEPTS(cuLinkDestroy)
ACCEPTS(cuMemHostRegister_v2)
ACCEPTS(cuMemHostUnregister)
ACCEPTS(cuModuleUnload)
ACCEPTS(cuFuncSetAttribute)
ACCEPTS(cuStreamDestroy_v2)
ACCEPTS(cuEventDestroy_v2)
ACCEPTS(cuGraphAddDependencies_v2)
ACCEPTS(cuUserObjectRelease)
ACCEPTS(cuGraphRetainUserObject)
ACCEPTS(cuGraphDestroy)
ACCEPTS(cuGraphLaunch)
ACCEPTS(cuGraphExecDestroy)

} // extern "C"
