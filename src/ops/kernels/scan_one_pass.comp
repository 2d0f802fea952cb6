#version 450
// A cumulative sum that reads and writes each element once. It is GLSL, since WGSL cannot look at
// one buffer as elements and as quads. A subgroup has 32 threads.
//
// Tiles publish their totals in a tree with 32 children a node, and a tile adds up the nodes to
// the left of its path. The order of the additions is fixed, so floats give the same bits each run.
//
// A tile waits for earlier tiles. It takes its number when it starts, so those have started too;
// this needs a device on which a group that has started keeps running.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

#if IS_FLOAT
#define T float
#define Quad vec4
#define to_bits floatBitsToUint
#define from_bits uintBitsToFloat
// The only number that leaves every other as it is.
#define ZERO (-0.0)
#else
#define T uint
#define Quad uvec4
#define to_bits uint
#define from_bits uint
#define ZERO 0u
#endif
#define RELAXED gl_ScopeDevice, 0, gl_SemanticsRelaxed

layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer Input { T x[]; };
layout(binding = 0) readonly buffer InputQuads { Quad x_quads[]; };
layout(binding = 1) writeonly buffer Output { T sums[]; };
layout(binding = 1) writeonly buffer OutputQuads { Quad sum_quads[]; };
// board[0] counts the tiles that have started. The tree's levels follow, leaves first.
layout(binding = 2) buffer Board { uint64_t board[]; };

const uint subgroups = THREADS / 32, quads = ITEMS / 4, levels = 5;
const uint64_t published = 1ul << 32;

shared uint ticket;
shared T totals[subgroups], left[levels];

uint node(uint level, uint index) {
    for (uint below = 0; below < level; ++below) {
        index += (gl_NumWorkGroups.x >> 5 * below) + 1;
    }
    return 1 + index;
}

// The sum of the siblings to the left of the node above `tile`. A whole subgroup calls it.
T sum_left(uint level, uint tile, uint lane) {
    const uint index = tile >> 5 * level, sibling = node(level, index / 32 * 32 + lane);
    uint64_t word = lane < index % 32 ? 0ul : published | to_bits(ZERO);
    while (subgroupAny(word == 0)) {
        if (word == 0) {
            word = atomicLoad(board[sibling], RELAXED);
        }
    }
    return subgroupAdd(from_bits(uint(word)));
}

// Publishes the tile's leaf, and every node that it is the last tile of.
void publish(uint tile, T total, uint lane) {
    for (uint level = 0;; ++level) {
        const uint index = tile >> 5 * level;
        if (lane == 0) {
            atomicStore(board[node(level, index)], published | to_bits(total), RELAXED);
        }
        if (index % 32 != 31) {
            return;
        }
        total += sum_left(level, tile, lane);
    }
}

T inclusive_sum(T value, uint lane) {
    [[unroll]] for (uint distance = 1; distance < 32; distance *= 2) {
        const T before = subgroupShuffle(value, (lane - distance) % 32);
        value += lane >= distance ? before : ZERO;
    }
    return value;
}

void main() {
    const uint subgroup = gl_LocalInvocationIndex / 32, lane = gl_LocalInvocationIndex % 32;
    if (gl_LocalInvocationIndex == 0) {
        ticket = uint(atomicAdd(board[0], 1ul));
    }
    barrier();
    // A binding takes the type of the block that is used first.
    const uint tile = ticket, length = min(x.length(), sums.length());
    const bool whole = tile < length / (THREADS * ITEMS);
    const uint first_quad = (tile * subgroups + subgroup) * (32 * quads) + lane;

    Quad own[quads];
    if (whole) {
        [[unroll]] for (uint q = 0; q < quads; ++q) {
            own[q] = x_quads[first_quad + 32 * q];
        }
    } else {
        [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
            const uint i = first_quad * 4 + item / 4 * 128 + item % 4;
            own[item / 4][item % 4] = i < length ? x[i] : ZERO;
        }
    }

    T total = ZERO;
    [[unroll]] for (uint q = 0; q < quads; ++q) {
        own[q].y += own[q].x;
        own[q].z += own[q].y;
        own[q].w += own[q].z;
        const T through = total + inclusive_sum(own[q].w, lane);
        const T before = subgroupShuffle(through, (lane - 1) % 32);
        own[q] += lane == 0 ? total : before;
        total = subgroupShuffle(through, 31);
    }
    if (lane == 0) {
        totals[subgroup] = total;
    }
    barrier();

    T before = ZERO;
    for (uint other = 0; other < subgroups - 1; ++other) {
        before += other < subgroup ? totals[other] : ZERO;
    }
    // Each level has a subgroup, and the last one publishes.
    if (subgroup == subgroups - 1) {
        publish(tile, before + total, lane);
    } else if (subgroup < levels) {
        const T sum = sum_left(subgroup, tile, lane);
        if (lane == 0) {
            left[subgroup] = sum;
        }
    }
    barrier();
    for (uint level = 0; level < levels; ++level) {
        before += left[level];
    }

    if (whole) {
        [[unroll]] for (uint q = 0; q < quads; ++q) {
            sum_quads[first_quad + 32 * q] = own[q] + before;
        }
    } else {
        [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
            const uint i = first_quad * 4 + item / 4 * 128 + item % 4;
            if (i < length) {
                sums[i] = own[item / 4][item % 4] + before;
            }
        }
    }
}
