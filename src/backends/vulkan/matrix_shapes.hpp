#pragma once

#include "backends/vulkan/instance.hpp"

#include <kernlet/limits.hpp>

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

/// Of a device with VK_KHR_cooperative_matrix: the products that a subgroup makes from two operands
/// of one type.
std::vector<MatrixShape> matrix_shapes_of(VkPhysicalDevice physical, bool with_bfloat16);

} // namespace kernlet::backend::vulkan
