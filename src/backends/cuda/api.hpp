#pragma once

// The part of CUDA's driver interface that kernlet uses, as of version 12.0. It is declared here
// so that building needs no toolkit.

#include <cstddef>
#include <cstdint>

namespace kernlet::backend::cuda {

enum class Result : int { success = 0, out_of_memory = 2, not_ready = 600 };

/// Whether the call only clashed with a graph that some stream is capturing. That passes.
inline bool is_about_capture(Result result) { return int(result) >= 900 && int(result) <= 908; }

using DevicePointer = unsigned long long;
using ContextHandle = struct CUctx_st*;
using EventHandle = struct CUevent_st*;
using ExecutableHandle = struct CUgraphExec_st*;
using FunctionHandle = struct CUfunc_st*;
using GraphHandle = struct CUgraph_st*;
using LinkHandle = struct CUlinkState_st*;
using ModuleHandle = struct CUmod_st*;
using NodeHandle = struct CUgraphNode_st*;
using StreamHandle = struct CUstream_st*;
using UserObjectHandle = struct CUuserObject_st*;

enum class DeviceAttribute : int {
    multiprocessor_count = 16,
    compute_capability_major = 75,
    compute_capability_minor = 76,
    max_shared_memory_per_block_on_request = 97,
};

enum class PointerAttribute : int { memory_type = 2, is_managed = 8, device_ordinal = 9 };
inline constexpr int memory_type_device = 2;

enum class FunctionAttribute : int {
    max_threads_per_block = 0,
    shared_size = 1,
    local_size = 3,
    max_dynamic_shared_size = 8
};

enum class JitOption : int { error_log = 5, error_log_size = 6 };

constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_blocking_sync = 1, event_disable_timing = 2;
/// CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP, and the same for CU_MEMHOSTREGISTER.
constexpr unsigned host_portable_and_mapped = 3;
constexpr int capture_mode_relaxed = 2, capture_active = 1;
constexpr int link_input_ptx = 1;
constexpr unsigned user_object_no_destructor_sync = 1;

struct Geometry {
    unsigned grid[3], block[3], shared_size;
};

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
    FunctionHandle function;
    Geometry geometry;
    void **parameters, **extra;
    void* kernel;
    ContextHandle context;
};

/// CUlaunchAttribute, and the one that lets a kernel start before the last has ended.
struct LaunchAttribute {
    int id;
    alignas(8) int value[16];
};
constexpr LaunchAttribute programmatic_serialization{6, {1}};

/// CUlaunchConfig.
struct LaunchConfiguration {
    Geometry geometry;
    StreamHandle stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
};

/// CUgraphEdgeData, and the edge that does the same in a graph.
struct Edge {
    unsigned char from_port, to_port, type, reserved[5];
};
constexpr Edge programmatic_edge{1, 0, 1, {}};

/// CUDA_MEMSET_NODE_PARAMS.
struct MemsetNode {
    DevicePointer to;
    std::size_t pitch;
    unsigned value, element_size;
    std::size_t width, height;
};

/// CUDA_MEMCPY3D.
struct MemcpyNode {
    struct Side {
        std::size_t x, y, z, level;
        int memory_type = 4; // CU_MEMORYTYPE_UNIFIED
        void* host;
        DevicePointer address;
        void *array, *reserved;
        std::size_t pitch, height;
    } from, to;
    std::size_t width, height, depth;
};

