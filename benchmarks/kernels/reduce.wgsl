// The sum of each 256 numbers, by a tree with a barrier at every level.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn reduce(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    partial[local] = x[group.x * 256 + local];
    for (var half = 128u; half > 0; half /= 2) {
        workgroupBarrier();
        if local < half {
            partial[local] += partial[local + half];
        }
    }
    if local == 0 {
        sums[group.x] = partial[0];
    }
}
