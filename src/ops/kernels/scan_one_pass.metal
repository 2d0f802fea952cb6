// A cumulative sum that reads and writes each element once.
//
// Tiles publish their totals in a tree with 32 children a node, and a tile adds up the nodes to
// the left of its path. The order of the additions is fixed, so floats give the same bits each run.
//
// A tile waits for earlier tiles. It takes its number when it starts, so those have started too;
// this needs a device on which a group that has started keeps running.
#include <metal_stdlib>
using namespace metal;

using Quad = vec<T, 4>;

constant constexpr uint simd_groups = THREADS / 32;
constant constexpr uint quads = ITEMS / 4;
constant constexpr uint levels = 5;
constant constexpr ulong published = 1ul << 32;

// For floats -0.0, the only number that leaves every other as it is.
#define ZERO T(-0.0f)

// board[0] counts the tiles that have started. The tree's levels follow, leaves first.
struct Tree {
    device atomic_ulong* board;
    uint tiles;

    device atomic_ulong* node(uint level, uint index) const {
        for (uint below = 0; below < level; ++below) {
            index += (tiles >> 5 * below) + 1;
        }
        return board + 1 + index;
    }

    // The sum of the siblings to the left of the node above `tile`. A whole SIMD group calls it.
    T sum_left(uint level, uint tile, uint lane) const {
        const uint index = tile >> 5 * level;
        const device atomic_ulong* sibling = node(level, index / 32 * 32 + lane);
        ulong word = lane < index % 32 ? 0 : published | as_type<uint>(ZERO);
        while (simd_any(word == 0)) {
            if (word == 0) {
                word = atomic_load_explicit(sibling, memory_order_relaxed);
            }
        }
        return simd_sum(as_type<T>(uint(word)));
    }

    // Publishes the tile's leaf, and every node that it is the last tile of.
    void publish(uint tile, T total, uint lane) const {
        for (uint level = 0;; ++level) {
            const uint index = tile >> 5 * level;
            if (lane == 0) {
                atomic_store_explicit(node(level, index), published | as_type<uint>(total),
                                      memory_order_relaxed);
            }
            if (index % 32 != 31) {
                return;
            }
            total += sum_left(level, tile, lane);
        }
    }
};

static T inclusive_sum(T value, uint lane) {
#pragma unroll
    for (uint distance = 1; distance < 32; distance *= 2) {
        const T before = simd_shuffle_up(value, distance);
        value += lane >= distance ? before : ZERO;
    }
    return value;
}

kernel void clear(device ulong* board, uint i [[thread_position_in_grid]]) { board[i] = 0; }

// `x_quads` is `x` again, without the elements that fill no quad.
[[max_total_threads_per_threadgroup(THREADS)]]
kernel void scan_one_pass(const device T* x, const device Quad* x_quads, device T* sums,
                          device atomic_ulong* board, constant ulong& length,
                          uint tiles [[threadgroups_per_grid]],
                          uint simd_group [[simdgroup_index_in_threadgroup]],
                          uint lane [[thread_index_in_simdgroup]]) {
    threadgroup uint ticket;
    threadgroup T simd_totals[simd_groups];
    threadgroup T left[levels];

    if (simd_group == 0 && lane == 0) {
        ticket = uint(atomic_fetch_add_explicit(board, 1, memory_order_relaxed));
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    const uint tile = ticket;
    const bool whole = ulong(tile + 1) * (THREADS * ITEMS) <= length;
    const ulong first_quad = (ulong(tile) * simd_groups + simd_group) * (32 * quads) + lane;

    Quad own[quads];
    if (whole) {
#pragma unroll
        for (uint q = 0; q < quads; ++q) {
            own[q] = x_quads[first_quad + 32 * q];
        }
    } else {
#pragma unroll
        for (uint item = 0; item < ITEMS; ++item) {
            const ulong i = first_quad * 4 + item / 4 * 128 + item % 4;
            own[item / 4][item % 4] = i < length ? x[i] : ZERO;
        }
    }

    T total = ZERO;
#pragma unroll
    for (uint q = 0; q < quads; ++q) {
        own[q].y += own[q].x;
        own[q].z += own[q].y;
        own[q].w += own[q].z;
        const T through = total + inclusive_sum(own[q].w, lane);
        const T before = simd_shuffle_up(through, 1);
        own[q] += lane == 0 ? total : before;
        total = simd_broadcast(through, 31);
    }
    if (lane == 0) {
        simd_totals[simd_group] = total;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);

    T before = ZERO;
    for (uint other = 0; other < simd_groups - 1; ++other) {
        before += other < simd_group ? simd_totals[other] : ZERO;
    }
    const Tree tree{board, tiles};
    static_assert(levels < simd_groups, "each level has a SIMD group, and the last one publishes");
    if (simd_group == simd_groups - 1) {
        tree.publish(tile, before + total, lane);
    } else if (simd_group < levels) {
        const T sum = tree.sum_left(simd_group, tile, lane);
        if (lane == 0) {
            left[simd_group] = sum;
        }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint level = 0; level < levels; ++level) {
        before += left[level];
    }

    if (whole) {
#pragma unroll
        for (uint q = 0; q < quads; ++q) {
            reinterpret_cast<device Quad*>(sums)[first_quad + 32 * q] = own[q] + before;
        }
    } else {
#pragma unroll
        for (uint item = 0; item < ITEMS; ++item) {
            const ulong i = first_quad * 4 + item / 4 * 128 + item % 4;
            if (i < length) {
                sums[i] = own[item / 4][item % 4] + before;
            }
        }
    }
}
