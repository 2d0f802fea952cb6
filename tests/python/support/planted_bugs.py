"""Kernels with bugs. `way` picks one, and a comment on the line at fault gives its number and kind.

Each runs as two groups of 64 threads, with x and y of 128 floats. The ways from 100 on are correct,
but look much like a bug.
"""

import re
from typing import NamedTuple

WGSL = """enable subgroups;
struct Pair { first: f32, rest: array<f32, 3> }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> way: u32;
var<workgroup> tile: array<f32, 64>;
var<workgroup> grid: array<array<f32, 8>, 8>;
var<workgroup> total: f32;
var<workgroup> count: atomic<u32>;
var<private> pairs: array<Pair, 2>;

fn neighbour(l: u32) -> f32 {
    return tile[l + 1]; // 6: bounds
}
fn meet() {
    workgroupBarrier(); // 16: barrier
}

@compute @workgroup_size(64)
fn planted(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) l: u32) {
    let i = id.x;
    var own = array(1.0, 2.0, 3.0, 4.0);
    switch way {
    case 0: { y[i] = x[i + 1]; } // 0: bounds
    case 1: { y[i32(i) - 1] = 1; } // 1: bounds
    case 2: { tile[l * 2] = 1; } // 2: bounds
    case 3: { y[i] = own[l]; } // 3: bounds
    case 4: { y[i] = grid[0][l]; } // 4: bounds
    case 5: { y[i] = pairs[1].rest[l % 4]; } // 5: bounds
    case 6: { y[i] = neighbour(l); }
    case 7: { debugAssert(x[i] < 100); } // 7: assert
    case 8: { y[i] = (x[i] - 77) / (x[i] - 77); } // 8: nan
    case 9: {
        tile[l] = x[i];
        y[i] = x[i] + tile[63 - l]; // 9: race
    }
    case 10: { total += x[i]; } // 10: race
    case 11: { y[l] = x[i]; } // 11: race
    case 12: {
        for (var round = 0u; round < 2; round++) {
            tile[l] = x[i] + f32(round);
            workgroupBarrier();
            y[i] += tile[63 - l]; // 12: race
        }
    }
    case 13: {
        y[i] = x[i];
        workgroupBarrier();
        tile[l] = y[127 - i]; // 13: race
    }
    case 14: {
        if l < 16 {
            workgroupBarrier(); // 14: barrier
        }
        y[i] = 1;
    }
    case 15: {
        for (var round = 0u; round <= l / 32; round++) {
            workgroupBarrier(); // 15: barrier
        }
    }
    case 16: { if l % 2 == 0 { meet(); } }
#if LANES
    case 17: { if l % 32 < 16 { y[i] = subgroupShuffle(x[i], 20u); } } // 17: lane
    case 18: { tile[l / 2] = subgroupAdd(x[i]) + x[i]; } // 18: race
    case 104: { y[i] = subgroupShuffleXor(x[i], 1u) + subgroupShuffleDown(x[i], 4u); }
#endif
    case 100: {
        total = 3;
        y[0] = 5;
    }
    case 101: {
        if l >= 40 { return; }
        tile[l] = x[i];
        workgroupBarrier();
        y[i] = tile[39 - l];
    }
    case 102: { y[i] = f32(atomicAdd(&count, 1u)) + tile[5]; }
    case 103: { let at = &y[i + 1]; if i < 127 { *at = 1; } }
    default: {}
    }
}
"""

GLSL = """#version 450
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_basic : enable
#extension GL_EXT_debug_printf : enable
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) uniform Way { uint way; };
shared float tile[64];
shared uint bins[4];
shared uint count;

void main() {
    uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationIndex;
    vec4 v = vec4(x[i]);
    if (way == 0) y[i + 64] = 1; // 0: bounds
    if (way == 1) y[i] = v[l % 5]; // 1: bounds
    if (way == 2) atomicExchange(bins[l % 5], 1u); // 2: bounds
    if (way == 3) debugAssert(i != 70); // 3: assert
    if (way == 4) y[i] = sqrt(100 - x[i]); // 4: nan
    if (way == 5) {
        if (l == 0) count = 0;
        atomicAdd(count, 1u); // 5: race
    }
    if (way == 6) {
        tile[l] = x[i];
        barrier();
        for (uint half_way = 32; half_way > 0; half_way /= 2) {
            if (l < half_way) tile[l] += tile[l + half_way]; // 6: race
        }
    }
    if (way == 7) y[0] += 1; // 7: race
    if (way == 8) {
        if (l < 32) {
            barrier();
        } else {
            barrier(); // 8: barrier
        }
    }
    if (way == 9 && l % 32 != 0) y[i] = subgroupShuffle(x[i], 0u); // 9: lane
#ifndef ZEROED
    if (way == 10) y[i] = tile[l]; // 10: uninitialized
    if (way == 11) y[i] = atomicAdd(bins[l % 4], 1u); // 11: uninitialized
#endif
    if (way == 100) {
        tile[l] = x[i];
        subgroupBarrier();
        y[i] = tile[l ^ 1];
    }
}
"""

