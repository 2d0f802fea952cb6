#pragma once

#include "backends/vulkan/instance.hpp"
#include "core/program.hpp"

#include <vector>

namespace kernlet::backend::vulkan {

/// VK_KHR_shader_bfloat16, which is newer than the generated header.
struct Bfloat16Features {
    static constexpr const char* extension = "VK_KHR_shader_bfloat16";
    /// Its structure type, and its component type.
    static constexpr int number = 1000141000;

    VkStructureType sType;
    void* pNext;
    VkBool32 type, dot_product, cooperative_matrix;
};

/// So is VK_NV_cooperative_matrix2.
struct TileFeatures {
    static constexpr const char* extension = "VK_NV_cooperative_matrix2";
    /// Its structure type. That of a shape is the next.
    static constexpr int number = 1000593000;

    bool has_all() const {
        return group_scope && any_sizes && reductions && conversions && functions && tensors &&
               decoding;
    }

    VkStructureType sType;
    void* pNext;
    VkBool32 group_scope, any_sizes, reductions, conversions, functions, tensors, decoding;
};

/// Of a device with VK_KHR_cooperative_matrix: the products that a subgroup makes from two operands
/// of one type.
std::vector<MatrixShape> matrix_shapes_of(VkPhysicalDevice physical, bool with_bfloat16);
/// Of one with TileFeatures: those that a group makes.
std::vector<compiler::TileShape> tile_shapes_of(VkPhysicalDevice physical, bool with_bfloat16);

} // namespace kernlet::backend::vulkan
