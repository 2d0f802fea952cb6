#include "backends/backend.hpp"

#include "backends/cpu/driver.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/vulkan/driver.hpp"

namespace kernlet::backend {

std::span<const Driver> drivers() {
    static const std::vector<Driver> all{
        {"cuda", compiler::Target::cuda, cuda::adapters, cuda::open},
        {"vulkan", compiler::Target::spirv, vulkan::adapters, vulkan::open},
        {"cpu", compiler::Target::cpu, cpu::adapters, cpu::open},
    };
    return all;
}

} // namespace kernlet::backend
