// What the stand-ins for Vulkan share.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include <vulkan/vulkan_core.h>

namespace stand_in {

template <class Link> Link* find(const void* chain, VkStructureType type) {
    auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
    while (link && link->sType != type) {
        link = link->pNext;
    }
    return reinterpret_cast<Link*>(link);
}

using Functions = std::map<std::string_view, PFN_vkVoidFunction>;

template <class Function> PFN_vkVoidFunction any(Function* function) {
    return reinterpret_cast<PFN_vkVoidFunction>(function);
}

/// `names`, less one that the real driver does not know.
inline std::vector<const char*> without(std::string_view unknown, const char* const* names,
                                        std::uint32_t count) {
    std::vector<const char*> kept;
    for (std::uint32_t i = 0; i < count; ++i) {
        if (names[i] != unknown) {
            kept.push_back(names[i]);
        }
    }
    return kept;
}

/// A kernel "main" that does nothing, in place of one that the real driver could not compile.
inline VkShaderModuleCreateInfo empty_kernel() {
    // Header; OpCapability Shader; OpMemoryModel; OpEntryPoint "main"; a group of one; an empty
    // body.
    static constexpr std::uint32_t words[] = {
        0x07230203, 0x10000, 0,       5, 0,  0x20011, 1, 0x3000e, 0,       1, 0x5000f, 5, 1,
        0x6e69616d, 0,       0x60010, 1, 17, 1,       1, 1,       0x20013, 2, 0x30021, 3, 2,
        0x50036,    2,       1,       0, 3,  0x200f8, 4, 0x100fd, 0x10038};
    return {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, sizeof words, words};
}

} // namespace stand_in
