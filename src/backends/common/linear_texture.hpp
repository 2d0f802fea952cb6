#pragma once

#include "backends/backend.hpp"
#include "core/execution.hpp"

namespace kernlet::backend {

/// Copies slices of rows of bytes.
struct BoxCopy {
    struct Side {
        /// Its first byte.
        Range start;
        /// The bytes from one row to the next, and the rows from one slice to the next.
        std::uint64_t pitch = 0, height = 0;
    } to, from;
    /// The bytes of a row, the rows and the slices. Those that lie back to back count as one row.
    Extent size{};

    /// Whether `row` is all of it.
    bool is_one_row() const { return size[1] == 1 && size[2] == 1; }
    Copy row(std::uint64_t y = 0, std::uint64_t z = 0) const;
};

/// A texture in ordinary device memory, which the kernel's own code samples.
class LinearTexture final : public Texture {
  public:
    LinearTexture(Backend& backend, const TextureLayout& layout);

    /// Of an argument that is a texture of this class, a texel buffer or nothing.
    static execution::Texture descriptor(const Bound& argument);
    /// The copy of bytes that does the same, for a texture of this class.
    static BoxCopy as_copy(const TextureCopy& copy);

  private:
    /// Where a texel lies in `memory_`.
    std::uint64_t offset_of(std::uint32_t level, const Extent& texel = {}) const;

    std::unique_ptr<Memory> memory_;
};

} // namespace kernlet::backend
