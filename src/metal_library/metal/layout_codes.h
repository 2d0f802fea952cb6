// How a layout table tells types apart. The host includes this file too.
//
// A type is its code and its size. Then an array, vector or matrix has its length and its element's
// type, and a record has its number and, for each field, the offset and the type.

namespace layout_codes {
enum : unsigned {
    boolean,
    // Each of these two is followed by the types of 2, 4 and 8 bytes.
    int8,
    uint8 = int8 + 4,
    float16 = uint8 + 4,
    bfloat16,
    float32,
    array,
    vector,
    packed_vector,
    matrix,
    record,
};
} // namespace layout_codes
