#include "core/extent.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/memory/transfer.hpp"
#include "runtime/texture/texture_layout.hpp"
#include "runtime/texture/texture_mips.hpp"
#include "runtime/texture/texture_state.hpp"

#include <kernlet/device.hpp>
#include <kernlet/texture.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernlet {
namespace {

/// Some texels of a view's first level, x first.
struct Box {
    Extent origin{}, size{};
};

backend::TextureLayout layout_of(const Texture& texture) {
    return texture.state()->image->layout.of(texture.view());
}

Box all_of(const Texture& texture) { return {.size = layout_of(texture).size}; }

void require_size(const Texture& texture, std::uint32_t level, std::size_t size) {
    if (size != texture.nbytes(level)) {
        throw ArgumentError(fmt::format(
            "Level {} of the texture is {} of shape {}, which is {} bytes, but the data has {}.",
            level, texture.format().name, texture.shape(level).str(), texture.nbytes(level), size));
    }
}

void require_device(const Texture& texture, const Device& other, std::string_view what) {
    if (other != texture.device()) {
        throw ArgumentError(
            fmt::format("The {} is on {} and the texture on {}.\nCreate both on one device.", what,
                        other.id(), texture.device().id()));
    }
}

/// Where data goes whose lengths before its channels are `lengths`. It may lack the first axes.
Box box_at(const Texture& texture, std::uint32_t level, const Shape& origin,
           std::span<const std::size_t> lengths, const Shape& shape) {
    const std::size_t axes = runtime::axes_of(texture.dimension());
    if (origin.rank() != axes) {
        throw ArgumentError(fmt::format("origin must have {} numbers for a {} texture, in the "
                                        "order of its shape, but it is {}.",
                                        axes, name_of(texture.dimension()), origin.str()));
    }
    const Extent whole = layout_of(texture).level_size(level);
    Box box{.size = {1, 1, 1}};
    std::ranges::reverse_copy(origin, box.origin.begin());
    bool fits = lengths.size() <= axes;
    for (std::size_t axis = 0; fits && axis < axes; ++axis) {
        box.size[axis] = axis < lengths.size() ? lengths.rbegin()[axis] : 1;
        fits = box.origin[axis] <= whole[axis] && box.size[axis] <= whole[axis] - box.origin[axis];
    }
    if (!fits) {
        throw ArgumentError(fmt::format(
            "Level {} of the texture has shape {}, so data of shape {} does not fit at {}.", level,
            texture.shape(level).str(), shape.str(), origin.str()));
    }
    return box;
}

Box box_for(const Texture& texture, std::uint32_t level, const Buffer& buffer,
            const std::optional<Shape>& origin) {
    require_device(texture, buffer.device(), "buffer");
    const Shape whole = texture.shape(level), &given = buffer.shape();
    const bool has_channels = texture.state()->channel_axis;
    // The right number of texels in another shape would come out scrambled.
    const bool fits = origin ? !has_channels || (given.rank() > 0 && given[given.rank() - 1] ==
                                                                         texture.format().channels)
                      : given.rank() > 1 ? given == whole
                                         : given.count() == whole.count();
    if (buffer.dtype() != texture.format().scalar || !fits) {
        throw ArgumentError(
            fmt::format("Level {} of the texture is {} of shape {}, but the {} is {} of shape "
                        "{}.\nMake it fit with reshape(), view() or astype().",
                        level, name_of(texture.format().scalar), whole.str(),
                        origin ? "data" : "buffer", buffer.dtype().str(), given.str()));
    }
    return origin ? box_at(texture, level, *origin,
                           std::span(given).first(given.rank() - (has_channels ? 1 : 0)), given)
                  : all_of(texture.level(level));
}

/// The offset of `bytes` is a multiple of 256.
void add_copy(runtime::Work& work, const Texture& texture, Box box, backend::Range bytes,
              bool to_texture) {
    const TextureView& view = texture.view();
    box.origin[2] += view.has_one_layer() ? view.layer : 0;
    bytes.size = volume(box.size) * texture.format().texel_size();
    work.uses.push_back(texture.state().get());
    work.steps.push_back({backend::TextureCopy{texture.state()->image.get(), view.level, box.origin,
                                               box.size, bytes, to_texture},
                          to_texture ? "copy to texture" : "copy from texture"});
}

/// Copies between a level and the start of `bytes`, even while recording.
void copy_now(const Texture& level, runtime::Storage& bytes, bool to_texture) {
    runtime::Work work;
    add_copy(work, level, all_of(level), work.use(bytes, 0, level.nbytes(), !to_texture),
             to_texture);
    bytes.device->run_now(work);
}

void copy_box(const Texture& level, const Box& box, const Buffer& buffer, bool to_texture) {
    if (buffer.nbytes() == 0) {
        return;
    }
    const auto& device = level.state()->device;
    runtime::Work work;
    const backend::Range bytes =
        work.use(*buffer.storage(), buffer.offset(), buffer.nbytes(), !to_texture);
    if ((bytes.offset | bytes.memory->skew) % 256 == 0) {
        add_copy(work, level, box, bytes, to_texture);
    } else {
        const backend::Range aligned = work.hold(runtime::Storage::scratch(device, bytes.size));
        if (to_texture) {
            work.steps.push_back({backend::Copy{aligned, bytes}, "copy"});
        }
        add_copy(work, level, box, aligned, to_texture);
        if (!to_texture) {
            work.steps.push_back({backend::Copy{bytes, aligned}, "copy"});
        }
    }
    device->run(work);
}

} // namespace

