// Copies the caches, up to the end of a batch, into matrices with a row for each position.
enable f16;
#include "cache.wgsl"

@group(0) @binding(0) var<storage, read> position: u32;
@group(0) @binding(1) var<uniform> count: u32;
@group(0) @binding(2) var<storage, read> keys: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read_write> plain_keys: array<vec2h>;
@group(0) @binding(5) var<storage, read_write> plain_values: array<vec2h>;

@compute @workgroup_size(32, 4)
fn gather(@builtin(global_invocation_id) id: vec3u) {
    if id.x < KEYS && id.y < position + count {
        plain_keys[id.y * KEYS + id.x] = vec2h(unpack2x16float(keys[key_place(id.y, id.x)]));
        plain_values[id.y * KEYS + id.x] = vec2h(unpack2x16float(values[value_place(id.y, id.x)]));
    }
}
