#include "backends/backend.hpp"

namespace kernlet::backend {

std::span<const Driver> drivers() {
    static const std::vector<Driver> all{
        // cuda

        // vulkan

        // cpu
    };
    return all;
}

} // namespace kernlet::backend
