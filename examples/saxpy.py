"""y += a * x, on the best device here."""

import kernlet as kl

saxpy = kl.kernel("""
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<uniform> a: f32;

    @compute @workgroup_size(256)
    fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }
""")

x = kl.array([1.0, 2.0, 3.0])
y = kl.zeros(3)
saxpy(x, y, a=2.0, threads=3)
print(y.numpy())  # [2. 4. 6.]
