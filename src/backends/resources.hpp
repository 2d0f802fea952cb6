#pragma once

#include <kernlet/shape.hpp>
#include <kernlet/texture_format.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::backend {

/// Something that a back end made. The runtime destroys it on any thread, without the queue's
/// lock, before the back end itself, and only when no unfinished work uses it.
class Resource {
  public:
    Resource() = default;
    Resource(const Resource&) = delete;
    Resource& operator=(const Resource&) = delete;
    virtual ~Resource() = default;
};

enum class MemoryKind : std::uint8_t {
    /// Fastest for kernels. It has a host address only where memory is unified.
    device,
    /// Cached and coherent host memory that kernels and copies can address too.
    shared,
};

/// One allocation of the driver. The runtime cuts it into buffers.
class Memory : public Resource {
  public:
    /// Where the host sees offset 0, or null. The device sees what the host wrote before a command
    /// was queued, and the host sees what the device wrote once that batch is complete.
    std::byte* host = nullptr;
    /// Where kernels see offset 0, or 0. So do other libraries, unless Info::addresses is none.
    std::uint64_t address = 0;
    /// Add this to an offset before testing its alignment: imported memory may start anywhere.
    std::uint64_t skew = 0;
};

struct TextureLayout {
    TextureDimension dimension = TextureDimension::d2;
    const TextureFormat* format = nullptr;
    /// Width, height, and depth or layers (6 for a cube).
    Extent size{};
    std::uint32_t levels = 1;

    /// The size of one mip level. Layers do not shrink.
    Extent level_size(std::uint32_t level) const {
        const auto shrink = [&](std::uint64_t length) {
            return length >> level ? length >> level : 1;
        };
        return {shrink(size[0]), shrink(size[1]),
                dimension == TextureDimension::d3 ? shrink(size[2]) : size[2]};
    }
    std::uint64_t level_bytes(std::uint32_t level) const {
        const Extent extent = level_size(level);
        return extent[0] * extent[1] * extent[2] * format->texel_size();
    }
    /// That of a texture which holds only the view.
    TextureLayout of(const TextureView& view) const {
        TextureLayout part{dimension, format, level_size(view.level), view.levels};
        if (view.has_one_layer()) {
            part.dimension = TextureDimension::d2;
            part.size[2] = 1;
        }
        return part;
    }
};

/// An image. Its contents are undefined until a TextureCopy has filled each level.
class Texture : public Resource {
  public:
    TextureLayout layout;
    /// What this device can do with its format.
    bool storable = true;
    bool filterable = true;
};

/// A compiled entry point.
class Pipeline : public Resource {
  public:
    /// What a binding asks of its argument. The runtime stages whatever does not fit.
    struct Slot {
        /// Of a range's offset, a power of two up to 256.
        std::uint32_t alignment = 1;
        /// Of a range's size, a power of two. A staged range keeps its size, and zeros follow it.
        std::uint32_t granularity = 1;
        /// The longest value that can go as Bound::value. All of it, for push constants.
        std::uint32_t max_value_size = 0;
    };

    /// One for each of Program::bindings.
    std::vector<Slot> slots;

    /// The most groups in one launch, on each axis.
    Extent max_groups{};

    /// Loads `binary`, or fills it if it is empty, as Backend::build does.
    using Load = std::function<void(std::string& binary)>;
    /// Takes another form of this kernel through the kernel cache. The name must tell it from the
    /// other forms. The runtime sets this once Backend::build has returned.
    std::function<void(std::string_view name, const Load& load)> load_form;
};

/// Commands prepared for replay.
class Graph : public Resource {};

/// A reading of the device's clock.
class Timestamp : public Resource {};

} // namespace kernlet::backend
