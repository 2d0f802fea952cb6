#pragma once

#include <kernlet/export.hpp>
#include <kernlet/shape.hpp>
#include <kernlet/texture_format.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace kernlet {

namespace runtime {
class TextureState;
}
class Device;

struct TextureOptions {
    /// Width, height, and depth or layers (6 for a cube).
    Extent size{1, 1, 1};
    std::string format = "rgba8unorm";
    TextureDimension dimension = TextureDimension::d2;
    std::uint32_t mip_levels = 1;
};

/// An image on a device. Copies of it share the image.
class KERNLET_API Texture {
  public:
    explicit Texture(std::shared_ptr<runtime::TextureState> state) : state_(std::move(state)) {}

    TextureDimension dimension() const;
    const TextureFormat& format() const;
    std::uint32_t mip_levels() const;
    /// Width, height, and depth or layers.
    Extent size(std::uint32_t level = 0) const;
    std::size_t nbytes(std::uint32_t level = 0) const;
    Device device() const;

    /// Overwrites one level, tightly packed, in queue order.
    void write_bytes(std::span<const std::byte> bytes, std::uint32_t level = 0) const;
    /// Waits, and copies one level to `bytes`.
    void read_bytes(std::span<std::byte> bytes, std::uint32_t level = 0) const;

    const std::shared_ptr<runtime::TextureState>& state() const { return state_; }

  private:
    std::shared_ptr<runtime::TextureState> state_;
};

} // namespace kernlet
