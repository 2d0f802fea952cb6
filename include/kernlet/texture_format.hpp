#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>

#include <cstdint>
#include <span>
#include <string_view>

namespace kernlet {

enum class TextureDimension : std::uint8_t { d1, d2, d2_array, cube, d3 };

/// How a shader sees the stored numbers.
enum class TexelEncoding : std::uint8_t { unorm, snorm, srgb, floating, uint, sint };

/// One of WebGPU's uncompressed colour formats.
struct TextureFormat {
    /// As WebGPU spells it: "rgba8unorm".
    std::string_view name;
    /// The type of one stored channel.
    Scalar scalar;
    std::uint8_t channels;
    TexelEncoding encoding;
    /// Whether blue is stored first.
    bool bgra = false;

    std::size_t texel_size() const { return size_of(scalar) * channels; }
};

/// Every format that kernlet knows.
KERNLET_API std::span<const TextureFormat> texture_formats();
/// The format of that name. An unknown name is an ArgumentError that lists the known ones.
KERNLET_API const TextureFormat& texture_format(std::string_view name);

enum class Filter : std::uint8_t { nearest, linear };
enum class Address : std::uint8_t { clamp, repeat, mirror };

/// How a texture is sampled. `filter` applies within a mip level and between levels.
struct Sampler {
    Filter filter = Filter::nearest;
    Address address = Address::clamp;

    bool operator==(const Sampler&) const = default;
};

} // namespace kernlet
