#include <kernlet/kernlet.h>

#include "platform/paths.hpp"
#include <kernlet/kernlet.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <new>

using namespace kernlet;

// NOLINTBEGIN(readability-identifier-naming)
struct kernlet_device : Device {};
struct kernlet_buffer : Buffer {};
struct kernlet_kernel : Kernel {};
struct kernlet_graph : Graph {};
struct kernlet_future : Future {};
// NOLINTEND(readability-identifier-naming)

namespace {

thread_local std::string last_error;

kernlet_status failed(kernlet_status status, const std::exception& error) noexcept {
    try {
        last_error = error.what();
    } catch (const std::bad_alloc&) {
        last_error.clear();
    }
    return status;
}

kernlet_status attempt(const auto& work) noexcept {
    try {
        work();
        return KERNLET_OK;
    } catch (const CompileError& error) {
        return failed(KERNLET_COMPILE_ERROR, error);
    } catch (const ArgumentError& error) {
        return failed(KERNLET_ARGUMENT_ERROR, error);
    } catch (const KernelError& error) {
        return failed(KERNLET_KERNEL_ERROR, error);
    } catch (const OutOfMemoryError& error) {
        return failed(KERNLET_OUT_OF_MEMORY, error);
    } catch (const std::bad_alloc& error) {
        return failed(KERNLET_OUT_OF_MEMORY, error);
    } catch (const DeviceError& error) {
        return failed(KERNLET_DEVICE_ERROR, error);
    } catch (const TimeoutError& error) {
        return failed(KERNLET_TIMEOUT, error);
    } catch (const std::exception& error) {
        return failed(KERNLET_OTHER_ERROR, error);
    } catch (...) {
        return failed(KERNLET_OTHER_ERROR, std::bad_exception());
    }
}

template <class T> T* given(T* pointer, const char* name) {
    if (!pointer) {
        throw ArgumentError(fmt::format("'{}' is null.", name));
    }
    return pointer;
}

/// The caller's array, which may be null if it is empty.
template <class T> std::span<T> list(T* items, std::size_t count, const char* name) {
    return {count == 0 ? items : given(items, name), count};
}
std::span<const std::byte> bytes(const void* data, std::size_t size, const char* name) {
    return list(static_cast<const std::byte*>(data), size, name);
}
std::span<std::byte> bytes(void* data, std::size_t size, const char* name) {
    return list(static_cast<std::byte*>(data), size, name);
}

const char* text(const char* optional) { return optional ? optional : ""; }

template <class Handle> kernlet_status create(Handle** result, const auto& make) noexcept {
    return attempt([&] {
        *given(result, "the result") = nullptr;
        *result = std::make_unique<Handle>(Handle{make()}).release();
    });
}

kernlet_status queue(kernlet_future** future, const auto& work) noexcept {
    return future ? create(future, work) : attempt(work);
}

Scalar scalar_named(const char* dtype) {
    const std::string_view name = given(dtype, "dtype");
    for (int index = 0; index <= static_cast<int>(Scalar::clongdouble); ++index) {
        if (const auto scalar = static_cast<Scalar>(index); name_of(scalar) == name) {
            return scalar;
        }
    }
    throw ArgumentError(fmt::format("There is no dtype '{}'. Use one such as \"float32\".", name));
}

KernelOptions options_of(const kernlet_kernel_options& from) {
    KernelOptions options{.entry = text(from.entry)};
    if (from.language) {
        options.language = language_named(from.language);
    }
    for (const auto& define : list(from.defines, from.define_count, "defines")) {
        options.defines[given(define.name, "a define's name")] = text(define.text);
    }
    for (const auto& constant : list(from.constants, from.constant_count, "constants")) {
        options.constants[given(constant.name, "a constant's name")] = constant.value;
    }
    if (from.exact && from.whole_groups) {
        throw ArgumentError("A kernel has both exact and whole_groups. Leave one false.");
    }
    if (from.exact || from.whole_groups) {
        options.exact = from.exact;
    }
    options.subgroup_size = from.subgroup_size;
    return options;
}

Argument argument_of(const kernlet_argument& from) {
    if (from.buffer && from.value) {
        throw ArgumentError("An argument has both a buffer and a value. Leave one null.");
    }
    if (from.buffer) {
        return static_cast<const Buffer&>(*from.buffer);
    }
    return from.value || from.size ? Argument(bytes(from.value, from.size, "value")) : nullptr;
}

Grid grid_of(const kernlet_grid& from) {
    Grid grid{std::to_array(from.counts), from.counts_groups};
    if (const auto size = std::to_array(from.group_size); size != Grid::Counts{}) {
        grid.group_shape = size;
    }
    return grid;
}

} // namespace

const char* kernlet_last_error() { return last_error.c_str(); }

