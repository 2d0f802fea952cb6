// Tests before a loop whether its bounds checks will all pass. See compiler/emit/counted_loops.hpp.

namespace kernlet::flat {

struct Rounds {
    /// Whether there is a round, and the counter passes its limit before it wraps.
    bool end;
    u64 after_first;

    /// Whether an index that moves by `slope`, and those up to `span` above it, stay below
    /// `length`.
    KERNLET_INLINE bool stay_below(u32 first, u32 slope, u32 span, u32 length) const {
        return i32(slope) >= 0 ? first + after_first * slope + span < length
                               : after_first * -slope <= first && u64(first) + span < length;
    }
};

/// Of a counter that rises by `step` while it is below `limit`, or equals it if that is `included`.
template <class T, bool included>
KERNLET_INLINE Rounds count_rounds(u32 first, u32 step, u32 limit) {
    constexpr i64 most = T(-1) < 0 ? 0x7fffffff : 0xffffffff;
    const i64 last = i64(T(limit)) - !included;
    if (step == 0 || T(first) > last || last + step > most) {
        return {};
    }
    return {true, u64(last - T(first)) / step};
}

/// Asks for memory a little beyond an offset. That is no access, wherever it points.
KERNLET_INLINE void look_ahead(const u8* base, u64 offset) {
    __builtin_prefetch((const void*)(u64(base) + offset + 4096));
}

} // namespace kernlet::flat
