// Loads and stores the texels of an image in linear memory, in any of its formats.

namespace __kl::image {

using Image = ::kernlet::execution::Texture;
using ::kernlet::execution::u32;
using ::kernlet::execution::u64;
using ::kernlet::execution::u8;

// As kernlet::TextureDimension and kernlet::TexelEncoding.
enum Dimension : u8 { d1, d2, d2_array, cube, d3 };
enum Encoding : u8 { unorm, snorm, srgb, floating, unsigned_integer, signed_integer };

/// What a texel of T's is worked on as: float, int or uint.
template <class T>
using Wide = metal::conditional_t<!metal::is_integral_v<T>, float,
                                  metal::conditional_t<metal::is_signed_v<T>, int, u32>>;
template <class W> using Texel = metal::vec<W, 4>;

/// NaN gives `low`.
template <class T> KERNLET_INLINE T limit(T value, T low, T high) {
    const T raised = value > low ? value : low;
    return raised < high ? raised : high;
}

KERNLET_INLINE u32 shrink(u32 length, u32 level) {
    return level < 32 && length >> level ? length >> level : 1;
}

/// One mip level.
struct Level {
    u8* data;
    u32 width, height, depth;
};

KERNLET_INLINE Level level_of(const Image& image, u32 index) {
    Level level{(u8*)image.data, image.width, image.height, image.depth};
    for (u32 i = 0; i < index; ++i) {
        level.data +=
            u64(level.width) * level.height * level.depth * image.channels * image.channel_bytes;
        level.width = shrink(level.width, 1);
        level.height = shrink(level.height, 1);
        level.depth = shrink(level.depth, image.dimension == d3);
    }
    return level;
}

KERNLET_INLINE bool contains(const Level& level, u32 x, u32 y, u32 z) {
    return x < level.width && y < level.height && z < level.depth;
}

KERNLET_INLINE u64 index_of(const Level& level, u32 x, u32 y, u32 z) {
    return (u64(z) * level.height + y) * level.width + x;
}

/// Aligned to its size, so that it moves in one instruction.
template <class Channel, int count> struct alignas(sizeof(Channel) * count) Stored {
    Channel channels[count];
};

template <class W, class Channel> KERNLET_INLINE W decode(Channel bits, u8 encoding) {
    constexpr int spare = 32 - 8 * sizeof(Channel);
    constexpr float most = Channel(-1), most_signed = Channel(-1) >> 1;
    const int with_sign = int(u32(bits) << spare) >> spare;
    if constexpr (metal::is_integral_v<W>) {
        return metal::is_signed_v<W> ? W(with_sign) : W(bits);
    } else if constexpr (sizeof(Channel) == 4) {
        return metal::as_type<float>(bits);
    } else {
        if constexpr (sizeof(Channel) == 2) {
            if (encoding == floating) {
                return float(metal::as_type<metal::half>(bits));
            }
        }
        if (encoding == snorm) {
            return limit(with_sign / most_signed, -1.f, 1.f);
        }
        // As exact as bits / most, without the division.
        return bits * (1 / (most + 1)) + bits * (1 / (most * (most + 1)));
    }
}

template <class Channel, class W> KERNLET_INLINE Channel encode(W value, u8 encoding) {
    constexpr u32 most = Channel(-1);
    constexpr int most_signed = most >> 1;
    if constexpr (sizeof(Channel) == 4) {
        return metal::as_type<u32>(value);
    } else if constexpr (metal::is_same_v<W, u32>) {
        return limit(value, 0u, most);
    } else if constexpr (metal::is_same_v<W, int>) {
        return limit(value, -most_signed - 1, most_signed);
    } else {
        if constexpr (sizeof(Channel) == 2) {
            if (encoding == floating) {
                return metal::as_type<Channel>(metal::half(value));
            }
        }
        if (encoding == snorm) {
            return value == value ? int(metal::rint(limit(value, -1.f, 1.f) * most_signed)) : 0;
        }
        return int(metal::rint(limit(value, 0.f, 1.f) * most));
    }
}

inline float from_srgb(float value) {
    return value <= 0.04045f ? value / 12.92f : metal::pow((value + 0.055f) / 1.055f, 2.4f);
}

inline float to_srgb(float value) {
    return value <= 0.0031308f ? value * 12.92f : 1.055f * metal::pow(value, 1 / 2.4f) - 0.055f;
}

/// What decides how a texel is stored. It fits one register.
struct alignas(4) Format {
    u8 encoding, channels, channel_bytes, bgra;

