#pragma once

#include "core/round_up.hpp"

#include <glad/vulkan.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace kernlet::backend::vulkan {

/// Throws OutOfMemoryError or DeviceError. `action` completes "Vulkan could not ...".
[[noreturn]] void fail(VkResult result, const char* action);

inline void check(VkResult result, const char* action) {
    if (result < 0) [[unlikely]] {
        fail(result, action);
    }
}

template <class Handle> struct Destroy {
    VkDevice device = nullptr;
    void (*function)(VkDevice, Handle, const VkAllocationCallbacks*) = nullptr;

    void operator()(Handle handle) const { function(device, handle, nullptr); }
};

/// An object that a device made.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// The items of one of Vulkan's count-then-fill queries.
template <class Item, class Query, class... Arguments>
std::vector<Item> enumerate(Query query, Arguments... arguments) {
    std::uint32_t count = 0;
    query(arguments..., &count, nullptr);
    std::vector<Item> items(count);
    query(arguments..., &count, items.data());
    items.resize(count);
    return items;
}

inline bool has_extension(std::span<const VkExtensionProperties> offered, std::string_view name) {
    return std::ranges::any_of(offered,
                               [&](const auto& each) { return each.extensionName == name; });
}

} // namespace kernlet::backend::vulkan
