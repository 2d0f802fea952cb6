#include "backends/common/linear_texture.hpp"

#include "backends/common/native.hpp"

namespace kernlet::backend {
namespace {

execution::Texture describe(std::uint64_t address, const TextureLayout& layout) {
    const TextureFormat& format = *layout.format;
    return {.data = reinterpret_cast<void*>(address),
            .width = std::uint32_t(layout.size[0]),
            .height = std::uint32_t(layout.size[1]),
            .depth = std::uint32_t(layout.size[2]),
            .layers = 1,
            .dimension = std::uint8_t(layout.dimension),
            .encoding = std::uint8_t(format.encoding),
            .channels = format.channels,
            .channel_bytes = std::uint8_t(size_of(format.scalar)),
            .bgra = format.bgra,
            .levels = std::uint8_t(layout.levels)};
}

} // namespace

Copy BoxCopy::row(std::uint64_t y, std::uint64_t z) const {
    const auto row_of = [&](const Side& side) {
        return Range{side.start.memory, side.start.offset + (z * side.height + y) * side.pitch,
                     size[0]};
    };
    return {row_of(to), row_of(from)};
}

LinearTexture::LinearTexture(Backend& backend, const TextureLayout& layout) {
    this->layout = layout;
    memory_ = backend.allocate((offset_of(layout.levels) + 255) / 256 * 256, MemoryKind::device);
}

std::uint64_t LinearTexture::offset_of(std::uint32_t level, const Extent& texel) const {
    const Extent size = layout.level_size(level);
    std::uint64_t offset =
        ((texel[2] * size[1] + texel[1]) * size[0] + texel[0]) * layout.format->texel_size();
    for (std::uint32_t earlier = 0; earlier < level; ++earlier) {
        offset += layout.level_bytes(earlier);
    }
    return offset;
}

execution::Texture LinearTexture::descriptor(const Bound& argument) {
    if (const TextureFormat* format = argument.format) {
        return describe(
            address_of(argument.range),
            {TextureDimension::d1, format, {argument.range.size / format->texel_size(), 1, 1}});
    }
    if (!argument.texture) {
        return {};
    }
    const auto& texture = static_cast<const LinearTexture&>(*argument.texture);
    const TextureView& view = argument.view;
    const std::uint16_t layer = view.has_one_layer() ? view.layer : 0;
    execution::Texture described =
        describe(texture.memory_->address + texture.offset_of(view.level, {0, 0, layer}),
                 texture.layout.of(view));
    described.layer = layer;
    described.layers = texture.layout.size[2];
    return described;
}

BoxCopy LinearTexture::as_copy(const TextureCopy& copy) {
    const auto& texture = static_cast<const LinearTexture&>(*copy.texture);
    const Extent level = texture.layout.level_size(copy.level);
    const std::uint64_t texel = texture.layout.format->texel_size();
    const auto [width, height, depth] = copy.size;
    const BoxCopy::Side image{{texture.memory_.get(), texture.offset_of(copy.level, copy.origin)},
                              level[0] * texel,
                              level[1]};
    const BoxCopy::Side packed{copy.bytes, width * texel, height};
    const bool is_solid = width == level[0] && (height == level[1] || depth == 1);
    const Extent size = is_solid ? Extent{width * texel * height * depth, 1, 1}
                                 : Extent{width * texel, height, depth};
    return copy.to_texture ? BoxCopy{image, packed, size} : BoxCopy{packed, image, size};
}

} // namespace kernlet::backend