    KERNLET_INLINE bool is(Format other) const {
        return metal::as_type<u32>(*this) == metal::as_type<u32>(other);
    }
};

KERNLET_INLINE Format format_of(const Image& image) {
    return {image.encoding, image.channels, image.channel_bytes, image.bgra};
}

/// The format with 32 bits of W in each channel.
template <class W> KERNLET_INLINE Format plain(u8 channels) {
    const Encoding encoding = !metal::is_integral_v<W> ? floating
                              : metal::is_signed_v<W>  ? signed_integer
                                                       : unsigned_integer;
    return {encoding, channels, 4, false};
}

template <class W, class Channel, int count>
KERNLET_INLINE Texel<W> load_as(const u8* data, u64 index, u8 encoding) {
    const Stored<Channel, count> stored = ((const Stored<Channel, count>*)data)[index];
    Texel<W> texel(W(0), W(0), W(0), W(1));
    for (int i = 0; i < count; ++i) {
        texel[i] = decode<W>(stored.channels[i], encoding);
    }
    return texel;
}

template <class W, class Channel, int count>
KERNLET_INLINE void store_as(u8* data, u64 index, u8 encoding, Texel<W> texel) {
    Stored<Channel, count> stored;
    for (int i = 0; i < count; ++i) {
        stored.channels[i] = encode<Channel, W>(texel[i], encoding);
    }
    ((Stored<Channel, count>*)data)[index] = stored;
}

template <class W, class Channel>
KERNLET_INLINE Texel<W> load_channels(Format format, const u8* data, u64 index) {
    return format.channels == 4   ? load_as<W, Channel, 4>(data, index, format.encoding)
           : format.channels == 1 ? load_as<W, Channel, 1>(data, index, format.encoding)
                                  : load_as<W, Channel, 2>(data, index, format.encoding);
}

template <class W, class Channel>
KERNLET_INLINE void store_channels(Format format, u8* data, u64 index, Texel<W> texel) {
    if (format.channels == 4) {
        store_as<W, Channel, 4>(data, index, format.encoding, texel);
    } else if (format.channels == 1) {
        store_as<W, Channel, 1>(data, index, format.encoding, texel);
    } else {
        store_as<W, Channel, 2>(data, index, format.encoding, texel);
    }
}

template <class W>
__attribute__((noinline, pure)) Texel<W> load_any(Format format, const u8* data, u64 index) {
    if (format.channel_bytes == 4) {
        return load_channels<W, u32>(format, data, index);
    }
    if (format.channel_bytes == 2) {
        return load_channels<W, unsigned short>(format, data, index);
    }
    Texel<W> texel = load_channels<W, u8>(format, data, index);
    if constexpr (metal::is_same_v<W, float>) {
        if (format.encoding == srgb) {
            texel =
                Texel<W>(from_srgb(texel[0]), from_srgb(texel[1]), from_srgb(texel[2]), texel[3]);
        }
    }
    return format.bgra ? Texel<W>(texel[2], texel[1], texel[0], texel[3]) : texel;
}

template <class W>
__attribute__((noinline)) void store_any(Format format, u8* data, u64 index, Texel<W> texel) {
    if (format.channel_bytes == 4) {
        return store_channels<W, u32>(format, data, index, texel);
    }
    if (format.channel_bytes == 2) {
        return store_channels<W, unsigned short>(format, data, index, texel);
    }
    if constexpr (metal::is_same_v<W, float>) {
        if (format.encoding == srgb) {
            texel = Texel<W>(to_srgb(texel[0]), to_srgb(texel[1]), to_srgb(texel[2]), texel[3]);
        }
    }
    store_channels<W, u8>(format, data, index,
                          format.bgra ? Texel<W>(texel[2], texel[1], texel[0], texel[3]) : texel);
}

// Only the commonest formats are inlined: all of them at each use would take seconds to compile.

/// Loads a texel that lies inside its level.
template <class W> KERNLET_INLINE Texel<W> load(Format format, const u8* data, u64 index) {
    if (metal::is_same_v<W, float> && format.is({unorm, 4, 1, false})) {
        return load_as<W, u8, 4>(data, index, unorm);
    }
    if (format.is(plain<W>(4))) {
        return load_as<W, u32, 4>(data, index, floating);
    }
    if (format.is(plain<W>(1))) {
        return load_as<W, u32, 1>(data, index, floating);
    }
    return load_any<W>(format, data, index);
}

template <class W> KERNLET_INLINE void store(Format format, u8* data, u64 index, Texel<W> texel) {
    if (metal::is_same_v<W, float> && format.is({unorm, 4, 1, false})) {
        store_as<W, u8, 4>(data, index, unorm, texel);
    } else if (format.is(plain<W>(4))) {
        store_as<W, u32, 4>(data, index, floating, texel);
    } else if (format.is(plain<W>(1))) {
        store_as<W, u32, 1>(data, index, floating, texel);
    } else {
        store_any<W>(format, data, index, texel);
    }
}

} // namespace __kl::image
