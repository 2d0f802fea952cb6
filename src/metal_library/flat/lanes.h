// Loads and stores for a vector of threads. Each lane moves `count` elements of the type E, which
// lie in a row. Only where every lane's index is in bounds does a masked lane read anything.

namespace kernlet::flat {

using U32 = Of<u32, lanes>;
using I32 = Of<i32, lanes>;
using U64 = Of<u64, lanes>;
using I64 = Of<i64, lanes>;
using F32 = Of<f32, lanes>;
using F64 = Of<f64, lanes>;

/// Whether the lanes of a dividend that steps from `first` have one quotient, with or without
/// signs.
KERNLET_INLINE bool share_quotient(u32 first, u32 divisor, u32 step) {
    const u64 span = u64(step) * (lanes - 1);
    return ((first + span) | divisor) >> 31 == 0 && first % divisor + span < divisor;
}

/// The lanes whose bits are set, for a range-based loop.
struct Active {
    u32 rest;

    KERNLET_INLINE Active begin() const { return *this; }
    KERNLET_INLINE Active end() const { return {0}; }
    KERNLET_INLINE bool operator!=(Active other) const { return rest != other.rest; }
    KERNLET_INLINE void operator++() { rest &= rest - 1; }
    KERNLET_INLINE u32 operator*() const { return __builtin_ctz(rest); }
};

template <class V> KERNLET_INLINE Element<V> lane(const V& vector, u32 which) {
    return ((const Element<V>*)&vector)[which];
}
template <class V> KERNLET_INLINE void put(V& vector, u32 which, Element<V> value) {
    ((Element<V>*)&vector)[which] = value;
}
template <class V, class T, u32 count>
KERNLET_INLINE void put(Many<V, count>& vectors, u32 which, Many<T, count> values) {
    for (u32 i = 0; i < count; ++i) {
        put(vectors.at[i], which, values.at[i]);
    }
}

template <class V, class F, u32... i> KERNLET_INLINE auto many(F part, Sequence<i...>) {
    return Many<V, sizeof...(i)>{part(i)...};
}
template <class V, u32 count, class F> KERNLET_INLINE Many<V, count> many(F part) {
    return many<V>(part, Count<count>());
}
template <u32 which, class V, u32 count>
KERNLET_INLINE Many<Half<V>, count> halves(const Many<V, count>& all) {
    return many<Half<V>, count>([&](u32 i) KERNLET_ALWAYS { return half<which>(all.at[i]); });
}
template <class V, u32 count>
KERNLET_INLINE Many<V, count> joined(const Many<Half<V>, count>& low,
                                     const Many<Half<V>, count>& high) {
    return many<V, count>([&](u32 i) KERNLET_ALWAYS { return V{low.at[i], high.at[i]}; });
}

/// Sorts 2 or 4 vectors of neighbouring elements into one for each component, or the other way.
template <bool apart, class V, u32 count>
KERNLET_INLINE Many<V, count> transposed(Many<V, count> all) {
    constexpr u32 n = lanes_in<V>, middle = count / 2;
    const auto once = [](const Many<V, count>& from) KERNLET_ALWAYS {
        return many<V, count>([&](u32 i) KERNLET_ALWAYS {
            const V a = from.at[apart ? i % middle * 2 : i / 2],
                    b = from.at[apart ? i % middle * 2 + 1 : i / 2 + middle];
            if constexpr (apart) {
                return i < middle ? pick<V, 0, 2>(a, b, Count<n>())
                                  : pick<V, 1, 2>(a, b, Count<n>());
            } else {
                return i % 2 == 0 ? pick<V, 0, 1, 2, n>(a, b, Count<n>())
                                  : pick<V, n / 2, 1, 2, n>(a, b, Count<n>());
            }
        });
    };
    return count == 2 ? once(all) : once(once(all));
}

template <class V> struct __attribute__((packed, may_alias)) Unaligned { V vector; };

/// Every lane, `step` bytes after the last.
template <class V, class E, u32 count, u64 step>
KERNLET_INLINE Many<V, count> load(const u8* first) {
    if constexpr (is_pair<V>) {
        return joined<V>(load<Half<V>, E, count, step>(first),
                         load<Half<V>, E, count, step>(first + step * lanes_in<V> / 2));
    } else if constexpr (step == count * sizeof(E) && count != 3) {
        const auto all = many<V, count>([&](u32 i) KERNLET_ALWAYS {
            return convert<V>(Like<E, V>(((const Unaligned<Like<E, V>>*)first)[i].vector));
        });
        if constexpr (count == 1) {
            return all;
        } else {
            return transposed<true>(all);
        }
    } else {
        return many<V, count>([&](u32 i) KERNLET_ALWAYS {
            return build<V>([&](u32 l)
                                KERNLET_ALWAYS { return ((const E*)(first + l * step))[i]; });
        });
    }
}

template <class E, u32 count, u64 step, class V, u32... i>
KERNLET_INLINE void store(u8* first, Many<V, count> all, Sequence<i...>) {
    if constexpr (step == count * sizeof(E) && count != 3) {
        if constexpr (count > 1) {
            all = transposed<false>(all);
        }
        ((((Unaligned<Like<E, V>>*)first)[i].vector = convert<Like<E, V>>(all.at[i])), ...);
    } else {
        for (u32 l = 0; l < lanes_in<V>; ++l) {
            ((((E*)(first + l * step))[i] = all.at[i][l]), ...);
        }
    }
}
template <class E, u32 count, u64 step, class V>
KERNLET_INLINE void store(u8* first, Many<V, count> all) {
    if constexpr (is_pair<V>) {
        store<E, count, step>(first, halves<0>(all));
        store<E, count, step>(first + step * lanes_in<V> / 2, halves<1>(all));
    } else {
        store<E, count, step>(first, all, Count<count>());
    }
}

/// A store that writes the masked lanes' elements back as they are.
template <class E, u32 count, u64 step, class V>
KERNLET_INLINE void blend(u8* first, Mask mask, Many<V, count> all) {
    const Many<V, count> old = load<V, E, count, step>(first);
    store<E, count, step>(first, many<V, count>([&](u32 i) KERNLET_ALWAYS {
                              return select(mask, all.at[i], old.at[i]);
                          }));
}

/// Each live lane from `base + units * unit`; the others get zeros.
template <class V, class E, u32 count, class U, class M>
__attribute__((noinline)) Many<V, count> gather(const u8* base, U units, u64 unit, M live) {
    Many<V, count> all{};
    for (u32 l : Active{bits(live)}) {
        for (u32 i = 0; i < count; ++i) {
            put(all.at[i], l, ((const E*)(base + lane(units, l) * unit))[i]);
        }
    }
    return all;
}

/// Whether each lane moves one element as it is, to or from a place that 32 bits count.
template <class V, class E, u32 count, class U>
constexpr bool is_plain = count == 1 && sizeof(E) == sizeof(Element<V>) && sizeof(Element<U>) == 4;

template <class V, class M> KERNLET_INLINE void store_live(u8* first, M live, V vector) {
    if constexpr (is_pair<V>) {
        store_live(first, half<0>(live), vector.low);
        store_live(first + sizeof(V) / 2, half<1>(live), vector.high);
    } else {
        store_masked(first, live, vector);
    }
}

template <class E, u32 count, class V, class U, class M>
__attribute__((noinline)) void scatter(u8* base, U units, u64 unit, M live, Many<V, count> all) {
    if constexpr (is_plain<V, E, count, U> && has_masked_store<V>) {
        // Mostly the live lanes lie where they would in a whole vector.
        if (!any(live)) {
            return;
        }
        const u32 step = unit == 1 ? sizeof(E) : 1;
        const U origins = units - steps<U>(1) * spread<U>(step);
        const u32 origin = lane(origins, __builtin_ctz(bits(live)));
        if (step * unit == sizeof(E) && i32(origin) >= 0 &&
            !any(live & ~(origins == spread<U>(origin)))) {
            return store_live(base + origin * unit, live, all.at[0]);
        }
    }
    for (u32 l : Active{bits(live)}) {
        for (u32 i = 0; i < count; ++i) {
            ((E*)(base + lane(units, l) * unit))[i] = lane(all.at[i], l);
        }
    }
}

/// `gather` for a native vector whose lanes are all in bounds, without a branch.
template <class V, class E, u32 count, u64 unit, class U>
__attribute__((noinline)) Many<V, count> gather_all(const u8* base, U units) {
    return many<V, count>([&](u32 i) KERNLET_ALWAYS {
        return build<V>(
            [&](u32 l) KERNLET_ALWAYS { return ((const E*)(base + lane(units, l) * unit))[i]; });
    });
}

/// In units, how far apart the lanes of an access lie that could be one load.
template <class E, u32 count, u64 unit> constexpr u32 neighbour = unit == 1 ? count * sizeof(E) : 1;

template <u32 step, class U, class M> KERNLET_INLINE bool are_neighbours(U units, M inside) {
    if constexpr (sizeof(Element<U>) == 8) {
        return false;
    } else {
        return all(inside & (units == spread<U>(units[0]) + steps<U>(step)));
    }
}

template <class V, u32 unit, class U>
KERNLET_INLINE V gather_live(const u8* base, U units, u32 live) {
    if constexpr (is_pair<V>) {
        return {gather_live<Half<V>, unit>(base, half<0>(units), live),
                gather_live<Half<V>, unit>(base, half<1>(units), live >> lanes_in<V> / 2)};
    } else {
        return gather_masked<V, unit>(base, units, live);
    }
}

/// For indices that the compiler cannot foresee. They often do step with the lane, as `i % n` and
/// `min(x + 1, last)` do, which costs little to find out.
template <class V, class E, u32 count, u64 unit, class U, class M>
KERNLET_INLINE Many<V, count> load_any(const u8* base, U units, M inside, M active) {
    constexpr u32 step = neighbour<E, count, unit>;
    if constexpr (is_pair<M>) {
        return joined<V>(
            load_any<Half<V>, E, count, unit>(base, units.low, inside.low, active.low),
            load_any<Half<V>, E, count, unit>(base, units.high, inside.high, active.high));
    } else {
        if (are_neighbours<step>(units, inside)) {
            return load<V, E, count, step * unit>(base + lane(U(units), 0) * unit);
        }
        if constexpr (is_plain<V, E, count, U> && has_gather<V> && unit != 0 && 8 % unit == 0) {
            return {gather_live<V, unit>(base, units, bits(inside & active))};
        } else {
            return all(inside) ? gather_all<V, E, count, unit>(base, units)
                               : gather<V, E, count>(base, units, unit, inside & active);
        }
    }
}

template <class E, u32 count, u64 unit, class V, class U, class M>
KERNLET_INLINE void store_any(u8* base, U units, M inside, M active, Many<V, count> all) {
    constexpr u32 step = neighbour<E, count, unit>;
    if constexpr (is_pair<M>) {
        store_any<E, count, unit>(base, units.low, inside.low, active.low, halves<0>(all));
        store_any<E, count, unit>(base, units.high, inside.high, active.high, halves<1>(all));
    } else if (are_neighbours<step>(units, inside & active)) {
        store<E, count, step * unit>(base + lane(U(units), 0) * unit, all);
    } else {
        scatter<E, count>(base, units, unit, inside & active, all);
    }
}

} // namespace kernlet::flat
