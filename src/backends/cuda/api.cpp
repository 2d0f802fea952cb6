#include "backends/cuda/api.hpp"

#include "platform/drivers.hpp"
#include "platform/shared_library.hpp"

#include <fmt/format.h>

namespace kernlet::backend::cuda {
namespace {

Api load() {
    void* const library = platform::open_cuda();
    Api table{};
    platform::load_symbol(library, "cuDriverGetVersion", table.driver_version);
    table.driver_version(&table.version);
    if (table.version < 12000) {
        throw DeviceError(fmt::format("cuda needs a driver for CUDA 12 or later, but this one is "
                                      "for {}.{}. Install NVIDIA's driver, version 525 or later.",
                                      table.version / 1000, table.version % 1000 / 10));
    }
#define KERNLET_LOAD(name, symbol, ...) platform::load_symbol(library, #symbol, table.name);
    KERNLET_CUDA_FUNCTIONS(KERNLET_LOAD)
#undef KERNLET_LOAD
    if (table.version >= 12030) {
        platform::load_symbol(library, "cuGraphAddDependencies_v2", table.graph_add_edges);
    }
    return table;
}

} // namespace

const Api& api() {
    static const Api table = load();
    return table;
}

void fail(Result result, const char* action) {
    const char *name = nullptr, *reason = nullptr;
    api().error_name(result, &name);
    api().error_string(result, &reason);
    std::string message =
        fmt::format("cuda could not {}: {} ({}).", action, reason ? reason : "unknown error",
                    name ? name : std::to_string(int(result)));
    if (result == Result::out_of_memory) {
        throw OutOfMemoryError(message);
    }
    if (is_about_capture(result)) {
        throw ArgumentError(message +
                            "\nA stream is capturing a CUDA graph. Try again after that.");
    }
    // From CUDA_ERROR_ILLEGAL_ADDRESS, and from CUDA_ERROR_HARDWARE_STACK_ERROR to LAUNCH_FAILED.
    if (int(result) == 700 || (int(result) >= 714 && int(result) <= 719)) {
        message += " A kernel has faulted, and CUDA cannot be used again in this process.";
    }
    throw DeviceError(message);
}

} // namespace kernlet::backend::cuda
