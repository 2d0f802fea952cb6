#include <kernlet/error.hpp>
#include <kernlet/texture_format.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

namespace kernlet {

std::span<const TextureFormat> texture_formats() {
    using Encoding = TexelEncoding;
    // The first for a scalar and a count of channels is the one that an array of them means.
    static constexpr TextureFormat formats[] = {
        {"r8unorm", Scalar::uint8, 1, Encoding::unorm},
        {"rg8unorm", Scalar::uint8, 2, Encoding::unorm},
        {"rgba8unorm", Scalar::uint8, 4, Encoding::unorm},
        {"r8uint", Scalar::uint8, 1, Encoding::uint},
        {"rg8uint", Scalar::uint8, 2, Encoding::uint},
        {"rgba8uint", Scalar::uint8, 4, Encoding::uint},
        {"r8sint", Scalar::int8, 1, Encoding::sint},
        {"rg8sint", Scalar::int8, 2, Encoding::sint},
        {"rgba8sint", Scalar::int8, 4, Encoding::sint},
        {"r8snorm", Scalar::int8, 1, Encoding::snorm},
        {"rg8snorm", Scalar::int8, 2, Encoding::snorm},
        {"rgba8snorm", Scalar::int8, 4, Encoding::snorm},
        {"r16uint", Scalar::uint16, 1, Encoding::uint},
        {"rg16uint", Scalar::uint16, 2, Encoding::uint},
        {"rgba16uint", Scalar::uint16, 4, Encoding::uint},
        {"r16sint", Scalar::int16, 1, Encoding::sint},
        {"rg16sint", Scalar::int16, 2, Encoding::sint},
        {"rgba16sint", Scalar::int16, 4, Encoding::sint},
        {"r16float", Scalar::float16, 1, Encoding::floating},
        {"rg16float", Scalar::float16, 2, Encoding::floating},
        {"rgba16float", Scalar::float16, 4, Encoding::floating},
        {"r16unorm", Scalar::uint16, 1, Encoding::unorm},
        {"rg16unorm", Scalar::uint16, 2, Encoding::unorm},
        {"rgba16unorm", Scalar::uint16, 4, Encoding::unorm},
        {"r16snorm", Scalar::int16, 1, Encoding::snorm},
        {"rg16snorm", Scalar::int16, 2, Encoding::snorm},
        {"rgba16snorm", Scalar::int16, 4, Encoding::snorm},
        {"r32uint", Scalar::uint32, 1, Encoding::uint},
        {"rg32uint", Scalar::uint32, 2, Encoding::uint},
        {"rgba32uint", Scalar::uint32, 4, Encoding::uint},
        {"r32sint", Scalar::int32, 1, Encoding::sint},
        {"rg32sint", Scalar::int32, 2, Encoding::sint},
        {"rgba32sint", Scalar::int32, 4, Encoding::sint},
        {"r32float", Scalar::float32, 1, Encoding::floating},
        {"rg32float", Scalar::float32, 2, Encoding::floating},
        {"rgba32float", Scalar::float32, 4, Encoding::floating},
        {"rgba8unorm-srgb", Scalar::uint8, 4, Encoding::srgb},
        {"bgra8unorm", Scalar::uint8, 4, Encoding::unorm, true},
        {"bgra8unorm-srgb", Scalar::uint8, 4, Encoding::srgb, true},
        {"rgb10a2unorm", Scalar::uint32, 1, Encoding::rgb10a2},
        {"rg11b10ufloat", Scalar::uint32, 1, Encoding::rg11b10},
    };
    return formats;
}

const TextureFormat& texture_format(std::string_view name) {
    std::vector<std::string_view> names;
    for (const TextureFormat& format : texture_formats()) {
        if (format.name == name) {
            return format;
        }
        names.push_back(format.name);
    }
    throw ArgumentError(fmt::format("There is no texture format '{}'. The formats are {}.", name,
                                    fmt::join(names, ", ")));
}

} // namespace kernlet
