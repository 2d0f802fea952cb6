// One D2Q9 lattice-Boltzmann step on a periodic grid: stream, then collide or bounce back.
// The populations are nine planes of ny rows.
struct Lattice { nx: i32, ny: i32, omega: f32 }

@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
@group(0) @binding(2) var<storage, read> solid: array<u32>;
@group(0) @binding(3) var<uniform> lattice: Lattice;

const CX = array(0, 1, 0, -1, 0, 1, -1, -1, 1);
const CY = array(0, 0, 1, 0, -1, 1, 1, -1, -1);
const OPPOSITE = array(0, 3, 4, 1, 2, 7, 8, 5, 6);
const WEIGHT = array(4. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 36, 1. / 36, 1. / 36, 1. / 36);

@compute @workgroup_size(16, 16)
fn flow(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    let nx = lattice.nx;
    let ny = lattice.ny;
    if x >= nx || y >= ny {
        return;
    }
    var f: array<f32, 9>;
    var density = 0.0;
    var momentum = vec2f();
    for (var k = 0; k < 9; k++) {
        let from_x = (x - CX[k] + nx) % nx;
        let from_y = (y - CY[k] + ny) % ny;
        f[k] = before[(k * ny + from_y) * nx + from_x];
        density += f[k];
        momentum += f[k] * vec2f(f32(CX[k]), f32(CY[k]));
    }
    if solid[y * nx + x] != 0 {
        for (var k = 0; k < 9; k++) {
            after[(k * ny + y) * nx + x] = f[OPPOSITE[k]];
        }
        return;
    }
    let u = momentum / density;
    for (var k = 0; k < 9; k++) {
        let cu = 3 * (f32(CX[k]) * u.x + f32(CY[k]) * u.y);
        let settled = WEIGHT[k] * density * (1 + cu + 0.5 * cu * cu - 1.5 * dot(u, u));
        after[(k * ny + y) * nx + x] = f[k] + lattice.omega * (settled - f[k]);
    }
}
