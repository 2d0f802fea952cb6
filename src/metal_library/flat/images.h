// Textures for generated kernels, one thread at a time, through the Metal library's own code. A
// read outside a texture gives zero, and a write there is dropped.

namespace kernlet::flat {

namespace image = msl::__kl::image;

/// W is f32, u32 or i32, and `shape` a kernlet::TextureDimension.
template <class W, int shape> struct Image : Texture {
    using Stored = decltype(W() + 0u);
    using Texel = Many<Stored, 4>;
    using Lookup = image::Lookup<W, image::Dimension(shape)>;

    static KERNLET_INLINE Texel texel(image::Texel<W> channels) {
        return {Stored(channels[0]), Stored(channels[1]), Stored(channels[2]), Stored(channels[3])};
    }

    /// A level with no texels if there is no such level.
    KERNLET_INLINE image::Level level(u32 index) const {
        return index < levels ? image::level_of(*this, index) : image::Level{};
    }

    KERNLET_INLINE Lookup look_up(Sampler sampler, f32 u, f32 v, f32 w, i32 x, i32 y, i32 z) const {
        constexpr bool layered = shape == image::d2_array;
        Lookup lookup(*this, sampler, msl::metal::float3(u, v, layered ? 0.f : w));
        if constexpr (layered) {
            lookup.take(i32(msl::metal::rint(image::limit(w, 0.f, 0x1p30f))));
        }
        lookup.take(msl::metal::int3(x, y, z));
        return lookup;
    }
};

KERNLET_INLINE u8* bytes(const Texture& texture) { return (u8*)texture.data; }

template <class W, int shape>
KERNLET_INLINE auto read_texel(const Image<W, shape>& from, u32 x, u32 y, u32 z, u32 lod) {
    const image::Level level = from.level(lod);
    return from.texel(
        image::contains(level, x, y, z)
            ? image::load<W>(image::format_of(from), level.data, image::index_of(level, x, y, z))
            : image::Texel<W>(W(0)));
}

template <class W, int shape, class... Channel>
KERNLET_INLINE void write_texel(const Image<W, shape>& to, u32 x, u32 y, u32 z, u32 lod,
                                Channel... channels) {
    if (const image::Level level = to.level(lod); image::contains(level, x, y, z)) {
        image::store<W>(image::format_of(to), level.data, image::index_of(level, x, y, z),
                        image::Texel<W>(W(channels)...));
    }
}

/// For an atomic operation: where a texel lies, or all ones.
template <class W, int shape>
KERNLET_INLINE u64 texel_offset(const Image<W, shape>& in, u32 x, u32 y, u32 z, u32) {
    const image::Level level = in.level(0);
    return image::contains(level, x, y, z)
               ? image::index_of(level, x, y, z) * in.channels * in.channel_bytes
               : ~0ull;
}

/// The width, the height, the depth or the layers, and the levels.
template <class W, int shape>
KERNLET_INLINE Many<u32, 4> texture_size(const Image<W, shape>& of, u32 lod) {
    return {image::shrink(of.width, lod), image::shrink(of.height, lod),
            shape == image::d3 ? image::shrink(of.depth, lod) : of.depth, of.levels};
}

template <class W, int shape>
KERNLET_INLINE auto sample(const Image<W, shape>& from, Sampler sampler, f32 u, f32 v, f32 w, i32 x,
                           i32 y, i32 z, f32 lod) {
    auto lookup = from.look_up(sampler, u, v, w, x, y, z);
    lookup.take(msl::metal::level(lod));
    return from.texel(lookup.sample());
}

template <class W, int shape>
KERNLET_INLINE auto sample(const Image<W, shape>& from, Sampler sampler, f32 u, f32 v, f32 w, i32 x,
                           i32 y, i32 z, f32 ux, f32 vx, f32 wx, f32 uy, f32 vy, f32 wy) {
    auto lookup = from.look_up(sampler, u, v, w, x, y, z);
    lookup.take(
        msl::metal::gradient3d(msl::metal::float3(ux, vx, wx), msl::metal::float3(uy, vy, wy)));
    return from.texel(lookup.sample());
}

template <class W, int shape>
KERNLET_INLINE auto gather_texels(const Image<W, shape>& from, Sampler sampler, f32 u, f32 v, f32 w,
                                  i32 x, i32 y, i32 z, u32 channel) {
    auto lookup = from.look_up(sampler, u, v, w, x, y, z);
    lookup.take(msl::metal::component(channel % 4));
    return from.texel(lookup.gather());
}

} // namespace kernlet::flat