MSL = """#include <metal_stdlib>
using namespace metal;
struct Block { float scale; float values[3]; };
constant float table[4] = {1, 2, 3, 4};

float sum(threadgroup const float* items, uint count) {
    float total = 0;
    for (uint i = 0; i < count; ++i) total += items[i]; // 4: bounds
    return total;
}
void fill(thread float* items, int index) {
    items[index] = 1; // 9: bounds on cpu
}

kernel void planted(device const float* x, device float* y, constant uint& way,
                    uint i [[thread_position_in_grid]], uint l [[thread_index_in_threadgroup]]) {
    threadgroup float tile[64];
    threadgroup float4 quads[64];
    threadgroup float total;
    threadgroup atomic_uint bins[4];
    float own[4] = {};
    if (way == 0) y[i] = x[i + 1]; // 0: bounds
    if (way == 1) *(y + i - 1) = 1; // 1: bounds
    if (way == 2) tile[l + 1] = 1; // 2: bounds
    if (way == 3) own[l * 1000] = 1; // 3: bounds
    if (way == 4) {
        tile[l] = 1;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        y[i] = sum(tile, 65);
    }
    if (way == 5) y[i] = table[l]; // 5: bounds
    if (way == 6) y[i] = ((device const Block*)x)[i / 4].values[i % 4]; // 6: bounds
    if (way == 7) y[i] = float4(x[i])[l]; // 7: bounds
    if (way == 8) atomic_store_explicit(&bins[l], 1, memory_order_relaxed); // 8: bounds
    if (way == 9) fill(own, l);
    if (way == 10) assert(x[i] < 100); // 10: assert
    if (way == 11) y[i] = log(100 - x[i]); // 11: nan
    if (way == 12 && i < 32) ((device float4*)y)[i].xy = float2(1, sqrt(-x[i])); // 12: nan
    if (way == 13) {
        tile[l] = x[i];
        y[i] = tile[63 - l]; // 13: race
    }
    if (way == 14) {
        quads[l] = float4(x[i]);
        y[i] = dot(quads[0], 1); // 14: race
    }
    if (way == 15) {
        if (l == 0) total = 0;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        total += x[i]; // 15: race
    }
    if (way == 16 && l == 0) y[0] = i; // 16: race
    if (way == 17) {
        tile[l] = x[i];
        simdgroup_barrier(mem_flags::mem_threadgroup);
        y[i] = tile[l ^ 32]; // 17: race
    }
    if (way == 18) {
        if (l < 60) tile[l] = x[i];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        y[i] = tile[63 - l]; // 18: uninitialized
    }
    if (way == 19) y[i] = tile[l] += x[i]; // 19: uninitialized
    if (way == 20) {
        y[i] = atomic_fetch_add_explicit(bins, 1, memory_order_relaxed); // 20: uninitialized
    }
    if (way == 21) {
        tile[l] = x[i];
        if (l < 32) threadgroup_barrier(mem_flags::mem_threadgroup); // 21: barrier
        y[i] = tile[0];
    }
    if (way == 22 && l % 32 < 16) y[i] = simd_shuffle_down(x[i], 8); // 22: lane

    if (way == 100) {
        total = 3;
        ((device uchar*)y)[i] = 1;
    }
    if (way == 101) {
        if (l >= 40) return;
        tile[l] = x[i];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        threadgroup float* end = &tile[64];
        y[i] = end[-25 - int(l)];
    }
    if (way == 102) {
        tile[l] = x[i];
        simdgroup_barrier(mem_flags::mem_threadgroup);
        y[i] = tile[l ^ 1] + simd_shuffle_down(x[i], 8);
    }
    if (way == 103) { // the last group to arrive reads what the others left
        if (l == 0) {
            y[1 + i] = x[i];
            atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
            if (atomic_fetch_add_explicit((device atomic_uint*)y, 1, memory_order_relaxed) == 1) {
                y[2] = y[1] + y[65];
            }
        }
    }
    if (way == 104) y[i] = own[l % 4];
}
"""


class Bug(NamedTuple):
    language: str
    way: int
    kind: str
    line: int
    needs_cpu: bool

    def __str__(self):
        return f"{self.language}-{self.way}-{self.kind}"


def bugs_in(language, source):
    for line, text in enumerate(source.splitlines(), 1):
        if found := re.search(r"// (\d+): (\w+)( on cpu)?$", text):
            everywhere = found[2] in {"bounds", "assert", "nan"} and not found[3]
            yield Bug(language, int(found[1]), found[2], line, not everywhere)


def correct_ways(source):
    return [int(way) for way in re.findall(r"(?:case|way ==) (1\d\d)", source)]
