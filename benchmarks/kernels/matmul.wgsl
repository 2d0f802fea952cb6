// c = a * b for square matrices whose side is a multiple of 64. A group works out a 64x64 tile of c,
// and a thread 4x4 of that.
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

var<workgroup> a_tile: array<array<f32, 16>, 64>;
var<workgroup> b_tile: array<array<f32, 64>, 16>;

@compute @workgroup_size(16, 16)
fn matmul(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let corner = group.xy * 64;
    var sums: array<array<f32, 4>, 4>;
    for (var start = 0u; start < n; start += 16) {
        for (var i = 0u; i < 64; i += 16) {
            a_tile[local.y + i][local.x] = a[(corner.y + local.y + i) * n + start + local.x];
            b_tile[local.y][local.x + i] = b[(start + local.y) * n + corner.x + local.x + i];
        }
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) {
            for (var i = 0u; i < 4; i++) {
                for (var j = 0u; j < 4; j++) {
                    sums[i][j] += a_tile[local.y + 16 * i][k] * b_tile[k][local.x + 16 * j];
                }
            }
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 4; i++) {
        for (var j = 0u; j < 4; j++) {
            c[(corner.y + local.y + 16 * i) * n + corner.x + local.x + 16 * j] = sums[i][j];
        }
    }
}
