// Converts between any two number types. It works on their bits, so every device gives the same
// results, whatever its own rounding and whichever small types it has.
//
// BITS is 32, or 64 if either type needs that. SOURCE and TARGET may be constants. Then a thread may
// read and write whole quads of words: SOURCE_QUADS and TARGET_QUADS of them.

struct Format {
    // Of one number. A complex element has two.
    bits: u32,
    numbers: u32,
    kind: u32,
    // A float's bits after the point.
    fraction: u32,
}

const BOOLEAN = 0u;
const UNSIGNED = 1u;
const SIGNED = 2u;
const FLOAT = 3u;

#ifdef SOURCE_QUADS
@group(0) @binding(0) var<storage, read> x_quads: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> y_quads: array<vec4u>;
var<private> x: array<u32, 4 * SOURCE_QUADS>;
var<private> y: array<u32, 4 * TARGET_QUADS>;
#else
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
#endif
@group(0) @binding(2) var<uniform> source_format: Format;
@group(0) @binding(3) var<uniform> target_format: Format;

#ifndef SOURCE
#define SOURCE source_format
#define TARGET target_format
#endif

#if BITS == 64
alias Bits = u64;
fn high_word(value: Bits) -> u32 { return u32(value >> 32u); }
#else
alias Bits = u32;
fn high_word(value: Bits) -> u32 { return 0u; }
#endif

// These give 0 where the shift is BITS or more.
fn left(value: Bits, count: u32) -> Bits { return select(Bits(0), value << count, count < BITS); }
fn right(value: Bits, count: u32) -> Bits { return select(Bits(0), value >> count, count < BITS); }
fn ones(count: u32) -> Bits { return ~left(~Bits(0), count); }

fn top_bit(value: Bits) -> i32 {
    let high = high_word(value);
    return i32(select(firstLeadingBit(u32(value)), 32u + firstLeadingBit(high), high != 0u));
}

fn bias_of(format: Format) -> i32 { return (1i << (format.bits - format.fraction - 2u)) - 1; }
fn infinity_of(format: Format) -> Bits { return ones(format.bits - 1u) & ~ones(format.fraction); }

// digits * 2^exponent, unless it is infinite or NaN.
struct Number {
    negative: bool,
    digits: Bits,
    exponent: i32,
    finite: bool,
    is_nan: bool,
}

fn decode(bits: Bits, format: Format) -> Number {
    let negative = format.kind >= SIGNED && right(bits, format.bits - 1u) != Bits(0);
    if format.kind != FLOAT {
        let digits = select(bits, (Bits(0) - bits) & ones(format.bits), negative);
        return Number(negative, select(digits, min(bits, Bits(1)), format.kind == BOOLEAN), 0,
                      true, false);
    }
    let magnitude = bits & ones(format.bits - 1u);
    let biased = max(magnitude >> format.fraction, Bits(1));
    return Number(negative, magnitude - ((biased - Bits(1)) << format.fraction),
                  i32(biased) - bias_of(format) - i32(format.fraction),
                  (magnitude < infinity_of(format)), (magnitude > infinity_of(format)));
}

fn scaled(digits: Bits, exponent: i32) -> Bits {
    return select(right(digits, u32(-exponent)), left(digits, u32(exponent)), exponent >= 0);
}

// Cuts toward zero, and wraps around.
fn to_integer(number: Number, format: Format) -> Bits {
    let whole = select(Bits(0), scaled(number.digits, number.exponent), number.finite);
    return select(whole, Bits(0) - whole, number.negative) & ones(format.bits);
}

// Rounds to the nearest, and a tie to even.
fn to_float(number: Number, format: Format) -> Bits {
    let bias = bias_of(format);
    let scale = max(top_bit(number.digits) + number.exponent, 1 - bias);
    let shift = number.exponent + i32(format.fraction) - scale;
    let kept = scaled(number.digits, shift);
    let half = u32(-shift - 1);
    let odd_or_above = select(kept, Bits(1), (number.digits & ones(half)) != Bits(0));
    let rounded = kept + (right(number.digits, half) & odd_or_above & Bits(1));

    // The leading digit, and any carry from rounding, add to the exponent.
    var bits = (Bits(scale + bias - 1) << format.fraction) + rounded;
    bits = select(bits, Bits(0), number.digits == Bits(0));
    bits = select(bits, infinity_of(format), scale > bias || !number.finite);
    bits |= Bits(number.is_nan) << (format.fraction - 1u);
    return bits | (Bits(number.negative) << (format.bits - 1u));
}

