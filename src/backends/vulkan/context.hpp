#pragma once

#include "backends/vulkan/indirect.hpp"
#include "backends/vulkan/texture.hpp"
#include "backends/vulkan/values.hpp"

namespace kernlet::backend::vulkan {

/// What all the batches and graphs of one device share. Each part is thread-safe.
struct Context {
    explicit Context(const PhysicalDevice& physical) : device(physical) {}

    const LogicalDevice device;
    ValuePool values{device};
    Samplers samplers{device};
    IndirectPlanner planner{device};
};

} // namespace kernlet::backend::vulkan