// Each row: our name, the symbol, and its parameters.
#define KERNLET_CUDA_FUNCTIONS(X)                                                                  \
    X(init, cuInit, unsigned)                                                                      \
    X(driver_version, cuDriverGetVersion, int*)                                                    \
    X(error_name, cuGetErrorName, Result, const char**)                                            \
    X(error_string, cuGetErrorString, Result, const char**)                                        \
    X(device_count, cuDeviceGetCount, int*)                                                        \
    X(device_get, cuDeviceGet, int*, int)                                                          \
    X(device_name, cuDeviceGetName, char*, int, int)                                               \
    X(device_attribute, cuDeviceGetAttribute, int*, DeviceAttribute, int)                          \
    X(device_memory, cuDeviceTotalMem_v2, std::size_t*, int)                                       \
    X(context_retain, cuDevicePrimaryCtxRetain, ContextHandle*, int)                               \
    X(context_release, cuDevicePrimaryCtxRelease_v2, int)                                          \
    X(context_current, cuCtxGetCurrent, ContextHandle*)                                            \
    X(context_push, cuCtxPushCurrent_v2, ContextHandle)                                            \
    X(context_pop, cuCtxPopCurrent_v2, ContextHandle*)                                             \
    X(context_synchronize, cuCtxSynchronize, void)                                                 \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)                              \
    X(allocate, cuMemAlloc_v2, DevicePointer*, std::size_t)                                        \
    X(free, cuMemFree_v2, DevicePointer)                                                           \
    X(host_allocate, cuMemHostAlloc, void**, std::size_t, unsigned)                                \
    X(host_free, cuMemFreeHost, void*)                                                             \
    X(host_register, cuMemHostRegister_v2, void*, std::size_t, unsigned)                           \
    X(host_unregister, cuMemHostUnregister, void*)                                                 \
    X(host_device_pointer, cuMemHostGetDevicePointer_v2, DevicePointer*, void*, unsigned)          \
    X(pointer_attribute, cuPointerGetAttribute, int*, PointerAttribute, DevicePointer)             \
    X(copy, cuMemcpyAsync, DevicePointer, DevicePointer, std::size_t, StreamHandle)                \
    X(copy_box, cuMemcpy3DAsync_v2, const MemcpyNode*, StreamHandle)                               \
    X(fill_words, cuMemsetD32Async, DevicePointer, unsigned, std::size_t, StreamHandle)            \
    X(link_create, cuLinkCreate_v2, unsigned, JitOption*, void**, LinkHandle*)                     \
    X(link_add, cuLinkAddData_v2, LinkHandle, int, const void*, std::size_t, const char*,          \
      unsigned, void*, void*)                                                                      \
    X(link_complete, cuLinkComplete, LinkHandle, char**, std::size_t*)                             \
    X(link_destroy, cuLinkDestroy, LinkHandle)                                                     \
    X(module_load, cuModuleLoadDataEx, ModuleHandle*, const void*, unsigned, JitOption*, void**)   \
    X(module_unload, cuModuleUnload, ModuleHandle)                                                 \
    X(module_function, cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)            \
    X(function_attribute, cuFuncGetAttribute, int*, FunctionAttribute, FunctionHandle)             \
    X(set_function_attribute, cuFuncSetAttribute, FunctionHandle, FunctionAttribute, int)          \
    X(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, FunctionHandle, int,           \
      std::size_t)                                                                                 \
    X(launch, cuLaunchKernelEx, const LaunchConfiguration*, FunctionHandle, void**, void**)        \
    X(stream_create, cuStreamCreate, StreamHandle*, unsigned)                                      \
    X(stream_destroy, cuStreamDestroy_v2, StreamHandle)                                            \
    X(stream_is_capturing, cuStreamIsCapturing, StreamHandle, int*)                                \
    X(stream_capture_info, cuStreamGetCaptureInfo_v2, StreamHandle, int*, void*, GraphHandle*,     \
      void*, void*)                                                                                \
    X(stream_id, cuStreamGetId, StreamHandle, unsigned long long*)                                 \
    X(stream_wait, cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                         \
    X(event_create, cuEventCreate, EventHandle*, unsigned)                                         \
    X(event_destroy, cuEventDestroy_v2, EventHandle)                                               \
    X(event_record, cuEventRecord, EventHandle, StreamHandle)                                      \
    X(event_query, cuEventQuery, EventHandle)                                                      \
    X(event_synchronize, cuEventSynchronize, EventHandle)                                          \
    X(event_elapsed, cuEventElapsedTime, float*, EventHandle, EventHandle)                         \
    X(graph_create, cuGraphCreate, GraphHandle*, unsigned)                                         \
    X(graph_destroy, cuGraphDestroy, GraphHandle)                                                  \
    X(graph_add_kernel, cuGraphAddKernelNode_v2, NodeHandle*, GraphHandle, const NodeHandle*,      \
      std::size_t, const KernelNode*)                                                              \
    X(graph_add_copy, cuGraphAddMemcpyNode, NodeHandle*, GraphHandle, const NodeHandle*,           \
      std::size_t, const MemcpyNode*, ContextHandle)                                               \
    X(graph_add_fill, cuGraphAddMemsetNode, NodeHandle*, GraphHandle, const NodeHandle*,           \
      std::size_t, const MemsetNode*, ContextHandle)                                               \
    X(user_object_create, cuUserObjectCreate, UserObjectHandle*, void*, void (*)(void*), unsigned, \
      unsigned)                                                                                    \
    X(user_object_release, cuUserObjectRelease, UserObjectHandle, unsigned)                        \
    X(graph_retain, cuGraphRetainUserObject, GraphHandle, UserObjectHandle, unsigned, unsigned)    \
    X(graph_instantiate, cuGraphInstantiateWithFlags, ExecutableHandle*, GraphHandle,              \
      unsigned long long)                                                                          \
    X(graph_launch, cuGraphLaunch, ExecutableHandle, StreamHandle)                                 \
    X(executable_destroy, cuGraphExecDestroy, ExecutableHandle)

struct Api {
#define KERNLET_DECLARE(name, symbol, ...) Result (*name)(__VA_ARGS__);
    KERNLET_CUDA_FUNCTIONS(KERNLET_DECLARE)
#undef KERNLET_DECLARE

    /// Null before version 12.3.
    Result (*graph_add_edges)(GraphHandle, const NodeHandle* from, const NodeHandle* to,
                              const Edge*, std::size_t);
    /// 12040 is 12.4.
    int version;
};

/// Loads the driver at the first call, or throws a DeviceError that says what to install.
const Api& api();

[[noreturn]] void fail(Result result, const char* action);

/// Throws OutOfMemoryError, ArgumentError (during a capture) or DeviceError unless `result` is a
/// success. `action` completes "could not ...".
inline void check(Result result, const char* action) {
    if (result != Result::success) [[unlikely]] {
        fail(result, action);
    }
}

} // namespace kernlet::backend::cuda
