#include "platform/pages.hpp"

#include "platform/windows/api.hpp"

namespace kernlet::platform {

void Unmap::operator()(std::byte* pages) const { VirtualFree(pages, 0, MEM_RELEASE); }

Pages map_pages(std::size_t size, PageUse) {
    void* const start = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    return {static_cast<std::byte*>(start), Unmap{size}};
}

bool make_executable(const Pages& pages) {
    const std::size_t size = pages.get_deleter().size;
    DWORD before = 0;
    return VirtualProtect(pages.get(), size, PAGE_EXECUTE_READ, &before) &&
           FlushInstructionCache(GetCurrentProcess(), pages.get(), size);
}

bool is_anonymous(std::span<const std::byte> pages) {
    for (const std::byte* next = pages.data(); next < pages.data() + pages.size();) {
        MEMORY_BASIC_INFORMATION region{};
        if (VirtualQuery(next, &region, sizeof region) == 0 || region.Type != MEM_PRIVATE ||
            region.State != MEM_COMMIT || region.Protect != PAGE_READWRITE) {
            return false;
        }
        next = static_cast<const std::byte*>(region.BaseAddress) + region.RegionSize;
    }
    return true;
}

// There is no such limit.
void blame_mapping_count() {}

} // namespace kernlet::platform
