#include "runtime/texture/texture_state.hpp"

#include "runtime/device/device_state.hpp"

#include <kernlet/texture.hpp>

#include <fmt/format.h>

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

std::string TextureState::misfit(const compiler::Binding& binding) const {
    const compiler::TextureType& wanted = binding.texture;
    const TextureDimension dimension = image->layout.dimension;
    const TextureFormat& format = *image->layout.format;
    // WGSL can load and store a cube's faces only as layers.
    const bool faces =
        dimension == TextureDimension::cube && wanted.dimension == TextureDimension::d2_array;
    if (dimension != wanted.dimension && !faces) {
        return fmt::format("the texture is {}.\nCreate it with dimension=\"{}\".",
                           name_of(dimension), name_of(wanted.dimension));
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

void TextureState::add_copy(Work& work, std::uint32_t level, const backend::Range& bytes,
                            bool to_texture) {
    work.uses.push_back(this);
    work.steps.push_back({backend::TextureCopy{image.get(), level, bytes, to_texture},
                          to_texture ? "copy to texture" : "copy from texture"});
}

void TextureState::copy(std::uint32_t level, Storage& bytes, bool to_texture) {
    Work work;
    add_copy(work, level, work.use(bytes, 0, image->layout.level_bytes(level), !to_texture),
             to_texture);
    device->run_now(work);
}

std::string describe_texture(const compiler::Binding& binding) {
    const compiler::TextureType& type = binding.texture;
    return fmt::format("a {}{} texture of {}", name_of(type.dimension),
                       type.storage ? " storage" : "",
                       type.format ? type.format->name : words_for(type.sample));
}

} // namespace kernlet::runtime
