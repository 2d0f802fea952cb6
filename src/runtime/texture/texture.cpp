#include "runtime/device/device_state.hpp"
#include "runtime/memory/transfer.hpp"
#include "runtime/texture/texture_layout.hpp"
#include "runtime/texture/texture_mips.hpp"
#include "runtime/texture/texture_state.hpp"

#include <kernlet/device.hpp>
#include <kernlet/texture.hpp>

#include <fmt/format.h>

namespace kernlet {
namespace {

void require_size(const Texture& texture, std::uint32_t level, std::size_t size) {
    if (size != texture.nbytes(level)) {
        throw ArgumentError(fmt::format(
            "Level {} of the texture is {} of shape {}, which is {} bytes, but the data has {}.",
            level, texture.format().name, texture.shape(level).str(), texture.nbytes(level), size));
    }
}

void upload(runtime::TextureState& texture, std::uint32_t level, std::span<const std::byte> bytes) {
    texture.copy(level, *runtime::uploaded(texture.device, bytes), true);
}

void require_fit(const Texture& texture, std::uint32_t level, const Buffer& buffer) {
    if (buffer.device() != texture.device()) {
        throw ArgumentError(
            fmt::format("The buffer is on {} and the texture on {}.\nCreate both on one device.",
                        buffer.device().id(), texture.device().id()));
    }
    const Shape shape = texture.shape(level);
    // The right number of texels in another shape would come out scrambled.
    if (buffer.dtype() != texture.format().scalar ||
        (buffer.ndim() > 1 ? buffer.shape() != shape : buffer.count() != shape.count())) {
        throw ArgumentError(
            fmt::format("Level {} of the texture is {} of shape {}, but the buffer is {} of shape "
                        "{}.\nMake it fit with reshape(), view() or astype().",
                        level, name_of(texture.format().scalar), shape.str(), buffer.dtype().str(),
                        buffer.shape().str()));
    }
}

void copy_level(const Texture& texture, std::uint32_t level, const Buffer& buffer,
                bool to_texture) {
    require_fit(texture, level, buffer);
    runtime::TextureState& state = *texture.state();
    runtime::Work work;
    const backend::Range bytes =
        work.use(*buffer.storage(), buffer.offset(), buffer.nbytes(), !to_texture);
    if ((bytes.offset | bytes.memory->skew) % 256 == 0) {
        state.add_copy(work, level, bytes, to_texture);
    } else {
        const backend::Range aligned =
            work.hold(runtime::Storage::scratch(state.device, bytes.size));
        if (to_texture) {
            work.steps.push_back({backend::Copy{aligned, bytes}, "copy"});
        }
        state.add_copy(work, level, aligned, to_texture);
        if (!to_texture) {
            work.steps.push_back({backend::Copy{bytes, aligned}, "copy"});
        }
    }
    state.device->run(work);
}

} // namespace

Texture Device::texture(const TextureOptions& options) const {
    const backend::TextureLayout layout = runtime::texture_layout(options, limits());
    const bool channel_axis =
        layout.format->channels > 1 || options.shape.rank() > runtime::axes_of(layout.dimension);
    Texture texture(std::make_shared<runtime::TextureState>(state_, layout, channel_axis));

    if (options.data.empty()) {
        const auto zeros = runtime::zeroed(state_, texture.nbytes());
        for (std::uint32_t level = 0; level < layout.levels; ++level) {
            texture.state()->copy(level, *zeros, true);
        }
        return texture;
    }
    require_size(texture, 0, options.data.size());
    upload(*texture.state(), 0, options.data);
    std::vector<std::byte> smaller;
    for (std::uint32_t level = 1; level < layout.levels; ++level) {
        smaller = runtime::average_level(layout, level, level == 1 ? options.data : smaller);
        upload(*texture.state(), level, smaller);
    }
    return texture;
}

TextureDimension Texture::dimension() const { return state_->image->layout.dimension; }
const TextureFormat& Texture::format() const { return *state_->image->layout.format; }
std::uint32_t Texture::mip_levels() const { return state_->image->layout.levels; }
Device Texture::device() const { return Device(state_->device); }

Shape Texture::shape(std::uint32_t level) const {
    if (level >= mip_levels()) {
        throw ArgumentError(fmt::format(
            "level must be from 0 to {} for this texture, but it is {}.", mip_levels() - 1, level));
    }
    const Extent size = state_->image->layout.level_size(level);
    Shape shape;
    for (std::size_t axis = runtime::axes_of(dimension()); axis-- > 0;) {
        shape.append(size[axis]);
    }
    if (state_->channel_axis) {
        shape.append(format().channels);
    }
    return shape;
}

std::size_t Texture::nbytes(std::uint32_t level) const {
    return shape(level).count() * size_of(format().scalar);
}

void Texture::write_bytes(std::span<const std::byte> bytes, std::uint32_t level) const {
    state_->device->refuse_while_recording("write a texture from the host");
    require_size(*this, level, bytes.size());
    upload(*state_, level, bytes);
}

void Texture::write(const Buffer& source, std::uint32_t level) const {
    copy_level(*this, level, source, true);
}

void Buffer::write(const Texture& source, std::uint32_t level) const {
    copy_level(source, level, *this, false);
}

void Texture::read_bytes(std::span<std::byte> bytes, std::uint32_t level) const {
    state_->device->refuse_while_recording("read a texture");
    require_size(*this, level, bytes.size());
    const auto packed = runtime::Storage::scratch(state_->device, bytes.size());
    state_->copy(level, *packed, false);
    runtime::download(*packed, 0, bytes);
}

} // namespace kernlet
