#include "runtime/texture/texture_layout.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace kernlet {

std::string_view name_of(TextureDimension dimension) {
    return std::array{"1d", "2d", "2d_array", "cube", "3d"}[static_cast<std::size_t>(dimension)];
}

namespace runtime {
namespace {

template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) {
    throw ArgumentError("texture: " + fmt::format(text, std::forward<Values>(values)...));
}

/// The length of the shape's channel axis, if it has one.
std::optional<std::size_t> channels_of(const TextureOptions& options, TextureDimension dimension) {
    const Shape& shape = options.shape;
    const std::size_t axes = axes_of(dimension);
    if (shape.rank() == axes) {
        return std::nullopt;
    }
    if (shape.rank() != axes + 1 || shape[axes] > 4) {
        constexpr std::array expected{"width", "height, width", "layers, height, width",
                                      "6, height, width", "depth, height, width"};
        refuse("the shape of a {} texture is ({}[, channels]), but it is {}.{}", name_of(dimension),
               expected[static_cast<std::size_t>(dimension)], shape.str(),
               options.dimension
                   ? ""
                   : "\nFor another kind, pass dimension=\"3d\", \"2d_array\" or \"cube\".");
    }
    if (shape[axes] == 3) {
        refuse("no format has three channels, as shape {} does.\nPad it to four: np.insert(image, "
               "3, alpha, axis=-1), where alpha is 255 for uint8 and 1 for floats.",
               shape.str());
    }
    return shape[axes];
}

const TextureFormat& format_of(const TextureOptions& options, std::optional<std::size_t> channels) {
    if (!options.format.empty()) {
        const TextureFormat& format = texture_format(options.format);
        if (options.dtype && *options.dtype != format.scalar) {
            refuse("{} stores {}, but the data is {}.", format.name, name_of(format.scalar),
                   options.dtype->str());
        }
        if ((channels || !options.data.empty()) && channels.value_or(1) != format.channels) {
            refuse("{} has {} channels, but shape {} has {}.", format.name, +format.channels,
                   options.shape.str(), channels.value_or(1));
        }
        return format;
    }
    if (!options.dtype) {
        refuse("a shape needs a format, such as format=\"rgba8unorm\".");
    }
    for (const TextureFormat& format : texture_formats()) {
        if (*options.dtype == format.scalar && format.channels == channels.value_or(1)) {
            return format;
        }
    }
    refuse("no format stores {} of shape {}.\nConvert it to float32, float16, or integers of up to "
           "32 bits.",
           options.dtype->str(), options.shape.str());
}

void check_size(const backend::TextureLayout& layout, const Shape& shape, const Limits& limits) {
    const auto [width, height, depth] = layout.size;
    if (shape.count() == 0) {
        refuse("a texture cannot be empty, but the shape is {}.", shape.str());
    }
    if (layout.dimension == TextureDimension::cube && (depth != 6 || width != height)) {
        refuse("a cube has 6 square faces, but the shape is {}.", shape.str());
    }
    const bool volume = layout.dimension == TextureDimension::d3;
    const std::uint64_t longest = std::max({width, height, volume ? depth : 1});
    const auto require = [&](std::uint64_t length, std::uint64_t limit, const char* name) {
        if (length > limit) {
            refuse("shape {} is past this device's {} of {}.", shape.str(), name, limit);
        }
    };
    if (volume) {
        require(longest, limits.max_texture_size_3d, "max_texture_size_3d");
    } else {
        require(longest, limits.max_texture_size, "max_texture_size");
        require(depth, limits.max_texture_layers, "max_texture_layers");
    }
    // Neither WGSL nor MSL has levels in 1D.
    const std::uint64_t most =
        layout.dimension == TextureDimension::d1 ? 1 : std::bit_width(longest);
    if (layout.levels < 1 || layout.levels > most) {
        refuse("mip_levels must be from 1 to {} for shape {}, but it is {}.", most, shape.str(),
               layout.levels);
    }
}

} // namespace

std::size_t axes_of(TextureDimension dimension) {
    return dimension == TextureDimension::d1 ? 1 : dimension == TextureDimension::d2 ? 2 : 3;
}

backend::TextureLayout texture_layout(const TextureOptions& options, const Limits& limits) {
    backend::TextureLayout layout{.size = {1, 1, 1}, .levels = options.mip_levels};
    layout.dimension = options.dimension.value_or(options.shape.rank() == 1 ? TextureDimension::d1
                                                                            : TextureDimension::d2);
    layout.format = &format_of(options, channels_of(options, layout.dimension));
    std::reverse_copy(options.shape.begin(), options.shape.begin() + axes_of(layout.dimension),
                      layout.size.begin());
    check_size(layout, options.shape, limits);
    return layout;
}

} // namespace runtime
} // namespace kernlet
