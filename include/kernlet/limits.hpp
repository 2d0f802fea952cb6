#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/shape.hpp>

#include <cstdint>
#include <functional>
#include <set>
#include <string>

namespace kernlet {

enum class DeviceKind : std::uint8_t {
    gpu,
    cpu,
    /// A driver that imitates a GPU on the host's processor, such as Mesa's lavapipe.
    software,
};

/// What a device can do beyond the baseline: "f16", "f64", "i64", "subgroups" and so on.
using Features = std::set<std::string, std::less<>>;

/// The most that a device allows. Sizes are in bytes.
struct Limits {
    std::uint64_t memory_size = 0;
    std::uint64_t max_buffer_size = 0;
    std::uint64_t max_storage_binding_size = 0;
    std::uint64_t max_uniform_binding_size = 0;
    std::uint64_t max_group_memory = 0;
    std::uint64_t max_group_threads = 0;
    Extent max_group_size{};
    Extent max_groups{};
    std::uint64_t subgroup_size = 0;
    std::uint64_t max_texture_size = 0;
    std::uint64_t max_texture_size_3d = 0;
    std::uint64_t max_texture_layers = 0;
    /// The range of subgroup sizes that the hardware has. Kernels get `subgroup_size`.
    std::uint64_t min_subgroup_size = 0;
    std::uint64_t max_subgroup_size = 0;
};

/// A product that cooperative matrices can make: (m, k) by (k, n) inputs, added to an (m, n)
/// result.
struct MatrixShape {
    std::uint32_t m = 0;
    std::uint32_t n = 0;
    std::uint32_t k = 0;
    Scalar input = Scalar::float16;
    Scalar result = Scalar::float32;

    bool operator==(const MatrixShape&) const = default;
};

} // namespace kernlet
