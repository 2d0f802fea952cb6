#pragma once

#include "backends/resources.hpp"

#include <kernlet/shape.hpp>
#include <kernlet/texture_format.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>

namespace kernlet::backend {

/// Bytes of one allocation.
struct Range {
    Memory* memory = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

/// What one binding gets in a launch.
struct Bound {
    /// A buffer. It is null for an unused binding and for MSL's null pointer, and may have size 0
    /// for a runtime-sized array.
    Range range;
    /// Or a value of `range.size` bytes, from 1 to Pipeline::Slot::max_value_size. The back end
    /// copies it before the call returns.
    const std::byte* value = nullptr;
    Texture* texture = nullptr;
    /// For a texel buffer, what `range` holds.
    const TextureFormat* format = nullptr;
    TextureView view;
    Sampler sampler;
};

struct Launch {
    Pipeline* pipeline = nullptr;
    /// One for each of Program::bindings.
    std::span<const Bound> arguments;
    /// Each from 1 to Pipeline::max_groups.
    Extent groups{};
    Extent group_size{};
    /// groups * group_size.
    Extent threads{};
    /// The threads that the caller asked for; groups * group_size where it gave groups.
    Extent wanted{};
    /// If set, three uint32 that stand for `groups` and are read when the launch runs. Any may be
    /// 0.
    Range indirect;
    /// For a program with sites, its execution::Fault in shared memory.
    Range fault;
    /// Whether it may touch any buffer that has an address.
    bool follows_addresses = false;
};

/// Equal sizes above 0, at any offsets, not overlapping.
struct Copy {
    Range to;
    Range from;
};

/// Zeroes a range whose offset and size are multiples of 4.
struct Clear {
    Range range;
};

/// Copies a box of texels in one mip level, tightly packed, in either direction.
struct TextureCopy {
    Texture* texture = nullptr;
    std::uint32_t level = 0;
    /// x first. The box is not empty.
    Extent origin{}, size{};
    /// Its offset is a multiple of 256.
    Range bytes;
    bool to_texture = true;
};

using Command = std::variant<Launch, Copy, Clear, TextureCopy>;

} // namespace kernlet::backend