Texture Device::texture(const TextureOptions& options) const {
    const backend::TextureLayout layout = runtime::texture_layout(options, limits());
    const bool channel_axis =
        layout.format->channels > 1 || options.shape.rank() > runtime::axes_of(layout.dimension);
    Texture texture(std::make_shared<runtime::TextureState>(state_, layout, channel_axis),
                    {.levels = std::uint8_t(layout.levels)});
    if (options.data.empty()) {
        const auto zeros = runtime::zeroed(state_, texture.nbytes());
        for (std::uint32_t level = 0; level < layout.levels; ++level) {
            copy_now(texture.level(level), *zeros, true);
        }
        return texture;
    }
    require_size(texture, 0, options.data.size());
    copy_now(texture.level(0), *runtime::uploaded(state_, options.data), true);
    std::vector<std::byte> smaller;
    for (std::uint32_t level = 1; level < layout.levels; ++level) {
        smaller = runtime::average_level(layout, level, level == 1 ? options.data : smaller);
        copy_now(texture.level(level), *runtime::uploaded(state_, smaller), true);
    }
    return texture;
}

TextureDimension Texture::dimension() const { return layout_of(*this).dimension; }
const TextureFormat& Texture::format() const { return *state_->image->layout.format; }
Device Texture::device() const { return Device(state_->device); }

Texture Texture::level(std::uint32_t level) const {
    if (level >= mip_levels()) {
        throw ArgumentError(fmt::format(
            "level must be from 0 to {} for this texture, but it is {}.", mip_levels() - 1, level));
    }
    return {state_, {std::uint8_t(view_.level + level), 1, view_.layer}};
}

Texture Texture::layer(std::uint32_t layer) const {
    const backend::TextureLayout layout = layout_of(*this);
    if (layout.dimension != TextureDimension::d2_array &&
        layout.dimension != TextureDimension::cube) {
        throw ArgumentError(fmt::format(
            "Only a 2d_array or a cube has layers, and this texture is {}.", name_of(dimension())));
    }
    if (layer >= layout.size[2]) {
        throw ArgumentError(
            fmt::format("layer must be from 0 to {} for this texture, but it is {}.",
                        layout.size[2] - 1, layer));
    }
    return {state_, {view_.level, view_.levels, std::uint16_t(layer)}};
}

Shape Texture::shape(std::uint32_t level) const {
    const Extent size = layout_of(this->level(level)).size;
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
    require_size(*this, level, bytes.size());
    write(device().array(bytes, shape(level), format().scalar), level);
}

void Texture::write(const Buffer& source, std::uint32_t level,
                    const std::optional<Shape>& origin) const {
    copy_box(this->level(level), box_for(*this, level, source, origin), source, true);
}

void Texture::write(const Texture& source, std::uint32_t level,
                    const std::optional<Shape>& origin) const {
    require_device(*this, source.device(), "source");
    const Texture target = this->level(level);
    const Shape shape = source.shape();
    if (&source.format() != &format() || (!origin && all_of(source).size != all_of(target).size)) {
        throw ArgumentError(fmt::format(
            "Level {} of the texture is {} of shape {}, but the source is {} of shape {}.\nThe "
            "formats must match, and without an origin the shapes too.",
            level, format().name, target.shape().str(), source.format().name, shape.str()));
    }
    const auto lengths = std::span(shape).first(runtime::axes_of(source.dimension()));
    const Box box = origin ? box_at(*this, level, *origin, lengths, shape) : all_of(target);
    runtime::Work work;
    const backend::Range between =
        work.hold(runtime::Storage::scratch(state_->device, source.nbytes()));
    add_copy(work, source, all_of(source), between, false);
    add_copy(work, target, box, between, true);
    state_->device->run(work);
}

void Buffer::write(const Texture& source, std::uint32_t level) const {
    copy_box(source.level(level), box_for(source, level, *this, {}), *this, false);
}

void Texture::read_bytes(std::span<std::byte> bytes, std::uint32_t level) const {
    state_->device->refuse_while_recording("read a texture");
    require_size(*this, level, bytes.size());
    const auto packed = runtime::Storage::scratch(state_->device, bytes.size());
    copy_now(this->level(level), *packed, false);
    runtime::download(*packed, 0, bytes);
}

} // namespace kernlet
