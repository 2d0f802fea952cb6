// Addressing, filtering and the choice of mip levels.

namespace __kl::image {

using metal::address;
using metal::float3;
using metal::sampler;

/// A face of a cube, and a direction in that face's own axes.
template <class T> struct OnFace {
    uint face;
    T s, t, major;
};

template <class T> KERNLET_INLINE OnFace<T> onto_face(uint face, T x, T y, T z) {
    const T sign = face & 1 ? -1 : 1;
    return face < 2   ? OnFace<T>{face, -sign * z, -y, sign * x}
           : face < 4 ? OnFace<T>{face, x, sign * z, sign * y}
                      : OnFace<T>{face, sign * x, -y, sign * z};
}

template <class T> KERNLET_INLINE OnFace<T> select_face(T x, T y, T z) {
    const T ax = x < 0 ? -x : x, ay = y < 0 ? -y : y, az = z < 0 ? -z : z;
    return onto_face<T>(az >= ax && az >= ay ? 4 + (z < 0)
                        : ay >= ax           ? 2 + (y < 0)
                                             : x < 0,
                        x, y, z);
}

/// The texel next door to one that lies just past one edge of its face.
KERNLET_INLINE int3 across_edge(Level level, int x, int y, uint face) {
    // In half texels from the cube's centre, so that all is exact.
    const int size = level.width, sign = face & 1 ? -1 : 1;
    const int s = 2 * x + 1 - size, t = 2 * y + 1 - size;
    const OnFace<int> next = face < 2   ? select_face(sign * size, -t, -sign * s)
                             : face < 4 ? select_face(s, sign * size, sign * t)
                                        : select_face(sign * s, -t, sign * size);
    return {(next.s + size - 1) / 2, (next.t + size - 1) / 2, next.face};
}

KERNLET_INLINE uint wrap_outside(int index, int size, address mode) {
    if (mode >= address::clamp_to_zero) {
        return index;
    }
    if (mode == address::clamp_to_edge) {
        return index < 0 ? 0 : size - 1;
    }
    const int period = mode == address::repeat ? size : 2 * size;
    const int rest = index % period + (index % period < 0 ? period : 0);
    return rest < size ? rest : period - 1 - rest;
}

/// With a border, the result may lie outside.
KERNLET_INLINE uint wrap(int index, int size, address mode) {
    return uint(index) < uint(size) ? index : wrap_outside(index, size, mode);
}

/// Along one axis: the first texel that a filter reads, and the weight of the second.
struct Span {
    int first;
    float weight;
};

/// One call of `sample` or `gather`.
template <class W, Dimension dimension> struct Lookup {
    KERNLET_INLINE Lookup(const Image& image, const sampler& settings, float3 coordinates)
        : image(image), settings(settings), at(coordinates) {
        if constexpr (dimension == cube) {
            direction = select_face<float>(at[0], at[1], at[2]);
            layer = direction.face;
            at[0] = 0.5f * direction.s / direction.major + 0.5f;
            at[1] = 0.5f * direction.t / direction.major + 0.5f;
        }
    }

    // The arguments that follow the coordinates.
    KERNLET_INLINE void take(metal::level option) { lod = option.lod; }
    KERNLET_INLINE void take(metal::bias option) { lod = option.value; }
    KERNLET_INLINE void take(metal::min_lod_clamp option) { lod = metal::max(lod, option.lod); }
    KERNLET_INLINE void take(metal::component option) { channel = int(option); }
    KERNLET_INLINE void take(metal::gradient2d option) {
        take(metal::gradient3d(float3(option.dPdx, 0.f), float3(option.dPdy, 0.f)));
    }
    KERNLET_INLINE void take(metal::gradient3d option) {
        lod = 0.5f * metal::log2(metal::max(squared_step(option.dPdx), squared_step(option.dPdy)));
    }
    template <int count, bool packed> KERNLET_INLINE void take(vector<int, count, packed> texels) {
        for (int axis = 0; axis < count; ++axis) {
            offset[axis] = texels[axis];
        }
    }
    template <class Index, class = metal::enable_if_t<metal::is_integral_v<Index>>>
    KERNLET_INLINE void take(Index index) {
        static_assert(dimension == d2_array || sizeof(Index) == 0, "This texture has no layers");
        layer = index > 0 ? limit<ulong>(index, 0, image.size(2) - 1) : 0;
    }

    KERNLET_INLINE Texel<W> sample() const {
        const float wanted = limit(lod, settings.__lods.min, settings.__lods.max);
        const float mip = settings.__mips == metal::mip_filter::none
                              ? 0
                              : limit(wanted, 0.f, image.levels() - 1.f);
        if constexpr (metal::is_same_v<W, float>) {
            const bool linear =
                wanted > 0 ? settings.__minify_linearly : settings.__magnify_linearly;
            const bool blend = settings.__mips == metal::mip_filter::linear;
            uint index = blend ? uint(mip) : nearest_level(mip);
            float weight = blend ? 1 - (mip - index) : 1;
            // A loop of one or two rounds, since the body is long.
            Texel<W> sum(0.f);
            for (float left = 1; left > 0; left -= weight, weight = left, ++index) {
                const Level level = level_of<dimension>(image, index);
                sum += weight * (linear ? filtered(level) : nearest(level));
            }
            return sum;
        } else {
            return nearest(level_of<dimension>(image, nearest_level(mip)));
        }
    }

    KERNLET_INLINE Texel<W> gather() const {
        const Level level = level_of<dimension>(image, 0);
        Texel<W> texels[4];
        square(level, span(0, level.width, true).first, span(1, level.height, true).first, layer,
               texels);
        return Texel<W>(texels[2][channel], texels[3][channel], texels[1][channel],
                        texels[0][channel]);
    }

  private:
    static KERNLET_INLINE uint nearest_level(float mip) {
        return uint(metal::ceil(mip + 0.5f)) - 1;
    }

    /// The square of how many texels of level 0 a change of coordinates crosses.
    KERNLET_INLINE float squared_step(float3 change) const {
        if constexpr (dimension == cube) {
            const OnFace<float> step = onto_face<float>(layer, change[0], change[1], change[2]);
            const float scale = 0.5f / (direction.major * direction.major);
            change = float3(scale * (direction.major * step.s - direction.s * step.major),
                            scale * (direction.major * step.t - direction.t * step.major), 0.f);
        }
        const float3 texels = change * float3(image.size(0), image.size(1), image.size(2));
        return metal::dot(texels, texels);
    }

    KERNLET_INLINE Span span(int axis, uint size, bool linear) const {
        const float scaled = settings.__pixels ? at[axis] : at[axis] * size;
        const float position = limit(linear ? scaled - 0.5f : scaled, -1e9f, 1e9f);
        const float first = metal::floor(position);
        return {int(first) + offset[axis], position - first};
    }

    KERNLET_INLINE Texel<W> border() const {
        using metal::border_color;
        const bool coloured = settings.__s == address::clamp_to_border ||
                              settings.__t == address::clamp_to_border ||
                              settings.__r == address::clamp_to_border;
        const W colour = coloured && settings.__border == border_color::opaque_white;
        // Only a stored alpha can be transparent.
        const W alpha = (coloured && settings.__border != border_color::transparent_black) ||
                        image.channels() < 4;
        return Texel<W>(colour, colour, colour, alpha);
    }

    KERNLET_INLINE Texel<W> fetch(const Level& level, int x, int y, int z) const {
        if constexpr (dimension == cube) {
            return load<W>(
                image,
                uint3(contains(level, x, y, z) ? int3(x, y, z) : across_edge(level, x, y, z)),
                level.index);
        } else {
            const uint3 at(wrap(x, level.width, settings.__s),
                           dimension == d1 ? 0 : wrap(y, level.height, settings.__t),
                           dimension == d3 ? wrap(z, level.depth, settings.__r) : z);
            return contains(level, at.x, at.y, at.z) ? load<W>(image, at, level.index) : border();
        }
    }

    KERNLET_INLINE Texel<W> nearest(const Level& level) const {
        int x = span(0, level.width, false).first, y = span(1, level.height, false).first;
        if constexpr (dimension == cube) {
            x = wrap(x, level.width, address::clamp_to_edge);
            y = wrap(y, level.height, address::clamp_to_edge);
        }
        return fetch(level, x, y, dimension == d3 ? span(2, level.depth, false).first : layer);
    }

    /// Two rows of two texels.
    KERNLET_INLINE void square(const Level& level, int x, int y, int z,
                               Texel<W> (&texels)[4]) const {
        if constexpr (dimension == cube) {
            x = limit<int>(x, -1, level.width - 1);
            y = limit<int>(y, -1, level.height - 1);
        }
        int corner = -1;
        for (int i = 0; i < 4; ++i) {
            const int column = x + (i & 1), row = y + (i >> 1);
            if (dimension == cube && uint(column) >= level.width && uint(row) >= level.height) {
                corner = i;
            } else {
                texels[i] = fetch(level, column, row, z);
            }
        }
        // Only three faces meet at a cube's corner. Their mean stands in for the fourth texel.
        if (corner >= 0) {
            texels[corner] = texels[corner ^ 3];
            if constexpr (metal::is_same_v<W, float>) {
                texels[corner] = (texels[corner] + texels[corner ^ 1] + texels[corner ^ 2]) / 3.f;
            }
        }
    }

    /// A texel with no weight is left out, in case it is infinite.
    static KERNLET_INLINE Texel<W> blend(Texel<W> first, Texel<W> second, float weight) {
        return weight > 0 ? first * (1 - weight) + second * weight : first;
    }

    KERNLET_INLINE Texel<W> filtered(const Level& level) const {
        const Span x = span(0, level.width, true), y = span(1, level.height, true);
        if constexpr (dimension == d1) {
            return blend(fetch(level, x.first, 0, 0), fetch(level, x.first + 1, 0, 0), x.weight);
        } else {
            const Span z = dimension == d3 ? span(2, level.depth, true) : Span{int(layer), 0};
            Texel<W> result(0.f);
            for (int slice = 0; slice < (z.weight > 0 ? 2 : 1); ++slice) {
                Texel<W> texels[4];
                square(level, x.first, y.first, z.first + slice, texels);
                const Texel<W> flat = blend(blend(texels[0], texels[1], x.weight),
                                            blend(texels[2], texels[3], x.weight), y.weight);
                result = slice ? blend(result, flat, z.weight) : flat;
            }
            return result;
        }
    }

    const Image image;
    const sampler settings;
    float3 at;
    OnFace<float> direction{};
    uint layer = 0;
    float lod = 0;
    int offset[3] = {};
    int channel = 0;
};

} // namespace __kl::image
