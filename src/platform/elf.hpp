#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

/// Reads compiled kernels without loading them. Shared objects and cubins are both ELF files.
namespace kernlet::platform {

/// The bytes of thread-local variables in a shared object.
std::uint64_t thread_local_size(std::string_view image);

/// The words of a table that a cubin exports after their count. Empty if there is none.
std::vector<std::uint64_t> exported_table(std::string_view image, std::string_view name);

} // namespace kernlet::platform
