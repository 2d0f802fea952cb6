#include "backends/common/linear_texture.hpp"

namespace kernlet::backend {

LinearTexture::LinearTexture(Backend& backend, const TextureLayout& layout) {
    this->layout = layout;
    memory_ = backend.allocate((level_offset(layout.levels) + 255) / 256 * 256, MemoryKind::device);
}

std::uint64_t LinearTexture::level_offset(std::uint32_t level) const {
    std::uint64_t offset = 0;
    for (std::uint32_t earlier = 0; earlier < level; ++earlier) {
        offset += layout.level_bytes(earlier);
    }
    return offset;
}

execution::Texture LinearTexture::descriptor() const {
    const TextureFormat& format = *layout.format;
    return {.data = reinterpret_cast<void*>(memory_->address),
            .width = std::uint32_t(layout.size[0]),
            .height = std::uint32_t(layout.size[1]),
            .depth = std::uint32_t(layout.size[2]),
            .levels = layout.levels,
            .dimension = std::uint8_t(layout.dimension),
            .encoding = std::uint8_t(format.encoding),
            .channels = format.channels,
            .channel_bytes = std::uint8_t(size_of(format.scalar)),
            .bgra = format.bgra};
}

Copy LinearTexture::as_copy(const TextureCopy& copy) {
    const auto& texture = static_cast<const LinearTexture&>(*copy.texture);
    const Range level{texture.memory_.get(), texture.level_offset(copy.level),
                      texture.layout.level_bytes(copy.level)};
    const Range bytes{copy.bytes.memory, copy.bytes.offset, level.size};
    return copy.to_texture ? Copy{level, bytes} : Copy{bytes, level};
}

} // namespace kernlet::backend
