#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

/// Kernels follow one convention for calls on each kind of processor, which is not that of Windows.
/// This marks the functions on either side of a call between them and kernlet.
#ifdef __x86_64__
#define KERNLET_KERNEL_ABI __attribute__((sysv_abi))
#else
#define KERNLET_KERNEL_ABI
#endif

/// What linking a kernel needs to know of the processor, and of clang.
namespace kernlet::backend::cpu {

/// Within this, every reference reaches its target.
inline constexpr std::uint64_t max_linked_size = 128 << 20;

/// A function of C's that clang may call of its own accord, or null.
const void* library_function(std::string_view name);

inline constexpr std::size_t jump_size = 16;
void write_jump(std::byte* place, const void* target);

/// Makes `place` refer to `target`. Says whether it knows this type of ELF's.
bool relocate(std::uint32_t type, std::byte* place, std::uint64_t target);

} // namespace kernlet::backend::cpu
