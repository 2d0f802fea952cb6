// One explicit step of the heat equation. The plate's rim keeps its temperature.
struct Plate { nx: u32, ny: u32, rate: f32 }

@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
@group(0) @binding(2) var<uniform> plate: Plate;

@compute @workgroup_size(16, 16)
fn diffuse(@builtin(global_invocation_id) id: vec3u) {
    let x = id.x;
    let y = id.y;
    let nx = plate.nx;
    if x == 0 || y == 0 || x >= nx - 1 || y >= plate.ny - 1 {
        return;
    }
    let i = y * nx + x;
    let around = before[i - 1] + before[i + 1] + before[i - nx] + before[i + nx];
    after[i] = before[i] + plate.rate * (around - 4 * before[i]);
}
