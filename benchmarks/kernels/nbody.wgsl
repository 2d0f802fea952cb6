// The pull on each of n bodies (position, mass) from all the others.
@group(0) @binding(0) var<storage, read> bodies: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> pulls: array<vec4f>;
@group(0) @binding(2) var<uniform> n: u32;

fn pull(own: vec3f, other: vec4f) -> vec3f {
    let gap = other.xyz - own;
    let inverse = inverseSqrt(dot(gap, gap) + 0.01);
    return gap * (other.w * inverse * inverse * inverse);
}

@compute @workgroup_size(256)
fn direct(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n {
        return;
    }
    let own = bodies[id.x].xyz;
    var sum = vec3f();
    for (var i = 0u; i < n; i++) {
        sum += pull(own, bodies[i]);
    }
    pulls[id.x] = vec4f(sum, 0);
}

var<workgroup> tile: array<vec4f, 256>;

// For a GPU, with n a multiple of 256.
@compute @workgroup_size(256)
fn tiled(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    let own = bodies[id.x].xyz;
    var sum = vec3f();
    for (var start = 0u; start < n; start += 256) {
        tile[local] = bodies[start + local];
        workgroupBarrier();
        for (var i = 0u; i < 256; i++) {
            sum += pull(own, tile[i]);
        }
        workgroupBarrier();
    }
    pulls[id.x] = vec4f(sum, 0);
}
