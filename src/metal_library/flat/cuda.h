// One thread of a generated kernel on an NVIDIA GPU.

namespace kernlet::flat {

template <class To, class From> KERNLET_INLINE To as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
template <class To, class From> KERNLET_INLINE To convert(From from) { return from; }
template <class T> KERNLET_INLINE T select(bool condition, T a, T b) { return condition ? a : b; }
KERNLET_INLINE void group_fence() { __threadfence_block(); }
KERNLET_INLINE void device_fence() { fence(); }

KERNLET_INLINE Place place(const Grid& grid, Index3 groups, Index3 group) {
    const Index3 size{KERNLET_GROUP_SIZE};
    const Index3 local{size.x > 1 ? threadIdx.x : 0, size.y > 1 ? threadIdx.y : 0,
                       size.z > 1 ? threadIdx.z : 0};
    __builtin_assume(local.x < size.x);
    __builtin_assume(local.y < size.y);
    __builtin_assume(local.z < size.z);
    return {group, local, local.x + size.x * (local.y + size.y * local.z), groups, grid.wanted};
}

/// A buffer, or a value that came in its slot. A small one is copied, so that it can live in
/// registers.
template <u32 capacity, u32 alignment> struct Argument {
    static constexpr bool copied = capacity != 0 && capacity <= 64;
    using Copy = Many<u8, copied ? capacity : 1, alignment>;

    const Buffer& buffer;
    Copy copy;

    KERNLET_INLINE explicit Argument(const Buffer& slot) : buffer(slot) {
        if constexpr (copied) {
            copy = *(const Copy*)(&buffer + 1);
            if (buffer.data) {
                copy = *(const Copy*)buffer.data;
            }
        }
    }
    KERNLET_INLINE u8* data() const {
        return bytes(copied                          ? (const void*)&copy
                     : capacity != 0 && !buffer.data ? &buffer + 1
                                                     : buffer.data);
    }
    template <u64 offset, u64 stride> KERNLET_INLINE u32 length() const {
#ifndef KERNLET_GRID_LOOP
        if constexpr (stride >= alignment && offset == 0) {
            return u32(buffer.size / stride);
        }
#endif
        return element_count<offset, stride>(buffer.size);
    }
};

} // namespace kernlet::flat
