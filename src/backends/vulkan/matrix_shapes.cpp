#include "backends/vulkan/matrix_shapes.hpp"

#include <map>

namespace kernlet::backend::vulkan {
namespace {

/// VkCooperativeMatrixFlexibleDimensionsPropertiesNV: a subgroup's shape, and then one more field.
struct GroupShape {
    VkStructureType sType;
    void* pNext;
    std::uint32_t MSize, NSize, KSize;
    VkComponentTypeKHR AType, BType, CType, ResultType;
    VkBool32 saturatingAccumulation;
    VkScopeKHR scope;
    std::uint32_t threads;
};

/// Calls `take` with each that has this scope and types which kernlet knows.
template <class Offered>
void list_shapes(VkPhysicalDevice physical, const char* function, VkStructureType type,
                 VkScopeKHR scope, bool with_bfloat16, const auto& take) {
    // The instance's own table lacks the functions of a device's extensions.
    const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, std::uint32_t*, Offered*)>(
        instance().vk.GetInstanceProcAddr(instance().handle, function));
    std::uint32_t count = 0;
    check(list(physical, &count, nullptr), "list its matrices");
    std::vector<Offered> offered(count, {.sType = type});
    check(list(physical, &count, offered.data()), "list its matrices");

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
    for (const Offered& each : offered) {
        if (each.scope == scope && !each.saturatingAccumulation && each.AType == each.BType &&
            each.CType == each.ResultType && scalars.contains(each.AType) &&
            scalars.contains(each.CType)) {
            take(each, MatrixShape{each.MSize, each.NSize, each.KSize, scalars[each.AType],
                                   scalars[each.CType]});
        }
    }
}

} // namespace

std::vector<MatrixShape> matrix_shapes_of(VkPhysicalDevice physical, bool with_bfloat16) {
    std::vector<MatrixShape> shapes;
    list_shapes<VkCooperativeMatrixPropertiesKHR>(
        physical, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR",
        VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, VK_SCOPE_SUBGROUP_KHR, with_bfloat16,
        [&](const auto&, const MatrixShape& shape) { shapes.push_back(shape); });
    return shapes;
}

std::vector<compiler::TileShape> tile_shapes_of(VkPhysicalDevice physical, bool with_bfloat16) {
    std::vector<compiler::TileShape> shapes;
    list_shapes<GroupShape>(physical,
                            "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV",
                            VkStructureType(TileFeatures::number + 1), VK_SCOPE_WORKGROUP_KHR,
                            with_bfloat16, [&](const GroupShape& each, const MatrixShape& steps) {
                                shapes.push_back({steps, each.threads});
                            });
    return shapes;
}

} // namespace kernlet::backend::vulkan
