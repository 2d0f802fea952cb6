// Metal's texture types. A read outside a texture gives zero, and a write there is dropped.

namespace __kl::image {

template <class T, metal::access access, Dimension dimension> class Texture {
    using W = Wide<T>;
    static constexpr int axes = dimension == d1 || dimension == buffer ? 1
                                : dimension == d3                      ? 3
                                                                       : 2;
    static constexpr bool layered = dimension == d2_array || dimension == cube;
    using Position = metal::conditional_t<axes == 1, uint, metal::vec<uint, axes == 3 ? 3 : 2>>;
    using Coordinates =
        metal::conditional_t<axes == 1, float,
                             metal::vec<float, axes == 3 || dimension == cube ? 3 : 2>>;

  public:
    using __tag =
        texture_type<dimension, metal::is_floating_point_v<T> ? 0 : 1 + metal::is_signed_v<T>,
                     access == metal::access::write || access == metal::access::read_write>;

    Texture() = default;
    KERNLET_INLINE Texture(const Image& image) : image_(image) {}
    static KERNLET_INLINE Image __of(const void* argument) { return {argument}; }

    KERNLET_INLINE uint get_width(uint lod = 0) const { return shrink(image_.size(0), lod); }
    KERNLET_INLINE uint get_height(uint lod = 0) const { return shrink(image_.size(1), lod); }
    KERNLET_INLINE uint get_depth(uint lod = 0) const { return shrink(image_.size(2), lod); }
    KERNLET_INLINE uint get_array_size() const { return image_.size(2); }
    KERNLET_INLINE uint get_num_mip_levels() const { return image_.levels(); }

    /// After the position comes the layer or face, if there are any, and then the level.
    template <class At = Position>
    KERNLET_INLINE metal::vec<T, 4> read(At position, uint first = 0, uint second = 0) const {
        static_assert(access != metal::access::write,
                      "A texture with access::write cannot be read");
        return metal::vec<T, 4>(load<W>(image_,
                                        widen<uint>(Position(position), layered ? first : 0),
                                        layered ? second : first));
    }

    template <class At = Position>
    KERNLET_INLINE void write(metal::vec<T, 4> texel, At position, uint first = 0,
                              uint second = 0) const {
        static_assert(access == metal::access::write || access == metal::access::read_write,
                      "Writing a texture needs access::write or access::read_write");
        const uint3 at = widen<uint>(Position(position), layered ? first : 0);
        intrinsic::write_texel<W>(image_.argument, at.x, at.y, at.z, layered ? second : first,
                                  texel.x, texel.y, texel.z, texel.w);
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

    KERNLET_INLINE bool __is_null() const { return !image_.argument; }

    /// A thread already sees its own writes.
    KERNLET_INLINE void fence() const {}

  private:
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

#define KERNLET_TEXTURE(name, dimension, usual)                                                    \
    template <class T, access A = access::usual>                                                   \
    struct name : __kl::image::Texture<T, A, __kl::image::dimension> {                             \
        using __kl::image::Texture<T, A, __kl::image::dimension>::Texture;                         \
    };                                                                                             \
    template <class T, access A> KERNLET_INLINE bool is_null_texture(const name<T, A>& texture) {  \
        return texture.__is_null();                                                                \
    }

KERNLET_TEXTURE(texture1d, d1, sample)
KERNLET_TEXTURE(texture2d, d2, sample)
KERNLET_TEXTURE(texture2d_array, d2_array, sample)
KERNLET_TEXTURE(texturecube, cube, sample)
KERNLET_TEXTURE(texture3d, d3, sample)

KERNLET_TEXTURE(texture_buffer, buffer, read)
#undef KERNLET_TEXTURE

} // namespace metal

namespace __kl {

/// A kernel's parameter that is a texture, a sampler or an array of them. The host reads its `tag`.
template <class T> struct resource {
    using tag = typename T::__tag;
    static KERNLET_INLINE T of(const void* argument) { return T::__of(argument); }
};

template <class Tag, int count> struct list_type {
    /// The debug information describes only types that are in use.
    conditional_t<is_same_v<Tag, void>, int, Tag> item;
};

template <class T, size_t N> struct resource<metal::array<T, N>> {
    using tag = list_type<typename T::__tag, N>;
    template <class, int... I> struct Items {
        static KERNLET_INLINE metal::array<T, N> of(const void* argument) {
            return {{T(T::__of(intrinsic::element_of(argument, I)))...}};
        }
    };
    static KERNLET_INLINE metal::array<T, N> of(const void* argument) {
        return __make_integer_seq<Items, int, N>::of(argument);
    }
};

} // namespace __kl
