#include "backends/backend.hpp"

#include "backends/vulkan/driver.hpp"

namespace kernlet::backend {

std::span<const Driver> drivers() {
    static const std::vector<Driver> all{
        // cuda

        {"vulkan", vulkan::adapters, vulkan::open},

        // cpu
    };
    return all;
}

} // namespace kernlet::backend
