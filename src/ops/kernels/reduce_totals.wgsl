// What reduce.wgsl knows of the elements so far, for each lane. `append` takes elements that come
// after all of those, and `merge` any others.

#ifdef EXTREME
// The greatest key wins. Keys are integers, as Vulkan lets a driver assume that no float is a NaN.
const LAST = ~T(0);

fn flips_for(bits: Values) -> Values {
    return (Values(0) - (bits >> Words(BITS - 1u))) & Values(params.flipped_if_negative);
}
fn or_nan(key: Values, bits: Values) -> Values {
    return select(key, Values(LAST), (bits & Values(LAST >> 1u)) > Values(params.infinity));
}
#endif

#ifdef POSITIONS

struct Total {
    value: Values,
    position: Words,
}

fn start(position: u32) -> Total { return Total(Values(0), Words(position)); }
fn enter(bits: Values, position: u32) -> Total {
    // Adding 1 to a negative float's key makes -0.0 tie with 0.0.
    let flips = flips_for(bits);
    let key = ((bits ^ flips) + (flips & Values(1))) ^ Values(params.flipped);
    return Total(or_nan(key, bits), Words(position));
}
fn leave(key: T) -> T { return key; }
fn position_of(total: Total) -> Words { return total.position; }

fn append(a: Total, b: Total) -> Total {
    return Total(max(a.value, b.value), select(a.position, b.position, b.value > a.value));
}
fn merge(a: Total, b: Total) -> Total {
    let best = append(a, b);
    let first = min(a.position, b.position);
    return Total(best.value, select(best.position, first, a.value == b.value));
}

#if LANES > 1
fn folded(lanes: Total) -> Total {
    let each = Total(lanes.value, lanes.position * 4u + vec4u(0u, 1u, 2u, 3u));
    let pairs = merge(each, Total(each.value.zwxy, each.position.zwxy));
    return merge(pairs, Total(pairs.value.yxwz, pairs.position.yxwz));
}
#endif

#else

struct Total {
    value: Values,
}

#ifdef SUM
fn start(position: u32) -> Total { return Total(Values(params.zero)); }
fn enter(values: Values, position: u32) -> Total { return Total(values); }
fn leave(sum: T) -> T { return sum; }
fn append(a: Total, b: Total) -> Total { return Total(a.value + b.value); }
#else
fn start(position: u32) -> Total { return Total(Values(0)); }
fn enter(bits: Values, position: u32) -> Total {
    return Total(or_nan(bits ^ flips_for(bits) ^ Values(params.flipped), bits));
}
fn leave(key: T) -> T {
    let bits = key ^ params.flipped;
    return bits ^ select(T(0), params.flipped_if_negative, bits > (LAST >> 1u));
}
fn append(a: Total, b: Total) -> Total { return Total(max(a.value, b.value)); }
#endif

fn merge(a: Total, b: Total) -> Total { return append(a, b); }
fn position_of(total: Total) -> Words { return Words(0); }

#if LANES > 1
fn folded(lanes: Total) -> Total {
    let pairs = merge(lanes, Total(lanes.value.zwxy));
    return merge(pairs, Total(pairs.value.yxwz));
}
#endif

#endif
