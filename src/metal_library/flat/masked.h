// The processor's own masked stores and gathers, for one native vector. They touch nothing for a
// lane whose mask is clear.

namespace kernlet::flat {

template <class V> constexpr bool has_masked_store = native_bytes >= 32 && sizeof(V) >= 32;
// Before AVX-512, most processors gather no faster than they load lane by lane.
template <class V> constexpr bool has_gather = native_bytes == 64 && sizeof(V) >= 32;

template <class V, class M> KERNLET_INLINE void store_masked(u8* first, M live, V vector) {
#if defined(__AVX2__)
    using Words = Of<i32, sizeof(V) / 4>;
    const Words mask = as<Words>(convert<Signed<V>>(live));
    if constexpr (sizeof(V) == 32) {
        __builtin_ia32_maskstored256((Words*)first, mask, as<Words>(vector));
    }
#if defined(__AVX512DQ__)
    if constexpr (sizeof(V) == 64) {
        __builtin_ia32_storedqusi512_mask((i32*)first, as<Words>(vector), bits(mask));
    }
#endif
#endif
}

/// Each lane whose bit is set in `live` from `base + units * unit`, and zeros for the others.
template <class V, u32 unit, class U>
KERNLET_INLINE V gather_masked(const u8* base, U units, u32 live) {
#if defined(__AVX512DQ__)
    // The instruction takes its indices as signed.
    const auto index = as<Signed<U>>(units ^ 1u << 31);
    const u8* middle = (const u8*)(u64(base) + (u64(unit) << 31));
    const Signed<V> zeros{};
    if constexpr (lanes_in<V> == 16) {
        return as<V>(__builtin_ia32_gathersiv16si(zeros, middle, index, live, unit));
    } else if constexpr (sizeof(V) == 64) {
        return as<V>(__builtin_ia32_gathersiv8di(zeros, middle, index, live, unit));
    } else if constexpr (lanes_in<V> == 8) {
        return as<V>(__builtin_ia32_gather3siv8si(zeros, middle, index, live, unit));
    } else {
        return as<V>(__builtin_ia32_gather3siv4di(zeros, middle, index, live, unit));
    }
#endif
}

} // namespace kernlet::flat
