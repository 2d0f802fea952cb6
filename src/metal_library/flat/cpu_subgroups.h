// Operations among the 32 lanes of a subgroup on cpu, which are one vector.

namespace kernlet::flat {

KERNLET_OPERATORS

template <class V> KERNLET_INLINE Element<V> shuffle(V value, u32 source) {
    return lane(value, source);
}
template <class V> __attribute__((noinline)) V shuffle(V value, U32 sources) {
    return build<V>([&](u32 l) KERNLET_ALWAYS { return lane(value, lane(sources, l)); });
}

template <class Operator, class V> KERNLET_INLINE Element<V> fold(V value) {
    if constexpr (lanes_in<V> == 1) {
        return value;
    } else if constexpr (is_pair<Half<V>>) {
        return Operator::apply(fold<Operator>(value.low), fold<Operator>(value.high));
    } else {
        return fold<Operator>(Operator::apply(half<0>(value), half<1>(value)));
    }
}

/// Combines the values of the active lanes before each.
template <class Operator, u32 width, class V>
__attribute__((noinline)) V scan(Mask active, V value, Element<V> identity) {
    value = select(active, value, spread<V>(identity));
    V result;
    for (u32 l = 0; l < lanes; ++l) {
        put(result, l,
            l % width == 0 ? identity : Operator::apply(lane(result, l - 1), lane(value, l - 1)));
    }
    return result;
}

/// Combines the values of the active lanes in each run of `width`. For all 32 it gives a scalar.
template <class Operator, u32 width, class V>
KERNLET_INLINE auto reduce(Mask active, V value, Element<V> identity) {
    value = select(active, value, spread<V>(identity));
    if constexpr (width == lanes) {
        return fold<Operator>(value);
    } else {
        const V before = scan<Operator, width>(active, value, identity);
        return build<V>([&](u32 l) {
            return Operator::apply(lane(before, l | (width - 1)), lane(value, l | (width - 1)));
        });
    }
}

} // namespace kernlet::flat
