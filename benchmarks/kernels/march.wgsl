// Sphere-traces a rippled ball over rolling ground, and shades each pixel by the slope it hits.
@group(0) @binding(0) var<storage, read_write> picture: array<f32>;
@group(0) @binding(1) var<uniform> side: u32;

fn scene(p: vec3f) -> f32 {
    let ripple = 0.05 * sin(8 * p.x) * sin(8 * p.y) * sin(8 * p.z);
    let ball = sqrt(dot(p, p)) - 1 + ripple;
    let ground = p.y + 1.2 + 0.1 * sin(2 * p.x) * sin(2 * p.z);
    return min(ball, ground);
}

@compute @workgroup_size(8, 8)
fn march(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= side || id.y >= side {
        return;
    }
    let eye = vec3f(0, 0.3, -3);
    let ray = normalize(vec3f((vec2f(id.xy) + 0.5) / f32(side) * 2 - 1, 1.5));
    var travelled = 0.0;
    var shade = 0.0;
    for (var i = 0; i < 96 && travelled < 20; i++) {
        let p = eye + travelled * ray;
        let gap = scene(p);
        if gap < 0.001 {
            let e = vec2f(0.01, 0);
            let slope = vec3f(scene(p + e.xyy), scene(p + e.yxy), scene(p + e.yyx)) - gap;
            shade = 0.1 + max(dot(normalize(slope), vec3f(0.48, 0.64, -0.6)), 0);
            break;
        }
        travelled += 0.8 * gap;
    }
    picture[id.y * side + id.x] = shade;
}
