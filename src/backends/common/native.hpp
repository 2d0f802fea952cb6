#pragma once

// What the cuda and cpu back ends share. Both address memory by Memory::address.

#include "backends/backend.hpp"
#include "core/execution.hpp"

#include <string_view>

namespace kernlet::backend {

/// Volta, the first whose threads may wait at different barriers and keep parameters in place.
inline constexpr int oldest_capability = 70;

inline std::uint64_t address_of(const Range& range) {
    return range.memory ? range.memory->address + range.offset : 0;
}

inline constexpr std::size_t cpu_group_memory = 64 << 10;

/// The features and limits of this processor, or those of the largest GPU.
compiler::Environment native_environment(compiler::Target target);

/// 90 for "sm_90". Throws an ArgumentError that blames `origin` for any other text.
std::uint32_t capability_named(std::string_view name, std::string_view origin);

/// Throws the CompileError for a compiler's log.
[[noreturn]] void fail_to_compile(const compiler::Program& program, std::string_view log);

/// A pipeline that takes its arguments as one block of bytes, laid out by the compiler.
class NativePipeline : public Pipeline {
  public:
    /// The most that CUDA passes to a kernel.
    static constexpr std::size_t max_block_size = 4096;

    /// A multiple of 16.
    std::size_t block_size() const { return block_size_; }
    /// Fills `block_size()` bytes, aligned to 16.
    void pack(const Launch& launch, std::byte* block) const;

  protected:
    void read_slots(const compiler::Program& program);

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
