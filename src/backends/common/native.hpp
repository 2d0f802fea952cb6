#pragma once

// What the cuda and cpu back ends share. Both compile C++, and address memory by Memory::address.

#include "backends/backend.hpp"
#include "metal_library/contract.hpp"

#include <string_view>

namespace kernlet::backend {

inline std::uint64_t address_of(const Range& range) {
    return range.memory ? range.memory->address + range.offset : 0;
}

/// The features and limits that follow from kernlet's own library, whatever the hardware.
compiler::Environment native_environment(compiler::Target target);

/// Throws the CompileError for a compiler's log.
[[noreturn]] void fail_to_compile(const compiler::Program& program, std::string_view log);

/// A pipeline that takes its arguments as one block of bytes, laid out by the compiler.
class NativePipeline : public Pipeline {
  public:
    /// The most that CUDA passes to a kernel.
    static constexpr std::size_t max_block_size = 4096;

    /// A multiple of 16.
    std::size_t block_size() const { return block_size_; }
    /// Fills `block_size()` bytes, aligned to 16. Returns the size of the `threadgroup` arguments.
    std::uint32_t pack(const Launch& launch, std::byte* block) const;

  protected:
    /// Takes the words of the kernel's `kernlet_slots`.
    void read_slots(const compiler::Program& program, std::span<const std::uint64_t> table);

  private:
    struct Field {
        std::uint32_t binding;
        std::uint32_t offset;
        compiler::BindingKind kind;
    };

    std::vector<Field> fields_;
    std::size_t block_size_ = 0;
};

} // namespace kernlet::backend