// These two take fewer steps, between floats of which one has the more bits in both of its fields.
fn narrowed(magnitude: Bits, source: Format, format: Format) -> Bits {
    // The first exponent at which the result is normal.
    let normal = u32(bias_of(source) - bias_of(format) + 1);
    let biased = clamp(u32(magnitude >> source.fraction), 1u, normal);
    let digits = magnitude - (Bits(biased - 1u) << source.fraction);
    let shift = min(source.fraction - format.fraction + normal - biased, BITS - 1u);
    let below_half = (Bits(1) << (shift - 1u)) - Bits(1);
    return min((digits + below_half + ((digits >> shift) & Bits(1))) >> shift, infinity_of(format));
}

fn widened(magnitude: Bits, source: Format, format: Format) -> Bits {
    let rise = bias_of(format) - bias_of(source);
    let shift = clamp(i32(source.fraction) - top_bit(magnitude), 0, rise);
    let bits = (magnitude << (format.fraction - source.fraction + u32(shift)))
        + (Bits(rise - shift) << format.fraction);
    return select(select(bits, Bits(0), magnitude == Bits(0)), infinity_of(format),
                  magnitude >= infinity_of(source));
}

fn resized(bits: Bits, source: Format, format: Format) -> Bits {
    let magnitude = bits & ones(source.bits - 1u);
    var result: Bits;
    if format.bits < source.bits {
        result = narrowed(magnitude, source, format);
    } else {
        result = widened(magnitude, source, format);
    }
    result |= Bits(magnitude > infinity_of(source)) << (format.fraction - 1u);
    return result | ((bits >> (source.bits - 1u)) << (format.bits - 1u));
}

fn read_bits(i: u32) -> Bits {
    let format = SOURCE;
#if BITS == 64
    if format.bits == 64u {
        return Bits(x[2u * i]) | (Bits(x[2u * i + 1u]) << 32u);
    }
#endif
    let in_word = 32u / format.bits;
    return Bits(x[i / in_word] >> (i % in_word * format.bits)) & ones(format.bits);
}

// A complex number gives its real part.
fn converted(i: u32) -> Bits {
    let source = SOURCE;
    let format = TARGET;
    let bits = read_bits(i * source.numbers);
    if source.kind == FLOAT && format.kind == FLOAT && source.bits != format.bits {
        return resized(bits, source, format);
    }
    let number = decode(bits, source);
    if format.kind == BOOLEAN {
        let last = decode(read_bits((i + 1u) * source.numbers - 1u), source);
        return Bits((number.digits | last.digits) != Bits(0));
    }
    if format.kind == FLOAT {
        return to_float(number, format);
    }
    return to_integer(number, format);
}

// Writes one element, or as many as fill a word.
fn convert(place: u32) {
    let format = TARGET;
    let in_word = max(32u / format.bits, 1u);
    var bits = Bits(0);
    for (var i = 0u; i < in_word; i++) {
        bits |= converted(place * in_word + i) << (i * format.bits);
    }
    let words = max(format.bits * format.numbers / 32u, 1u);
    y[place * words] = u32(bits);
    for (var i = 1u; i < words; i++) {
        y[place * words + i] = select(0u, high_word(bits), i == 1u);
    }
}

@compute @workgroup_size(THREADS)
fn astype(@builtin(global_invocation_id) id: vec3u) {
#ifdef SOURCE_QUADS
    for (var i = 0u; i < 4u * SOURCE_QUADS; i += 4u) {
        let quad = x_quads[id.x * SOURCE_QUADS + i / 4u];
        for (var j = 0u; j < 4u; j++) {
            x[i + j] = quad[j];
        }
    }
    for (var i = 0u; i < 4u * TARGET_QUADS / max(TARGET.bits * TARGET.numbers / 32u, 1u); i++) {
        convert(i);
    }
    for (var i = 0u; i < 4u * TARGET_QUADS; i += 4u) {
        y_quads[id.x * TARGET_QUADS + i / 4u] = vec4(y[i], y[i + 1u], y[i + 2u], y[i + 3u]);
    }
#else
    convert(id.x);
#endif
}
