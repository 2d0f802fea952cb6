#pragma once

#include "core/reflection.hpp"
#include "runtime/queue/work.hpp"

#include <kernlet/buffer.hpp>

#include <memory>
#include <string>

namespace kernlet::runtime {

/// A back end's image.
class TextureState : public Tracked {
  public:
    TextureState(std::shared_ptr<DeviceState> owner, const backend::TextureLayout& layout,
                 bool channel_axis);
    ~TextureState() override;

    /// Why a view of it does not fit `binding`, and the fix; empty if it does.
    /// It follows "'t' is a 2d texture of floats, but ".
    std::string misfit(const compiler::Binding& binding, const TextureView& view) const;

    std::unique_ptr<backend::Texture> image;
    /// Whether its shape ends in its channels.
    const bool channel_axis;
};

/// The format as which a texel buffer reads a buffer. Null if it cannot, and `problem` then says
/// why.
const TextureFormat* texel_format(const compiler::Binding& binding, const Buffer& buffer,
                                  std::string& problem);

/// Such as "a 2d texture of floats", for errors.
std::string describe_texture(const compiler::Binding& binding);

} // namespace kernlet::runtime
