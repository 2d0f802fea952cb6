#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/texture_format.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kernlet::compiler {

struct Type;

struct Member {
    std::string name;
    std::uint64_t offset = 0;
    std::shared_ptr<const Type> type;
};

/// A type as it lies in a buffer. A vector is an array of scalars, a matrix an array of columns
/// and an atomic its scalar. A row-major matrix differs only in its two strides.
struct Type {
    enum class Kind : std::uint8_t { scalar, array, structure };

    Kind kind = Kind::scalar;
    /// As the user's language spells it, for errors: "vec3<f32>", "array<Particle>".
    std::string name;
    /// Bytes that the language gives it: 12 for WGSL's vec3f, 16 for MSL's float3. A runtime-sized
    /// array has 0, and a struct that ends in one has that array's offset.
    std::uint64_t size = 0;

    Scalar scalar = Scalar::float32;
    /// Set for a uint64 that is a pointer. If all that it points at is of one scalar, so is
    /// `target`.
    bool is_pointer = false;
    std::optional<Scalar> target;

    std::shared_ptr<const Type> element;
    /// 0 for a runtime-sized array, which is also what an MSL pointer is.
    std::uint64_t length = 0;
    std::uint64_t stride = 0;
    /// Set for a vector or a matrix, which is one element rather than an array of them.
    bool vector_or_matrix = false;

    /// Empty for a struct whose members cannot be named, such as a union: it takes only bytes.
    std::vector<Member> members;
};

enum class BindingKind : std::uint8_t {
    storage,       // also MSL's `device`
    uniform,       // also MSL's `constant`
    push_constant, // takes values only
    texture,
    sampler,
    threadgroup, // an MSL [[threadgroup(n)]] pointer
};

struct TextureType {
    enum class Sample : std::uint8_t { floating, uint, sint };

    TextureDimension dimension = TextureDimension::d2;
    Sample sample = Sample::floating;
    /// Loaded from or stored to as a storage image, rather than through the sampling path.
    bool storage = false;
    /// The format that the declaration fixes, if it does.
    const TextureFormat* format = nullptr;
    /// SPIR-V's combined image sampler: the next binding is its sampler, in the same slot.
    bool combined = false;
    /// A texel buffer: a 1D texture whose argument is a buffer.
    bool is_buffer = false;
};

/// One item of the list for an array of bindings.
struct Element {
    /// The array's position, and the item's in it.
    std::uint32_t array = 0, index = 0;
};

struct Binding {
    std::string name;
    BindingKind kind = BindingKind::storage;
    std::uint32_t group = 0;
    std::uint32_t index = 0;
    /// Whether the declaration allows writing.
    bool writable = false;
    /// Whether this entry point needs it.
    bool used = true;
    /// Whether the shader asks for the length of its array, which has 32 bits.
    bool measured = false;
    /// MSL's void*, char* and uchar*: a buffer of any dtype fits. `type` is an array of uint8.
    bool untyped = false;
    /// For MSL: the bytes in the widest access to a buffer, and whether the code depends on a
    /// texture's levels or channels.
    std::uint32_t widest_access = 0;
    bool is_examined = false;
    /// Whether another binding may reach the same bytes.
    bool overlaps = false;
    /// Whether the kernel needs its argument's Buffer::address.
    bool is_addressed = false;
    /// For an array of bindings, its length, or 0 where the shader leaves that open.
    std::optional<std::uint32_t> count;
    std::optional<Element> element;
    /// For one of Slang's loose uniforms, which is no binding to a back end: the position of the
    /// hidden block that holds it, and its offset there.
    struct Place {
        std::uint32_t block = 0, offset = 0;
    };
    std::optional<Place> within;
    /// The whole variable, for the three kinds of buffer.
    std::shared_ptr<const Type> type;
    TextureType texture;
};

} // namespace kernlet::compiler
