// reduce.wgsl's input. 16-bit floats are read as words, which needs no feature.

#ifndef HALF

@group(0) @binding(1) var<storage, read> x: array<Values>;
fn load(i: u32) -> Values { return x[i]; }

#else

// The float32 bits of both halves of a word.
fn widen(word: u32) -> vec2u {
    let bfloats = vec2u(word << 16u, word & 0xffff0000u);
    return select(bitcast<vec2u>(unpack2x16float(word)), bfloats, params.is_bfloat != 0u);
}

#if LANES == 1
@group(0) @binding(1) var<storage, read> x: array<u32>;
fn load(i: u32) -> Values { return bitcast<Values>(widen(x[i / 2u] >> (i % 2u * 16u)).x); }
#else
@group(0) @binding(1) var<storage, read> x: array<vec2u>;
fn load(i: u32) -> Values {
    let words = x[i];
    return bitcast<Values>(vec4u(widen(words.x), widen(words.y)));
}
#endif

#endif
