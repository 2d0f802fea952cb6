#include "platform/pages.hpp"

#include "platform/system.hpp"

#include <libkern/OSCacheControl.h>
#include <mach/mach.h>
#include <sys/mman.h>

namespace kernlet::platform {

Pages map_pages(std::size_t size, PageUse) {
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), Unmap{size}};
}

void system::flush_instructions(char* start, std::size_t size) {
    sys_icache_invalidate(start, size);
}

bool is_anonymous(std::span<const std::byte> pages) {
    const auto begin = reinterpret_cast<vm_address_t>(pages.data());
    for (vm_address_t next = begin; next < begin + pages.size();) {
        // This gives the first region that ends after the address.
        vm_address_t start = next;
        vm_size_t size = 0;
        vm_region_extended_info_data_t region{};
        mach_msg_type_number_t count = VM_REGION_EXTENDED_INFO_COUNT;
        mach_port_t unused = MACH_PORT_NULL;
        if (vm_region_64(mach_task_self(), &start, &size, VM_REGION_EXTENDED_INFO,
                         reinterpret_cast<vm_region_info_t>(&region), &count,
                         &unused) != KERN_SUCCESS ||
            start > next || region.external_pager || (region.protection & VM_PROT_WRITE) == 0) {
            return false;
        }
        next = start + size;
    }
    return true;
}

// There is no such limit.
void blame_mapping_count() {}

} // namespace kernlet::platform
