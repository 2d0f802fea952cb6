// What the library needs from an NVIDIA GPU: barriers, lane exchanges and atomics.
// cpu/execution.h has the same interface, and describes it.

#define KERNLET_INLINE __forceinline__
#define KERNLET_GROUP_SHARED __shared__
#define KERNLET_CONSTANT __device__
#define KERNLET_EXPORT extern "C" __device__
#define KERNLET_OFFSETOF(Type, ...) ((unsigned long)__INTADDR__(&((Type*)0)->__VA_ARGS__))

#ifndef KERNLET_MATRIX_LANES
#define KERNLET_MATRIX_LANES 0
#endif

namespace kernlet::execution {

/// The group memory that a launch brings: MSL's `threadgroup` arguments.
extern __shared__ __align__(16) u8 group_memory[];

constexpr u32 all_lanes = 0xffffffff;

KERNLET_INLINE u32 lowest_bit(u32 mask) { return __ffs(mask) - 1; }

#ifdef KERNLET_GRID_LOOP
/// A barrier that threads may reach from different places. Says whether any of them was `busy`.
KERNLET_INLINE bool counting_barrier(bool busy) {
    u32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.or.pred p, 0, p;"
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(any)
                 : "r"(u32(busy))
                 : "memory");
    return any;
}
KERNLET_INLINE void group_barrier() { counting_barrier(true); }
#else
KERNLET_INLINE void group_barrier() { __syncthreads(); }
#endif

KERNLET_INLINE void fence() { __threadfence(); }
/// In cuda/launch.h.
KERNLET_INLINE Thread current_thread();

// Tensor cores deal out the elements of a matrix to other lanes than Apple's GPUs do, and kernels
// rely on Apple's order. The two differ by a rotation of three bits of the lane's number. So with
// KERNLET_MATRIX_LANES the lanes are renumbered, and no element has to move. Only the masks called
// `active` keep the hardware's order.

KERNLET_INLINE u32 hardware_lane(u32 lane) {
    return KERNLET_MATRIX_LANES ? (lane & 17) | (lane & 6) << 1 | (lane & 8) >> 2 : lane;
}
KERNLET_INLINE u32 lane() {
#if KERNLET_MATRIX_LANES
    return (threadIdx.x & 17) | (threadIdx.x & 12) >> 1 | (threadIdx.x & 2) << 2;
#else
    u32 index;
    asm("mov.u32 %0, %%laneid;" : "=r"(index));
    return index;
#endif
}
KERNLET_INLINE u32 lanes_of(u32 active) {
    const auto exchange = [](u32 mask, u32 lower, u32 distance) {
        const u32 differing = (mask ^ mask >> distance) & lower;
        return mask ^ differing ^ differing << distance;
    };
    return KERNLET_MATRIX_LANES ? exchange(exchange(active, 0x0c0c0c0c, 2), 0x00f000f0, 4) : active;
}

KERNLET_INLINE void lane_barrier() { __syncwarp(__activemask()); }
/// Only matrices use it, which need all the lanes.
template <class Action> KERNLET_INLINE void in_lockstep(Action action) {
    __syncwarp();
    action();
    __syncwarp();
}
KERNLET_INLINE u32 ballot(bool vote) { return lanes_of(__ballot_sync(__activemask(), vote)); }

template <class T>
KERNLET_INLINE T shuffle_among(u32 active, T value, u32 source, bool zero = false) {
    u32 words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (u32& word : words) {
        word = __shfl_sync(active, word, hardware_lane(source));
        word = zero ? 0 : word;
    }
    memcpy(&value, words, sizeof(T));
    return value;
}

template <class T> KERNLET_INLINE T shuffle(T value, u32 source) {
    const u32 active = __activemask();
    return shuffle_among(active, value, source, !(active >> hardware_lane(source) & 1));
}

