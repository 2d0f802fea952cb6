#include "platform/pages.hpp"

#include "platform/system.hpp"

#include <sys/mman.h>

namespace kernlet::platform {

void Unmap::operator()(std::byte* pages) const { munmap(pages, size); }

bool make_executable(const Pages& pages) {
    auto* const start = reinterpret_cast<char*>(pages.get());
    const std::size_t size = pages.get_deleter().size;
    if (mprotect(start, size, PROT_READ | PROT_EXEC) != 0) {
        return false;
    }
    system::flush_instructions(start, size);
    return true;
}

} // namespace kernlet::platform
