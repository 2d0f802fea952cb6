#include "backends/vulkan/memory.hpp"

#include "platform/pages.hpp"

#include <kernlet/error.hpp>

#include <algorithm>
#include <optional>
#include <string>

namespace kernlet::backend::vulkan {
namespace {

constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
// Every driver has coherent memory for buffers, so nothing ever needs flushing.
constexpr VkMemoryPropertyFlags mapped =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr auto host_allocation = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
constexpr std::uint64_t host_alignment = 256;

/// Drivers list plainer types first, and faster ones first among equals.
std::optional<std::uint32_t> find_type(const LogicalDevice& device, std::uint32_t allowed,
                                       VkMemoryPropertyFlags wanted) {
    for (std::uint32_t type = 0; type < device.has.memory.memoryTypeCount; ++type) {
        const VkMemoryPropertyFlags flags = device.has.memory.memoryTypes[type].propertyFlags;
        // Any other flag marks a special type, such as protected memory.
        if ((allowed >> type & 1) && (flags & wanted) == wanted && !(flags & ~(local | cached))) {
            return type;
        }
    }
    return std::nullopt;
}

std::vector<VkMemoryPropertyFlags> choices(const LogicalDevice& device, Placement placement) {
    if (placement == Placement::host) {
        return {cached, mapped};
    }
    if (placement == Placement::upload) {
        return {local | mapped, mapped};
    }
    return {placement == Placement::device && is_unified(device) ? local | cached : local};
}

} // namespace

bool is_unified(const LogicalDevice& device) {
    return device.physical.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU &&
           find_type(device, ~0u, local | cached) && !disabled("unified_memory");
}

Allocation::Allocation(const LogicalDevice& device, const VkMemoryRequirements& needs,
                       Placement placement, const void* extension)
    : device_(device) {
    if (device.allocations >= device.has.limits().maxMemoryAllocationCount) {
        fail(VK_ERROR_TOO_MANY_OBJECTS, "allocate memory");
    }
    const VkPhysicalDeviceMemoryProperties& memory = device.has.memory;
    const VkMemoryAllocateFlagsInfo addressed{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                              extension, VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    if (placement != Placement::image && device.has.v12.bufferDeviceAddress) {
        extension = &addressed;
    }
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    for (const VkMemoryPropertyFlags wanted : choices(device, placement)) {
        const auto type = find_type(device, needs.memoryTypeBits, wanted);
        if (!type || needs.size > memory.memoryHeaps[memory.memoryTypes[*type].heapIndex].size) {
            continue;
        }
        const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, extension,
                                        needs.size, *type};
        result = device.vk.AllocateMemory(device.handle, &info, nullptr, &handle);
        if (result == VK_SUCCESS) {
            break;
        }
    }
    check(result, "allocate memory");
    ++device.allocations;
}

Allocation::~Allocation() {
    device_.vk.FreeMemory(device_.handle, handle, nullptr);
    --device_.allocations;
}

VkMemoryRequirements BufferMemory::create_buffer(const LogicalDevice& device, std::uint64_t size,
                                                 const void* extension) {
    if (size > device.environment.limits.max_buffer_size) {
        fail(VK_ERROR_OUT_OF_DEVICE_MEMORY, "create a buffer larger than max_buffer_size");
    }
    const VkFlags addressed =
        device.has.v12.bufferDeviceAddress ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0;
    buffer_ = device.make(
        device.vk.CreateBuffer, device.vk.DestroyBuffer,
        {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
         .pNext = extension,
         .size = size,
         .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                  VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                  VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |
                  VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | addressed},
        "create a buffer");
    VkMemoryRequirements needs{};
    device.vk.GetBufferMemoryRequirements(device.handle, buffer(), &needs);
    return needs;
}

void BufferMemory::bind(const LogicalDevice& device, std::uint64_t offset) {
    check(device.vk.BindBufferMemory(device.handle, buffer(), allocation_->handle, offset),
          "bind memory");
    if (device.has.v12.bufferDeviceAddress) {
        const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                             .buffer = buffer()};
        address = device.vk.GetBufferDeviceAddress(device.handle, &info);
    }
}

BufferMemory::BufferMemory(const LogicalDevice& device, std::uint64_t size, Placement placement) {
    VkMemoryRequirements needs = create_buffer(device, size, nullptr);
    // A GPU's driver maps whole pages, but a software driver hands out what malloc gave it.
    const std::uint64_t slack = device.physical.software() ? host_alignment : 0;
    needs.size += slack;
    allocation_ = std::make_unique<Allocation>(device, needs, placement);

    std::uint64_t offset = 0;
    if (placement != Placement::device || is_unified(device)) {
        void* start = nullptr;
        check(device.vk.MapMemory(device.handle, allocation_->handle, 0, VK_WHOLE_SIZE, 0, &start),
              "map memory");
        const std::uint64_t gap = -reinterpret_cast<std::uintptr_t>(start) % host_alignment;
        offset = gap <= slack && gap % needs.alignment == 0 ? gap : 0;
        host = static_cast<std::byte*>(start) + offset;
    }
    bind(device, offset);
}

BufferMemory::BufferMemory(const LogicalDevice& device, std::span<std::byte> pages) {
    VkMemoryHostPointerPropertiesEXT pointer{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    check(device.vk.GetMemoryHostPointerPropertiesEXT(device.handle, host_allocation, pages.data(),
                                                      &pointer),
          "import host memory");
    const VkExternalMemoryBufferCreateInfo external{
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
        .handleTypes = host_allocation};
    VkMemoryRequirements needs = create_buffer(device, pages.size(), &external);
    if (needs.size > pages.size()) {
        fail(VK_ERROR_INVALID_EXTERNAL_HANDLE, "import host memory");
    }
    needs.size = pages.size();
    needs.memoryTypeBits &= pointer.memoryTypeBits;

    const VkImportMemoryHostPointerInfoEXT source{
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = host_allocation,
        .pHostPointer = pages.data()};
    allocation_ = std::make_unique<Allocation>(device, needs, Placement::host, &source);
    bind(device, 0);
    host = pages.data();
}

std::unique_ptr<Memory> import_host_memory(const LogicalDevice& device,
                                           std::span<std::byte> bytes) {
    const std::uint64_t page = device.has.host_import.minImportedHostPointerAlignment;
    if (page == 0) {
        return nullptr;
    }
    const std::uint64_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
    const std::span pages(bytes.data() - lead, round_up(lead + bytes.size(), page));
    // GPUs' drivers refuse most other pages, and NVIDIA's may then fail the next allocation.
    if (!device.physical.software() && !platform::is_anonymous(pages)) {
        return nullptr;
    }
    try {
        return std::make_unique<BufferMemory>(device, pages);
    } catch (const Error&) {
        // Each driver refuses with a code of its own.
        return nullptr;
    }
}

} // namespace kernlet::backend::vulkan
