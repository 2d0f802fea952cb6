#include "runtime/device_state.hpp"
#include "runtime/texture_state.hpp"
#include "support/text.hpp"

namespace kernlet::runtime {

TextureState::TextureState(std::shared_ptr<DeviceState> owner, const backend::TextureLayout& layout)
    : Tracked(std::move(owner)), image(device->backend->create_texture(layout)) {}

TextureState::~TextureState() { device->queue.retire(last_use, std::move(image)); }

std::string TextureState::misfit(const shader::Binding& binding) const {
    return image->layout.dimension == binding.texture.dimension
               ? ""
               : "the texture has another dimension.";
}

std::string describe_texture(const shader::Binding&) { return "a texture"; }

} // namespace kernlet::runtime
