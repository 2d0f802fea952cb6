#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>

#include <cstdint>
#include <span>
#include <string_view>

namespace kernlet {

enum class TextureDimension : std::uint8_t { d1, d2, d2_array, cube, d3 };

/// How a shader sees the stored numbers.
enum class TexelEncoding : std::uint8_t {
    unorm,
    snorm,
    srgb,
    floating,
    uint,
    sint,
    /// These two pack a whole texel into one stored uint32, red lowest.
    rgb10a2,
    rg11b10,
};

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
    bool is_packed() const { return encoding >= TexelEncoding::rgb10a2; }
    /// How many a shader sees.
    unsigned colours() const {
        return !is_packed() ? channels : encoding == TexelEncoding::rgb10a2 ? 4 : 3;
    }
};

/// Every format that kernlet knows.
KERNLET_API std::span<const TextureFormat> texture_formats();
/// The format of that name. An unknown name is an ArgumentError that lists the known ones.
KERNLET_API const TextureFormat& texture_format(std::string_view name);

/// Some of an image's mip levels, with all their layers or with one.
struct TextureView {
    static constexpr std::uint16_t all_layers = 0xFFFF;

    std::uint8_t level = 0, levels = 1;
    std::uint16_t layer = all_layers;

    bool has_one_layer() const { return layer != all_layers; }
};

enum class Filter : std::uint8_t { nearest, linear };
/// What lies outside a texture. With `border` that is zero.
enum class Address : std::uint8_t { clamp, repeat, mirror, border };

/// One for all axes, or one for each.
struct AddressModes {
    AddressModes(Address all = Address::clamp) : x(all), y(all), z(all) {}
    AddressModes(Address x, Address y, Address z = Address::clamp) : x(x), y(y), z(z) {}

    /// A byte for each, x lowest.
    std::uint32_t bits() const { return int(x) | int(y) << 8 | int(z) << 16; }
    bool operator==(const AddressModes&) const = default;

    Address x, y, z;
};

/// How a texture is sampled. `filter` applies within a mip level and between levels.
struct Sampler {
    Filter filter = Filter::nearest;
    AddressModes address{};

    bool operator==(const Sampler&) const = default;
};

} // namespace kernlet
