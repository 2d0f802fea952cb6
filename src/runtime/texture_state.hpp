#pragma once

#include "runtime/work.hpp"
#include "shader/reflection.hpp"

#include <memory>
#include <string>

namespace kernlet::runtime {

/// A back end's image.
class TextureState : public Tracked {
  public:
    TextureState(std::shared_ptr<DeviceState> owner, const backend::TextureLayout& layout);
    ~TextureState() override;

    /// Why it does not fit `binding`, and the fix; empty if it does.
    /// It follows "'t' is a 2D texture of floats, but ".
    std::string misfit(const shader::Binding& binding) const;

    std::unique_ptr<backend::Texture> image;
};

/// Such as "a 2D texture of floats", for errors.
std::string describe_texture(const shader::Binding& binding);

} // namespace kernlet::runtime
