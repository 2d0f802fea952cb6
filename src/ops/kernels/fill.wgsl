// Repeats two words. Each group fills THREADS * ITEMS words.

@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<uniform> pattern: vec2u;

@compute @workgroup_size(THREADS)
fn fill(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let word = select(pattern.x, pattern.y, thread % 2u == 1u);
    for (var item = 0u; item < ITEMS; item++) {
        words[(tile.x * ITEMS + item) * THREADS + thread] = word;
    }
}
