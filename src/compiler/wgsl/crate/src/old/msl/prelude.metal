// What the corrected text of naga's MSL relies on.

// An array whose elements lie Stride bytes apart. With a Length of 1 it may be runtime-sized, so
// it is indexed as bytes, of which no compiler assumes a bound.
template <class T, uint Length, uint Stride> struct alignas(T) Strided {
    uchar bytes[ulong(Length) * Stride];

    Strided() = default;
    template <class... Rest> Strided(T first, Rest... rest) : bytes{} {
        const T values[] = {first, T(rest)...};
        for (uint i = 0; i <= sizeof...(rest); ++i) {
            (*this)[i] = values[i];
        }
    }
    thread T& operator[](uint i) { return *(thread T*)((thread uchar*)this + ulong(i) * Stride); }
    thread const T& operator[](uint i) const {
        return *(thread const T*)((thread const uchar*)this + ulong(i) * Stride);
    }
};

// Indices have 32 bits, so a longer array counts as the longest that they reach.
inline uint element_count(ulong bytes, ulong offset, ulong stride) {
    const ulong count = bytes < offset ? 0 : (bytes - offset) / stride;
    return count > 0xFFFFFFFFu ? 0xFFFFFFFFu : uint(count);
}
