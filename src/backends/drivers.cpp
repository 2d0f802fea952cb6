#include "backends/backend.hpp"

#include "backends/cpu/driver.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/vulkan/driver.hpp"

namespace kernlet::backend {

std::span<const Driver> drivers() {
    static const std::vector<Driver> all{
        {"cuda", cuda::adapters, cuda::open},
        {"vulkan", vulkan::adapters, vulkan::open},
        {"cpu", cpu::adapters, cpu::open},
    };
    return all;
}

} // namespace kernlet::backend
