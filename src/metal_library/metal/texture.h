// Metal's texture types. A read outside a texture gives zero, and a write there is dropped.

namespace __kl::image {

template <class T, metal::access access, Dimension dimension> class Texture {
    using W = Wide<T>;
    static constexpr int axes = dimension == d1 ? 1 : dimension == d3 ? 3 : 2;
    static constexpr bool layered = dimension == d2_array || dimension == cube;
    using Position = metal::conditional_t<axes == 1, u32, metal::vec<u32, axes == 3 ? 3 : 2>>;
    using Coordinates =
        metal::conditional_t<axes == 1, float,
                             metal::vec<float, axes == 3 || dimension == cube ? 3 : 2>>;

  public:
    // For reflection: the values of compiler::TextureType and Binding::writable.
    using __resource = void;
    static constexpr int __dimension = dimension;
    static constexpr int __sample = metal::is_floating_point_v<T> ? 0 : 1 + metal::is_signed_v<T>;
    static constexpr bool __writable =
        access == metal::access::write || access == metal::access::read_write;

    Texture() = default;
    KERNLET_INLINE Texture(const Image& image) : image_(image) {}

    KERNLET_INLINE u32 get_width(u32 lod = 0) const { return shrink(image_.width, lod); }
    KERNLET_INLINE u32 get_height(u32 lod = 0) const { return shrink(image_.height, lod); }
    KERNLET_INLINE u32 get_depth(u32 lod = 0) const { return shrink(image_.depth, lod); }
    KERNLET_INLINE u32 get_array_size() const { return image_.depth; }
    KERNLET_INLINE u32 get_num_mip_levels() const { return image_.levels; }

    /// After the position comes the layer or face, if there are any, and then the level.
    template <class At = Position>
    KERNLET_INLINE metal::vec<T, 4> read(At position, u32 first = 0, u32 second = 0) const {
        static_assert(access != metal::access::write,
                      "A texture with access::write cannot be read");
        const Place place = locate(Position(position), first, second);
        return metal::vec<T, 4>(place.data ? load<W>(format_of(image_), place.data, place.index)
                                           : Texel<W>(W(0)));
    }

    template <class At = Position>
    KERNLET_INLINE void write(metal::vec<T, 4> texel, At position, u32 first = 0,
                              u32 second = 0) const {
        static_assert(access == metal::access::write || access == metal::access::read_write,
                      "Writing a texture needs access::write or access::read_write");
        const Place place = locate(Position(position), first, second);
        if (place.data) {
            store<W>(format_of(image_), place.data, place.index, Texel<W>(texel));
        }
    }

    template <class... Options>
    KERNLET_INLINE metal::vec<T, 4> sample(sampler settings, Coordinates at,
                                           Options... options) const {
        return metal::vec<T, 4>(look_up(settings, at, options...).sample());
    }

    template <class... Options>
    KERNLET_INLINE metal::vec<T, 4> gather(sampler settings, Coordinates at,
                                           Options... options) const {
        static_assert(axes == 2, "Only 2D and cube textures have gather");
        return metal::vec<T, 4>(look_up(settings, at, options...).gather());
    }

    /// A thread already sees its own writes.
    KERNLET_INLINE void fence() const {}

  private:
    /// A level's data and a texel in it, or null.
    struct Place {
        u8* data;
        u64 index;
    };

    KERNLET_INLINE Place locate(Position position, u32 first, u32 second) const {
        const u32 lod = layered ? second : first;
        if (lod >= image_.levels) {
            return {};
        }
        const Level level = level_of(image_, lod);
        const metal::uint3 at = widen<u32>(position, layered ? first : 0);
        return {contains(level, at[0], at[1], at[2]) ? level.data : nullptr,
                index_of(level, at[0], at[1], at[2])};
    }

    template <class S, class Point>
    static KERNLET_INLINE metal::vec<S, 3> widen(Point point, S last) {
        if constexpr (sizeof(Point) == sizeof(S)) {
            return metal::vec<S, 3>(point, S(0), last);
        } else if constexpr (sizeof(Point) == 2 * sizeof(S)) {
            return metal::vec<S, 3>(point[0], point[1], last);
        } else {
            return point;
        }
    }

    template <class... Options>
    KERNLET_INLINE Lookup<W, dimension> look_up(const sampler& settings, Coordinates at,
                                                Options... options) const {
        static_assert(access == metal::access::sample, "Sampling a texture needs access::sample");
        Lookup<W, dimension> lookup(image_, settings, widen<float>(at, 0.f));
        (lookup.take(options), ...);
        return lookup;
    }

    Image image_{};
};

} // namespace __kl::image

namespace metal {

#define KERNLET_TEXTURE(name, dimension)                                                           \
    template <class T, access A = access::sample>                                                  \
    struct name : __kl::image::Texture<T, A, __kl::image::dimension> {                             \
        using __kl::image::Texture<T, A, __kl::image::dimension>::Texture;                         \
    };                                                                                             \
    template <class T, access A> KERNLET_INLINE bool is_null_texture(const name<T, A>& texture) {  \
        return texture.get_num_mip_levels() == 0;                                                  \
    }

KERNLET_TEXTURE(texture1d, d1)
KERNLET_TEXTURE(texture2d, d2)
KERNLET_TEXTURE(texture2d_array, d2_array)
KERNLET_TEXTURE(texturecube, cube)
KERNLET_TEXTURE(texture3d, d3)

#undef KERNLET_TEXTURE

} // namespace metal
