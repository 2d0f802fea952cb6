#pragma once

#include <kernlet/shape.hpp>

#include <cstdint>
#include <functional>
#include <set>
#include <string>

namespace kernlet {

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
};

} // namespace kernlet
