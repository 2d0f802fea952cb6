// <metal_pack>. The first lane takes the lowest bits.

namespace __kl {
/// Fields of the given widths, each a fraction from 0, or if signed from -1, to 1.
template <bool is_signed, int... width> struct normalized {
    using Floats = vector<float, sizeof...(width)>;

    static KERNLET_INLINE uint pack(Floats lanes) {
        uint packed = 0, shift = 0, lane = 0;
        ((packed |= encode(lanes[lane++], width) << shift, shift += width), ...);
        return packed;
    }
    static KERNLET_INLINE Floats unpack(uint packed) {
        Floats lanes;
        uint lane = 0;
        ((lanes[lane++] = decode(packed, width), packed >>= width), ...);
        return lanes;
    }

    static KERNLET_INLINE float scale(int bits) { return (1 << (bits - is_signed)) - 1; }
    static KERNLET_INLINE uint encode(float x, int bits) {
        const float inside = x == x ? metal::clamp(x, is_signed ? -1.f : 0.f, 1.f) : 0;
        return int(metal::rint(inside * scale(bits))) & ((1u << bits) - 1);
    }
    static KERNLET_INLINE float decode(uint packed, int bits) {
        const auto top = conditional_t<is_signed, int, uint>(packed << (32 - bits));
        return metal::max(float(top >> (32 - bits)) / scale(bits), -1.f);
    }
};

/// As four unsigned bytes, with the colours on the sRGB curve and alpha linear.
struct srgb_bytes {
    using Bytes = normalized<false, 8, 8, 8, 8>;

    static KERNLET_INLINE uint pack(float4 c) {
        const auto curve = [](float x) {
            return x < 0.0031308f ? 12.92f * x : 1.055f * metal::pow(x, 1 / 2.4f) - 0.055f;
        };
        return Bytes::pack({curve(c.x), curve(c.y), curve(c.z), c.w});
    }
    static KERNLET_INLINE float4 unpack(uint packed) {
        const auto linear = [](float x) {
            return x <= 0.04045f ? x / 12.92f : metal::pow((x + 0.055f) / 1.055f, 2.4f);
        };
        const float4 c = Bytes::unpack(packed);
        return {linear(c.x), linear(c.y), linear(c.z), c.w};
    }
};
} // namespace __kl

namespace metal {
#define KERNLET_PACKING(to, from, Word, lanes, ...)                                                \
    KERNLET_INLINE Word pack_float_to_##to(float##lanes x) { return __VA_ARGS__::pack(x); }        \
    KERNLET_INLINE Word pack_half_to_##to(half##lanes x) {                                         \
        return __VA_ARGS__::pack(float##lanes(x));                                                 \
    }                                                                                              \
    KERNLET_INLINE float##lanes unpack_##from##_to_float(Word x) {                                 \
        return __VA_ARGS__::unpack(x);                                                             \
    }                                                                                              \
    KERNLET_INLINE half##lanes unpack_##from##_to_half(Word x) {                                   \
        return half##lanes(__VA_ARGS__::unpack(x));                                                \
    }
KERNLET_PACKING(unorm4x8, unorm4x8, uint, 4, __kl::normalized<false, 8, 8, 8, 8>)
KERNLET_PACKING(snorm4x8, snorm4x8, uint, 4, __kl::normalized<true, 8, 8, 8, 8>)
KERNLET_PACKING(unorm2x16, unorm2x16, uint, 2, __kl::normalized<false, 16, 16>)
KERNLET_PACKING(snorm2x16, snorm2x16, uint, 2, __kl::normalized<true, 16, 16>)
KERNLET_PACKING(unorm10a2, unorm10a2, uint, 4, __kl::normalized<false, 10, 10, 10, 2>)
KERNLET_PACKING(snorm10a2, snorm10a2, uint, 4, __kl::normalized<true, 10, 10, 10, 2>)
KERNLET_PACKING(unorm565, unorm565, ushort, 3, __kl::normalized<false, 5, 6, 5>)
KERNLET_PACKING(srgb_unorm4x8, unorm4x8_srgb, uint, 4, __kl::srgb_bytes)
} // namespace metal
