#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>
#include <kernlet/shape.hpp>
#include <kernlet/texture_format.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace kernlet {

namespace runtime {
class TextureState;
}
class Buffer;
class Device;

struct TextureOptions {
    /// As an image is indexed: ([depth or layers,] [height,] width [, channels]).
    Shape shape{};
    /// As WebGPU spells it. Left out, it follows from `dtype` and the channels.
    std::string format{};
    /// Left out, it is 1D for a shape of one length, and otherwise 2D.
    std::optional<TextureDimension> dimension{};
    std::uint32_t mip_levels = 1;
    /// The first level, tightly packed, from which the others are averaged. Left out, all is zero.
    std::span<const std::byte> data{};
    /// The type of one channel of `data`.
    std::optional<DType> dtype{};
};

/// An image on a device. Copies of it share the image.
class KERNLET_API Texture {
  public:
    explicit Texture(std::shared_ptr<runtime::TextureState> state) : state_(std::move(state)) {}

    TextureDimension dimension() const;
    const TextureFormat& format() const;
    std::uint32_t mip_levels() const;
    /// It ends in the channels, unless there is one and the texture's shape was given without it.
    Shape shape(std::uint32_t level = 0) const;
    std::size_t nbytes(std::uint32_t level = 0) const;
    Device device() const;

    /// Overwrites one level, tightly packed, in queue order.
    void write_bytes(std::span<const std::byte> bytes, std::uint32_t level = 0) const;
    /// The same from a buffer on its device, with the type of its channels.
    void write(const Buffer& source, std::uint32_t level = 0) const;
    /// Waits, and copies one level to `bytes`.
    void read_bytes(std::span<std::byte> bytes, std::uint32_t level = 0) const;

    const std::shared_ptr<runtime::TextureState>& state() const { return state_; }

  private:
    std::shared_ptr<runtime::TextureState> state_;
};

/// "1d", "2d", "2d_array", "cube" or "3d".
KERNLET_API std::string_view name_of(TextureDimension dimension);

} // namespace kernlet