kernlet_status kernlet_device_open(const char* id, kernlet_device** device) {
    return create(device, [&] { return Device(text(id)); });
}
void kernlet_device_release(kernlet_device* device) { delete device; }
const char* kernlet_device_id(const kernlet_device* device) {
    return device ? device->id().c_str() : "";
}
const char* kernlet_device_name(const kernlet_device* device) {
    return device ? device->name().c_str() : "";
}
bool kernlet_device_has(const kernlet_device* device, const char* name) {
    bool found = false;
    attempt([&] {
        found = given(device, "device")->features().contains(given(name, "name")) ||
                std::ranges::any_of(device->languages(),
                                    [&](Language language) { return name_of(language) == name; });
    });
    return found;
}
kernlet_status kernlet_device_wait(const kernlet_device* device) {
    return attempt([&] { given(device, "device")->wait(); });
}

kernlet_status kernlet_buffer_create(const kernlet_device* device, const char* dtype, size_t count,
                                     const void* data, kernlet_buffer** buffer) {
    return create(buffer, [&] {
        const Device& owner = *given(device, "device");
        const DType type = scalar_named(dtype);
        return data ? owner.array(bytes(data, count * type.size(), "data"), count, type)
                    : owner.zeros(count, type);
    });
}
kernlet_status kernlet_buffer_wrap(const kernlet_device* device, const char* dtype, size_t count,
                                   void* data, kernlet_buffer** buffer) {
    return create(buffer, [&] {
        const DType type = scalar_named(dtype);
        return given(device, "device")->wrap(bytes(data, count * type.size(), "data"), count, type);
    });
}
kernlet_status kernlet_buffer_slice(const kernlet_buffer* buffer, size_t begin, size_t end,
                                    kernlet_buffer** slice) {
    return create(slice, [&] { return given(buffer, "buffer")->slice(begin, end); });
}
void kernlet_buffer_release(kernlet_buffer* buffer) { delete buffer; }
size_t kernlet_buffer_nbytes(const kernlet_buffer* buffer) { return buffer ? buffer->nbytes() : 0; }
kernlet_status kernlet_buffer_write(const kernlet_buffer* buffer, const void* data, size_t size) {
    return attempt([&] { given(buffer, "buffer")->write_bytes(bytes(data, size, "data")); });
}
kernlet_status kernlet_buffer_read(const kernlet_buffer* buffer, void* data, size_t size) {
    return attempt([&] { given(buffer, "buffer")->read_bytes(bytes(data, size, "data")); });
}
kernlet_status kernlet_buffer_copy(const kernlet_buffer* to, const kernlet_buffer* from) {
    return attempt([&] { given(to, "to")->write(*given<const Buffer>(from, "from")); });
}

kernlet_status kernlet_kernel_create(const kernlet_device* device, const void* source, size_t size,
                                     const kernlet_kernel_options* options,
                                     kernlet_kernel** kernel) {
    return create(kernel, [&] {
        const kernlet_kernel_options chosen = options ? *options : kernlet_kernel_options{};
        Source code(std::string_view(static_cast<const char*>(given(source, "source")), size));
        code.path = platform::to_path(text(chosen.path));
        return given(device, "device")->kernel(code, options_of(chosen));
    });
}
void kernlet_kernel_release(kernlet_kernel* kernel) { delete kernel; }

kernlet_status kernlet_launch(const kernlet_kernel* kernel, const kernlet_grid* grid,
                              const kernlet_argument* arguments, size_t count,
                              kernlet_future** future) {
    return queue(future, [&] {
        std::vector<Argument> converted;
        converted.reserve(count);
        for (const kernlet_argument& argument : list(arguments, count, "arguments")) {
            converted.push_back(arg(text(argument.name), argument_of(argument)));
        }
        return given(kernel, "kernel")->launch(grid_of(*given(grid, "grid")), converted);
    });
}

kernlet_status kernlet_future_wait(const kernlet_future* future, double seconds) {
    const auto timeout = seconds < 0 ? std::nullopt : std::optional(Future::Seconds(seconds));
    return attempt([&] { given(future, "future")->wait(timeout); });
}
void kernlet_future_release(kernlet_future* future) { delete future; }

kernlet_status kernlet_graph_begin(const kernlet_device* device, kernlet_graph** graph) {
    return create(graph, [&] {
        Graph made = given(device, "device")->record();
        made.begin();
        return made;
    });
}
kernlet_status kernlet_graph_end(kernlet_graph* graph) {
    return attempt([&] { given(graph, "graph")->end(); });
}
kernlet_status kernlet_graph_replay(const kernlet_graph* graph, kernlet_future** future) {
    return queue(future, [&] { return (*given(graph, "graph"))(); });
}
void kernlet_graph_release(kernlet_graph* graph) {
    const std::unique_ptr<kernlet_graph> owner(graph);
    try {
        if (graph) {
            graph->cancel();
        }
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): it was not being recorded
    }
}