/// Combines `total` with the values of the lanes in `wanted`, one by one: for a partial warp.
template <class Op, class T> KERNLET_INLINE T gather(u32 active, u32 wanted, T value, T total) {
#pragma unroll 1
    for (u32 rest = lanes_of(active); rest != 0; rest &= rest - 1) {
        const T other = shuffle_among(active, value, lowest_bit(rest));
        if (wanted >> lowest_bit(rest) & 1) {
            total = Op::apply(total, other);
        }
    }
    return total;
}

template <u32 width> KERNLET_INLINE u32 own_run() {
    return all_lanes >> (32 - width) << (lane() / width * width);
}

template <class Op, u32 width, class T> KERNLET_INLINE T reduce(T value) {
    const u32 active = __activemask();
    if (active != all_lanes) {
        const u32 members = lanes_of(active) & own_run<width>();
        const T first = shuffle_among(active, value, lowest_bit(members));
        return gather<Op>(active, members & (members - 1), value, first);
    }
#pragma unroll
    for (u32 distance = width / 2; distance != 0; distance /= 2) {
        value = Op::apply(value, shuffle_among(all_lanes, value, lane() ^ distance));
    }
    return value;
}

template <class Op, u32 width, class T> KERNLET_INLINE T scan(T value, T identity) {
    const u32 active = __activemask();
    if (active != all_lanes) {
        return gather<Op>(active, own_run<width>() & ((1u << lane()) - 1), value, identity);
    }
#pragma unroll
    for (u32 distance = 1; distance < width; distance *= 2) {
        const T before = shuffle_among(all_lanes, value, lane() - distance);
        if (lane() % width >= distance) {
            value = Op::apply(before, value);
        }
    }
    const T before = shuffle_among(all_lanes, value, lane() - 1);
    return lane() % width == 0 ? identity : before;
}

/// The type of the same size and sign that CUDA's atomic functions take.
template <class T> struct Native { using Type = T; };
template <> struct Native<long> { using Type = long long; };
template <> struct Native<unsigned long> { using Type = u64; };
template <u32 size> struct Word { using Type = u32; };
template <> struct Word<8> { using Type = u64; };

template <class T> KERNLET_INLINE T atomic_load(const T* at) { return *(const volatile T*)at; }
template <class T> KERNLET_INLINE void atomic_store(T* at, T value) { *(volatile T*)at = value; }
template <class T> KERNLET_INLINE T atomic_compare_swap(T* at, T expected, T value) {
    using Bits = typename Word<sizeof(T)>::Type;
    return T(atomicCAS((Bits*)at, Bits(expected), Bits(value)));
}

#define KERNLET_ATOMIC(name, function, ...)                                                        \
    template <class T> KERNLET_INLINE T atomic_##name(T* at, T value) {                            \
        using Operand = typename __VA_ARGS__::Type;                                                \
        return T(function((Operand*)at, Operand(value)));                                          \
    }
KERNLET_ATOMIC(swap, atomicExch, Word<sizeof(T)>)
KERNLET_ATOMIC(add, atomicAdd, Word<sizeof(T)>)
KERNLET_ATOMIC(and, atomicAnd, Word<sizeof(T)>)
KERNLET_ATOMIC(or, atomicOr, Word<sizeof(T)>)
KERNLET_ATOMIC(xor, atomicXor, Word<sizeof(T)>)
KERNLET_ATOMIC(min, atomicMin, Native<T>)
KERNLET_ATOMIC(max, atomicMax, Native<T>)
#undef KERNLET_ATOMIC

KERNLET_INLINE float atomic_add(float* at, float value) { return atomicAdd(at, value); }

// There are no atomics on bytes, but a bool is one bit of the word that holds it.
KERNLET_INLINE bool atomic_swap(bool* at, bool value) {
    u32* const word = (u32*)(at - u64(at) % 4);
    const u32 bit = 1u << u64(at) % 4 * 8;
    return (value ? atomicOr(word, bit) : atomicAnd(word, ~bit)) & bit;
}
KERNLET_INLINE bool atomic_compare_swap(bool* at, bool expected, bool value) {
    return expected == value ? atomic_load(at) : atomic_swap(at, value);
}

} // namespace kernlet::execution
