#include "backends/cpu/memory.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::cpu {

platform::Pages take_pages(std::uint64_t size, platform::PageUse use) {
    platform::Pages pages = platform::map_pages(size, use);
    if (!pages) {
        throw OutOfMemoryError(fmt::format("cpu: the system has no {} bytes to give.", size));
    }
    return pages;
}

HostMemory::HostMemory(std::byte* start) {
    host = start;
    address = reinterpret_cast<std::uintptr_t>(start);
    skew = address % 256;
}

} // namespace kernlet::backend::cpu
