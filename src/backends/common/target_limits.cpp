#include "backends/common/target_limits.hpp"

#include "platform/process.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::backend {
namespace {

/// A limit of 0 leaves the device's own.
struct TargetLimits {
    Limits sizes;
    std::uint32_t storage_buffers = 0;
};

/// From the tables of Metal's feature sets.
constexpr TargetLimits apple{{.max_group_memory = 32 << 10,
                              .max_group_threads = 1024,
                              .max_texture_size = 16384,
                              .max_texture_size_3d = 2048,
                              .max_texture_layers = 2048},
                             31};

/// WebGPU's defaults.
constexpr TargetLimits webgpu{{.max_buffer_size = 256 << 20,
                               .max_storage_binding_size = 128 << 20,
                               .max_uniform_binding_size = 64 << 10,
                               .max_group_memory = 16 << 10,
                               .max_group_threads = 256,
                               .max_group_size = {256, 256, 64},
                               .max_groups = {65535, 65535, 65535},
                               .max_texture_size = 8192,
                               .max_texture_size_3d = 2048,
                               .max_texture_layers = 256},
                              8};

constexpr TargetLimits vulkan_minimum{{.max_storage_binding_size = 128 << 20,
                                       .max_uniform_binding_size = 16 << 10,
                                       .max_group_memory = 16 << 10,
                                       .max_group_threads = 128,
                                       .max_group_size = {128, 128, 64},
                                       .max_texture_size = 4096,
                                       .max_texture_size_3d = 256,
                                       .max_texture_layers = 256}};

void lower_to(const TargetLimits& target, compiler::Environment& environment) {
    const auto lower = [](std::uint64_t& own, std::uint64_t other) {
        own = other == 0 ? own : std::min(own, other);
    };
    Limits& limits = environment.limits;
    for (const auto limit :
         {&Limits::max_buffer_size, &Limits::max_storage_binding_size,
          &Limits::max_uniform_binding_size, &Limits::max_group_memory, &Limits::max_group_threads,
          &Limits::max_texture_size, &Limits::max_texture_size_3d, &Limits::max_texture_layers}) {
        lower(limits.*limit, target.sizes.*limit);
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
        lower(limits.max_group_size[axis], target.sizes.max_group_size[axis]);
        lower(limits.max_groups[axis], target.sizes.max_groups[axis]);
    }
    lower(environment.max_storage_buffers, target.storage_buffers);
}

} // namespace

bool wants_vulkan_minimum() { return platform::variable("KERNLET_VULKAN_LIMITS") == "minimum"; }

void take_on_target_limits(compiler::Environment& environment) {
    if (environment.target == compiler::Target::spirv && wants_vulkan_minimum()) {
        lower_to(vulkan_minimum, environment);
    }
    const std::string name(platform::variable("KERNLET_LIMITS"));
    if (name.empty()) {
        return;
    }
    if (name != "apple" && name != "webgpu") {
        throw ArgumentError(
            fmt::format("KERNLET_LIMITS is '{}'.\nThe targets are: apple, webgpu.", name));
    }
    lower_to(name == "apple" ? apple : webgpu, environment);
}

} // namespace kernlet::backend
