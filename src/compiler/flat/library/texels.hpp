#pragma once

#include "compiler/flat/library/library.hpp"

namespace kernlet::compiler::flat {

inline Term limited_signed(Term x, Term low, Term high) {
    return apply(Op::minimum_signed, apply(Op::maximum_signed, x, low), high);
}

/// One mip level of an execution::Texture.
struct Level {
    Term width, height, depth;
    /// In texels, where it starts.
    Term first;

    Term contains(Term x, Term y, Term z) const {
        return less(x, width) & less(y, height) & less(z, depth);
    }
    Term index_of(Term x, Term y, Term z) const {
        const auto wide = [](Term each) { return convert(Type::u64, each); };
        return first + wide(z * height + y) * wide(width) + wide(x);
    }
};

/// An execution::Texture, whose texels are read and written in any of its formats.
struct Image {
    /// From a binding's slot.
    Image(Library& library, Builder& code, const Region& region, const TextureType& type);
    /// In a function, from the `fields` of the caller's.
    Image(const Image& outer, const Terms& operands);

    static constexpr std::size_t field_count = 6;
    Terms fields() const {
        return {data,   width, height, type.dimension == TextureDimension::d2 ? stack : depth,
                levels, format};
    }
    /// What a function of such an image is called.
    std::string name_for(std::string_view function) const;

    /// The sizes of a level, whether or not there is one.
    Terms sizes(Term index) const;
    /// `index` is below `levels`.
    Level level(Term index) const;
    Type channel_type() const;
    Term texel_size() const;
    Term has_alpha() const;

    /// The four channels of a texel that lies within its level; zeros where `guard` is false.
    Terms load(Term guard, Term index) const;
    void store(Term guard, Term index, const Terms& channels) const;

    Library& library;
    TextureType type;
    /// Whether the commonest formats are written out in place. The others are always a call.
    bool is_inline = true;
    Term data, width, height, depth, levels;
    /// The encoding, the channels, the bytes in one and whether blue comes first: a byte each.
    Term format;
    /// Of a 2D texture: its `layer`, and above that its `layers`.
    Term stack;
};

/// What stands for an operation on a texture, given its operands. `sampler` is its two fields.
Terms access_texture(const Image& image, Op op, const Terms& operands);
Terms sample_texture(const Image& image, Op op, const Terms& sampler, const Terms& operands);

} // namespace kernlet::compiler::flat
