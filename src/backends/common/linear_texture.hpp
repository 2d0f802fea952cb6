#pragma once

#include "backends/backend.hpp"
#include "core/execution.hpp"

namespace kernlet::backend {

/// A texture in ordinary device memory, which the kernel's own code samples.
class LinearTexture final : public Texture {
  public:
    LinearTexture(Backend& backend, const TextureLayout& layout);

    execution::Texture descriptor() const;
    /// The plain copy that does the same, for a texture of this class.
    static Copy as_copy(const TextureCopy& copy);

  private:
    std::uint64_t level_offset(std::uint32_t level) const;

    std::unique_ptr<Memory> memory_;
};

} // namespace kernlet::backend
