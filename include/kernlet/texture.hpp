#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>
#include <kernlet/shape.hpp>
#include <kernlet/texture_format.hpp>
#include <kernlet/value.hpp>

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

/// An image on a device. Copies of it, and its views, share the image.
class KERNLET_API Texture {
  public:
    Texture(std::shared_ptr<runtime::TextureState> state, TextureView view)
        : state_(std::move(state)), view_(view) {}

    TextureDimension dimension() const;
    const TextureFormat& format() const;
    std::uint32_t mip_levels() const { return view_.levels; }
    /// It ends in the channels, unless there is one and the texture's shape was given without it.
    Shape shape(std::uint32_t level = 0) const;
    std::size_t nbytes(std::uint32_t level = 0) const;
    Device device() const;

    /// A view of one mip level.
    Texture level(std::uint32_t level) const;
    /// A 2D view of one layer of an array, or one face of a cube, with its levels.
    Texture layer(std::uint32_t layer) const;

    /// Overwrites one level, tightly packed, in queue order.
    void write_bytes(std::span<const std::byte> bytes, std::uint32_t level = 0) const;
    /// The same from a buffer on its device, with the type of its channels. With an `origin`, whose
    /// axes are those of `shape` before the channels, it may be smaller than the level.
    void write(const Buffer& source, std::uint32_t level = 0,
               const std::optional<Shape>& origin = {}) const;
    /// The same from the first level of a texture with the same format. The two may overlap.
    void write(const Texture& source, std::uint32_t level = 0,
               const std::optional<Shape>& origin = {}) const;
    /// Sets every texel of every level to a stored number, or to a list with one for each channel.
    void fill(const Value& value) const;
    /// Waits, and copies one level to `bytes`.
    void read_bytes(std::span<std::byte> bytes, std::uint32_t level = 0) const;

    const std::shared_ptr<runtime::TextureState>& state() const { return state_; }
    const TextureView& view() const { return view_; }

  private:
    std::shared_ptr<runtime::TextureState> state_;
    TextureView view_;
};

/// "1d", "2d", "2d_array", "cube" or "3d".
KERNLET_API std::string_view name_of(TextureDimension dimension);

} // namespace kernlet
