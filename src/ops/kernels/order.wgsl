// NumPy's order of 32-bit numbers, as the order of unsigned keys. One of FLOAT32, INT32 and UINT32
// is defined. All of this works on bits, as Vulkan lets a driver assume that no float is a NaN.

const SIGN = 0x80000000u;

#ifdef FLOAT32
fn is_nan(bits: u32) -> bool { return (bits & ~SIGN) > 0x7f800000u; }
fn to_key(bits: u32) -> u32 { return bits ^ (u32(bitcast<i32>(bits) >> 31u) | SIGN); }
fn from_key(key: u32) -> u32 { return select(~key, key ^ SIGN, key >= SIGN); }
#else
fn is_nan(bits: u32) -> bool { return false; }
#ifdef INT32
fn to_key(bits: u32) -> u32 { return bits ^ SIGN; }
#else
fn to_key(bits: u32) -> u32 { return bits; }
#endif
fn from_key(key: u32) -> u32 { return to_key(key); }
#endif

// For a float, both ends of the keys are NaNs.
const LAST_KEY = 0xffffffffu;
