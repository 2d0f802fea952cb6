// A texture's argument, its mip levels and its texels.

namespace __kl::image {

/// As kernlet::TextureDimension, and then a texel buffer.
enum Dimension { d1, d2, d2_array, cube, d3, buffer };

/// Tells the host of a parameter: the values of compiler::TextureType and Binding::writable.
template <int dimension, int sample, bool writable> struct texture_type {};

struct Image {
    const void* argument;

    /// The third is the depth, or counts layers or faces.
    KERNLET_INLINE uint size(int axis) const { return intrinsic::texture_size(argument, axis); }
    KERNLET_INLINE uint levels() const { return intrinsic::argument_number(argument) % 256; }
    KERNLET_INLINE uint channels() const { return intrinsic::argument_number(argument) / 256; }
};

/// What a texel of T's is worked on as: float, int or uint.
template <class T>
using Wide =
    conditional_t<!metal::is_integral_v<T>, float, conditional_t<metal::is_signed_v<T>, int, uint>>;
template <class W> using Texel = vec<W, 4>;

/// NaN gives `low`.
template <class T> KERNLET_INLINE T limit(T value, T low, T high) {
    return metal::clamp(value, low, high);
}

KERNLET_INLINE uint shrink(uint length, uint level) {
    return level < 32 ? metal::max(length >> level, 1u) : 1;
}

struct Level {
    uint index, width, height, depth;
};

template <Dimension dimension> KERNLET_INLINE Level level_of(Image image, uint index) {
    return {index, shrink(image.size(0), index), shrink(image.size(1), index),
            shrink(image.size(2), dimension == d3 ? index : 0)};
}

KERNLET_INLINE bool contains(const Level& level, uint x, uint y, uint z) {
    return (x < level.width) & (y < level.height) & (z < level.depth);
}

template <class W> KERNLET_INLINE Texel<W> load(Image image, uint3 at, uint level) {
    Texel<W> texel;
    texel.x = intrinsic::read_texel(image.argument, at.x, at.y, at.z, level, &texel.y, &texel.z,
                                    &texel.w);
    return texel;
}

} // namespace __kl::image
