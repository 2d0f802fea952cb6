// kernlet for C, and for languages that can call C. The C++ headers say more about each call.
//
// A call that can fail returns a status, and leaves its last parameter, the result, null on
// failure. Each result is released once. Handles keep alive what they need, so they may be released
// in any order, even while their work is queued. Releasing null does nothing.
#pragma once

// NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming)
#include <kernlet/export.hpp>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kernlet_device kernlet_device;
typedef struct kernlet_buffer kernlet_buffer;
typedef struct kernlet_kernel kernlet_kernel;
typedef struct kernlet_graph kernlet_graph;
typedef struct kernlet_future kernlet_future;

/// One for each class in error.hpp.
typedef enum {
    KERNLET_OK = 0,
    KERNLET_COMPILE_ERROR = 1,
    KERNLET_ARGUMENT_ERROR = 2,
    KERNLET_KERNEL_ERROR = 3,
    KERNLET_OUT_OF_MEMORY = 4,
    KERNLET_DEVICE_ERROR = 5,
    KERNLET_TIMEOUT = 6,
    KERNLET_OTHER_ERROR = 7,
} kernlet_status;

/// Why this thread's last failed call failed. Valid until its next failure.
KERNLET_API const char* kernlet_last_error(void);

/// `id` is such as "cuda:0" or "cpu"; null opens the default device.
KERNLET_API kernlet_status kernlet_device_open(const char* id, kernlet_device** device);
KERNLET_API void kernlet_device_release(kernlet_device* device);
KERNLET_API const char* kernlet_device_id(const kernlet_device* device);
KERNLET_API const char* kernlet_device_name(const kernlet_device* device);
/// Whether it has a feature, such as "f16", or runs a language, such as "msl".
KERNLET_API bool kernlet_device_has(const kernlet_device* device, const char* name);
KERNLET_API kernlet_status kernlet_device_wait(const kernlet_device* device);

/// A copy of `count` elements at `data`, or zeros if that is null. `dtype` is named as in NumPy,
/// such as "float32". For structs use "uint8", which fits any binding.
KERNLET_API kernlet_status kernlet_buffer_create(const kernlet_device* device, const char* dtype,
                                                 size_t count, const void* data,
                                                 kernlet_buffer** buffer);
/// A buffer over `data` itself, which must outlive it and the work that uses it.
KERNLET_API kernlet_status kernlet_buffer_wrap(const kernlet_device* device, const char* dtype,
                                               size_t count, void* data, kernlet_buffer** buffer);
/// A view of elements `begin` to `end`.
KERNLET_API kernlet_status kernlet_buffer_slice(const kernlet_buffer* buffer, size_t begin,
                                                size_t end, kernlet_buffer** slice);
KERNLET_API void kernlet_buffer_release(kernlet_buffer* buffer);
KERNLET_API size_t kernlet_buffer_nbytes(const kernlet_buffer* buffer);
/// `size` is the whole buffer's, in bytes. A write is queued, and a read waits.
KERNLET_API kernlet_status kernlet_buffer_write(const kernlet_buffer* buffer, const void* data,
                                                size_t size);
KERNLET_API kernlet_status kernlet_buffer_read(const kernlet_buffer* buffer, void* data,
                                               size_t size);
KERNLET_API kernlet_status kernlet_buffer_copy(const kernlet_buffer* to,
                                               const kernlet_buffer* from);

typedef struct {
    const char* name;
    const char* text;
} kernlet_define;

typedef struct {
    const char* name;
    double value;
} kernlet_constant;

/// As KernelOptions. Any member may be left 0.
typedef struct {
    const char* entry;
    const char* language;
    /// Names the source in errors, and anchors its includes.
    const char* path;
    const kernlet_define* defines;
    size_t define_count;
    const kernlet_constant* constants;
    size_t constant_count;
    /// These two set KernelOptions::exact to true and to false. With neither it is left out.
    bool exact;
    bool whole_groups;
    uint32_t subgroup_size;
} kernlet_kernel_options;

/// `source` is `size` bytes of text or SPIR-V. `options` may be null.
KERNLET_API kernlet_status kernlet_kernel_create(const kernlet_device* device, const void* source,
                                                 size_t size, const kernlet_kernel_options* options,
                                                 kernlet_kernel** kernel);
KERNLET_API void kernlet_kernel_release(kernlet_kernel* kernel);

/// A buffer, or else `size` bytes at `value` in the shader's layout, or else a null pointer.
typedef struct {
    /// Null for a positional argument.
    const char* name;
    const kernlet_buffer* buffer;
    const void* value;
    size_t size;
} kernlet_argument;

typedef struct {
    /// Of threads, on all three axes, or of groups with `counts_groups`.
    int64_t counts[3];
    bool counts_groups;
    /// For MSL. All 0 leaves it to the shader or to kernlet.
    int64_t group_size[3];
} kernlet_grid;

/// Checks the arguments and queues a launch. `future` may be null.
KERNLET_API kernlet_status kernlet_launch(const kernlet_kernel* kernel, const kernlet_grid* grid,
                                          const kernlet_argument* arguments, size_t count,
                                          kernlet_future** future);

/// A negative number of seconds waits without limit.
KERNLET_API kernlet_status kernlet_future_wait(const kernlet_future* future, double seconds);
KERNLET_API void kernlet_future_release(kernlet_future* future);

/// From `begin` to `end`, this thread's launches and copies on `device` are recorded, not run.
KERNLET_API kernlet_status kernlet_graph_begin(const kernlet_device* device, kernlet_graph** graph);
KERNLET_API kernlet_status kernlet_graph_end(kernlet_graph* graph);
/// `future` may be null.
KERNLET_API kernlet_status kernlet_graph_replay(const kernlet_graph* graph,
                                                kernlet_future** future);
/// On the thread that is still recording it, this also ends the recording.
KERNLET_API void kernlet_graph_release(kernlet_graph* graph);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming)
