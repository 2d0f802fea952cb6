// How many of 256 rounds each point of a square picture takes to escape.
@group(0) @binding(0) var<storage, read_write> rounds: array<u32>;
@group(0) @binding(1) var<uniform> side: u32;

@compute @workgroup_size(16, 16)
fn mandelbrot(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= side || id.y >= side {
        return;
    }
    let c = vec2f(id.xy) * (3 / f32(side)) - vec2f(2, 1.5);
    var z = vec2f();
    var round = 0u;
    for (; round < 256 && dot(z, z) <= 4; round++) {
        z = vec2f(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    }
    rounds[id.y * side + id.x] = round;
}
