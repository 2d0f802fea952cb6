#include "backends/vulkan/matrix_shapes.hpp"

#include <map>

namespace kernlet::backend::vulkan {

std::vector<MatrixShape> matrix_shapes_of(VkPhysicalDevice physical, bool with_bfloat16) {
    // The instance's own table lacks the functions of a device's extensions.
    GladVulkanContext vk = instance().vk;
    gladLoaderLoadVulkanContext(&vk, instance().handle, physical, nullptr);
    std::uint32_t count = 0;
    check(vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(physical, &count, nullptr),
          "list its matrices");
    std::vector<VkCooperativeMatrixPropertiesKHR> offered(
        count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    check(vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(physical, &count, offered.data()),
          "list its matrices");

    std::map<int, Scalar> scalars{{VK_COMPONENT_TYPE_FLOAT16_KHR, Scalar::float16},
                                  {VK_COMPONENT_TYPE_FLOAT32_KHR, Scalar::float32},
                                  {VK_COMPONENT_TYPE_FLOAT64_KHR, Scalar::float64},
                                  {VK_COMPONENT_TYPE_SINT8_KHR, Scalar::int8},
                                  {VK_COMPONENT_TYPE_SINT32_KHR, Scalar::int32},
                                  {VK_COMPONENT_TYPE_UINT8_KHR, Scalar::uint8},
                                  {VK_COMPONENT_TYPE_UINT32_KHR, Scalar::uint32}};
    if (with_bfloat16) {
        scalars.emplace(Bfloat16Features::number, Scalar::bfloat16);
    }
    std::vector<MatrixShape> shapes;
    for (const auto& each : offered) {
        if (each.scope == VK_SCOPE_SUBGROUP_KHR && !each.saturatingAccumulation &&
            each.AType == each.BType && each.CType == each.ResultType &&
            scalars.contains(each.AType) && scalars.contains(each.CType)) {
            shapes.push_back(
                {each.MSize, each.NSize, each.KSize, scalars[each.AType], scalars[each.CType]});
        }
    }
    return shapes;
}

} // namespace kernlet::backend::vulkan
