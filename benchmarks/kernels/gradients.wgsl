// The parts of a conjugate-gradient step in float64, for a matrix in compressed sparse rows.
@group(0) @binding(0) var<storage, read> starts: array<u32>;
@group(0) @binding(1) var<storage, read> columns: array<u32>;
@group(0) @binding(2) var<storage, read> values: array<f64>;
@group(0) @binding(3) var<storage, read> a: array<f64>;
@group(0) @binding(4) var<storage, read> b: array<f64>;
@group(0) @binding(5) var<storage, read_write> out: array<f64>;
@group(0) @binding(6) var<storage, read_write> residual: array<f64>;
@group(0) @binding(7) var<storage, read> above: f64;
@group(0) @binding(8) var<storage, read> below: f64;

@compute @workgroup_size(256)
fn multiply(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&out) {
        return;
    }
    var sum = 0.0lf;
    for (var k = starts[id.x]; k < starts[id.x + 1]; k++) {
        sum += values[k] * a[columns[k]];
    }
    out[id.x] = sum;
}

var<workgroup> sums: array<f64, 256>;

// Each group's share of a · b. One group, with ones for b, then adds up the shares.
@compute @workgroup_size(256)
fn inner(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) local: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    var sum = 0.0lf;
    for (var i = id.x; i < arrayLength(&a); i += groups.x * 256) {
        sum += a[i] * b[i];
    }
    sums[local] = sum;
    workgroupBarrier();
    for (var half = 128u; half > 0; half /= 2) {
        if local < half {
            sums[local] += sums[local + half];
        }
        workgroupBarrier();
    }
    if local == 0 {
        out[group.x] = sums[0];
    }
}

// Moves the solution along the direction a, whose product with the matrix is b.
@compute @workgroup_size(256)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) {
        let alpha = above / below;
        out[id.x] += alpha * a[id.x];
        residual[id.x] -= alpha * b[id.x];
    }
}

// Turns the direction towards the residual a.
@compute @workgroup_size(256)
fn turn(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) {
        out[id.x] = a[id.x] + above / below * out[id.x];
    }
}
