// Converts between float16 and float32.
enable f16;

@group(0) @binding(0) var<storage, read> x: array<FROM>;
@group(0) @binding(1) var<storage, read_write> y: array<TO>;

@compute @workgroup_size(256)
fn convert(@builtin(global_invocation_id) id: vec3u) { y[id.x] = TO(x[id.x]); }
