#pragma once

#include <cstddef>

namespace kernlet::runtime {

/// memcpy, on several threads when it is large: one core cannot fill the memory bus or PCIe.
void parallel_copy(std::byte* to, const std::byte* from, std::size_t size);

} // namespace kernlet::runtime
