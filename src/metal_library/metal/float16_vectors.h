// On cpu, converts all the lanes of a half or bfloat vector at once. Lane by lane it takes several
// times as long, and no compiler joins the lanes by itself.

namespace __kl {
template <class V> constexpr bool converts_at_once = false;

#if KERNLET_CPU
using Floats = float __attribute__((vector_size(16)));
using Shorts = short __attribute__((vector_size(16)));
using Words = uint __attribute__((vector_size(16)));
using Longs = ulong __attribute__((vector_size(16)));

// The first four shorts hold the lanes.
#ifdef __F16C__
template <int N, bool Packed>
constexpr bool converts_at_once<vector<half, N, Packed>> = N >= 2 && N <= 4;
KERNLET_INLINE Floats widen_lanes(half, Shorts bits) {
    using Halves = _Float16 __attribute__((vector_size(8)));
    return __builtin_convertvector((Halves)__builtin_shufflevector(bits, bits, 0, 1, 2, 3), Floats);
}
KERNLET_INLINE Shorts narrow_lanes(half, Floats lanes, bool) {
    return __builtin_ia32_vcvtps2ph(lanes, 0);
}
#endif

template <int N, bool Packed>
constexpr bool converts_at_once<vector<bfloat, N, Packed>> = N >= 2 && N <= 4;
KERNLET_INLINE Floats widen_lanes(bfloat, Shorts bits) {
    return (Floats)__builtin_shufflevector(Shorts{}, bits, 0, 8, 1, 9, 2, 10, 3, 11);
}
// Rounding could carry a NaN's low bits into another number. A NaN that was `computed` from bfloats
// has none.
KERNLET_INLINE Shorts narrow_lanes(bfloat, Floats lanes, bool computed) {
    const Words bits = (Words)lanes, number = computed ? ~Words{} : (Words)(lanes == lanes);
    const Shorts rounded =
        (Shorts)(((bits + 0x7fff + (bits >> 16 & 1)) & number) | (0x7fc00000 & ~number));
    return __builtin_shufflevector(rounded, rounded, 1, 3, 5, 7, 1, 3, 5, 7);
}

template <class T, int N, bool Packed>
KERNLET_INLINE Floats to_floats(const vector<T, N, Packed>& v) {
    using V = vector<T, N, Packed>;
    if constexpr (N == 4 && is_same_v<T, float>) {
        return as_type<Floats>(v);
    } else if constexpr (is_same_v<T, float>) {
        return Floats{v.x, v.y, V::template __lane<2 % N>(v), v.x};
    } else if constexpr (N == 4) {
        return widen_lanes(T(), (Shorts)Longs{as_type<ulong>(v), 0});
    } else {
        return widen_lanes(T(), Shorts{short(v.x.bits), short(v.y.bits),
                                       short(V::template __lane<2 % N>(v).bits)});
    }
}

template <class V> KERNLET_INLINE V from_floats(Floats lanes, bool computed) {
    using T = scalar_of<V>;
    using Four = vector<T, 4>;
    Four four;
    if constexpr (is_same_v<T, float>) {
        four = as_type<Four>(lanes);
    } else {
        four = as_type<Four>(((Longs)narrow_lanes(T(), lanes, computed))[0]);
    }
    if constexpr (shape<V>::lanes == 4) {
        return four;
    } else if constexpr (shape<V>::lanes == 3) {
        return {four.x, four.y, four.z};
    } else {
        return {four.x, four.y};
    }
}
#else
template <class V> V to_floats(V);
template <class V, class Floats> V from_floats(Floats, bool);
#endif
} // namespace __kl
