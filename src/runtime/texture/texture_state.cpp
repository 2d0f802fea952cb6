#include "runtime/texture/texture_state.hpp"

#include "runtime/device/device_state.hpp"

#include <kernlet/texture.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace kernlet::runtime {
namespace {

using Sample = compiler::TextureType::Sample;

Sample sample_of(const TextureFormat& format) {
    switch (format.encoding) {
    case TexelEncoding::uint: return Sample::uint;
    case TexelEncoding::sint: return Sample::sint;
    default: return Sample::floating;
    }
}

const char* words_for(Sample sample) {
    return std::array{"floats", "unsigned integers",
                      "signed integers"}[static_cast<std::size_t>(sample)];
}

std::uint64_t total_bytes(const backend::TextureLayout& layout) {
    std::uint64_t total = 0;
    for (std::uint32_t level = 0; level < layout.levels; ++level) {
        total += layout.level_bytes(level);
    }
    return total;
}

std::unique_ptr<backend::Texture> create(DeviceState& device,
                                         const backend::TextureLayout& layout) {
    device.queue.check();
    device.queue.collect();
    try {
        return device.backend->create_texture(layout);
    } catch (const OutOfMemoryError&) {
        device.trim();
    }
    try {
        return device.backend->create_texture(layout);
    } catch (const OutOfMemoryError& error) {
        throw OutOfMemoryError(
            fmt::format("A texture of {} bytes does not fit on {}, where {} are in use. {}",
                        total_bytes(layout), device.id, device.memory().in_use, error.what()));
    }
}

} // namespace

TextureState::TextureState(std::shared_ptr<DeviceState> owner, const backend::TextureLayout& layout,
                           bool channel_axis)
    : Tracked(std::move(owner)), image(create(*device, layout)), channel_axis(channel_axis) {
    device->texture_bytes += total_bytes(layout);
}

TextureState::~TextureState() {
    device->texture_bytes -= total_bytes(image->layout);
    device->queue.retire(last_use, std::move(image));
}

std::string TextureState::misfit(const compiler::Binding& binding, const TextureView& view) const {
    const compiler::TextureType& wanted = binding.texture;
    const TextureDimension dimension = image->layout.of(view).dimension;
    const TextureFormat& format = *image->layout.format;
    // WGSL can load and store a cube's faces only as layers.
    const bool faces =
        dimension == TextureDimension::cube && wanted.dimension == TextureDimension::d2_array;
    if (dimension != wanted.dimension && !faces) {
        const bool has_layers =
            dimension == TextureDimension::d2_array || dimension == TextureDimension::cube;
        return fmt::format(
            "the texture is {}.\nCreate it with dimension=\"{}\"{}.", name_of(dimension),
            name_of(wanted.dimension),
            has_layers && wanted.dimension == TextureDimension::d2 ? ", or pass one layer()" : "");
    }
    if (wanted.format && wanted.format != &format) {
        return fmt::format("the texture is {}.\nCreate it with format=\"{}\".", format.name,
                           wanted.format->name);
    }
    if (wanted.sample != sample_of(format)) {
        constexpr std::array endings{"float or unorm", "uint", "sint"};
        return fmt::format(
            "the texture is {}, which a shader sees as {}.\nUse a format that ends in {}.",
            format.name, words_for(sample_of(format)),
            endings[static_cast<std::size_t>(wanted.sample)]);
    }
    if (wanted.storage && !image->storable) {
        return fmt::format(
            "{} cannot use {} as a storage texture.\nUse another format, such as rgba8unorm.",
            device->id, format.name);
    }
    return {};
}

const TextureFormat* texel_format(const compiler::Binding& binding, const Buffer& buffer,
                                  std::string& problem) {
    const compiler::TextureType& wanted = binding.texture;
    const Shape& shape = buffer.shape();
    const std::size_t channels = shape.rank() > 1 ? shape[shape.rank() - 1] : 1;
    const auto formats = wanted.format ? std::span(wanted.format, 1) : texture_formats();
    const auto found = std::ranges::find_if(formats, [&](const TextureFormat& each) {
        // A format that the shader declares also tells where the texels of a flat buffer end.
        const bool is_flat = wanted.format && (shape.rank() == 1 || each.channels == 1);
        return buffer.dtype() == each.scalar && sample_of(each) == wanted.sample &&
               (wanted.format || !each.is_packed()) &&
               (is_flat ? shape.count() % each.channels == 0 : channels == each.channels);
    });
    if (found == formats.end()) {
        problem = fmt::format(
            "the buffer is {} of shape {}.\n{}", buffer.dtype().str(), shape.str(),
            wanted.format ? fmt::format("Pass {} of shape (texels, {}).",
                                        name_of(wanted.format->scalar), +wanted.format->channels)
                          : "Pass the stored dtype of a format that a shader sees as that, with "
                            "the shape (texels,), (texels, 2) or (texels, 4).");
    } else if (shape.count() == 0 || shape.count() / found->channels > INT32_MAX) {
        problem = fmt::format("the buffer has the shape {}.\nPass from 1 to 2^31 - 1 texels.",
                              shape.str());
    }
    return problem.empty() ? &*found : nullptr;
}

std::string describe_texture(const compiler::Binding& binding) {
    const compiler::TextureType& type = binding.texture;
    return fmt::format("a {}{}{} of {}",
                       type.is_buffer ? "" : fmt::format("{} ", name_of(type.dimension)),
                       type.storage ? "storage " : "", type.is_buffer ? "texel buffer" : "texture",
                       type.format ? type.format->name : words_for(type.sample));
}

} // namespace kernlet::runtime
