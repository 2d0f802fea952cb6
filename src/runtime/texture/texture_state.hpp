#pragma once

#include "core/reflection.hpp"
#include "runtime/queue/work.hpp"

#include <memory>
#include <string>

namespace kernlet::runtime {

/// A back end's image.
class TextureState : public Tracked {
  public:
    TextureState(std::shared_ptr<DeviceState> owner, const backend::TextureLayout& layout,
                 bool channel_axis);
    ~TextureState() override;

    /// Why it does not fit `binding`, and the fix; empty if it does.
    /// It follows "'t' is a 2d texture of floats, but ".
    std::string misfit(const compiler::Binding& binding) const;
    /// Adds a copy between a level and `bytes`, whose offset is a multiple of 256.
    void add_copy(Work& work, std::uint32_t level, const backend::Range& bytes, bool to_texture);
    /// Queues a copy between a level and the start of `bytes`, even while recording.
    void copy(std::uint32_t level, Storage& bytes, bool to_texture);

    std::unique_ptr<backend::Texture> image;
    /// Whether its shape ends in its channels.
    const bool channel_axis;
};

/// Such as "a 2d texture of floats", for errors.
std::string describe_texture(const compiler::Binding& binding);

} // namespace kernlet::runtime
