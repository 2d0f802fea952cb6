// c = a @ b where c has too few rows or columns to fill a tile. LANES threads share each element.
// With ALONG_K they are neighbours, which suits reading a. Otherwise neighbours take neighbouring
// elements, which suits reading b.
alias Stored = f32;
#include "matmul_params.wgsl"

const ELEMENTS = 256u / LANES;

var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn matmul_thin(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let lane = select(thread / ELEMENTS, thread % LANES, ALONG_K);
    let element = group.x * ELEMENTS + select(thread % ELEMENTS, thread / LANES, ALONG_K);
    let matrix = element / params.n / params.m;
    let row_index = element / params.n % params.m;
    let row = matrix * params.a_matrix + row_index * params.a_row + params.k_start;
    let column = matrix * params.b_matrix + element % params.n;
    let count = select(0u, params.k_count, element < arrayLength(&c));

    var sums = vec4f();
    var k = lane;
    for (; k + 3u * LANES < count; k += 4u * LANES) {
        let i = row + k + vec4u(0, 1, 2, 3) * LANES;
        let j = column + (k + vec4u(0, 1, 2, 3) * LANES) * params.n;
        sums += vec4f(a[i.x], a[i.y], a[i.z], a[i.w]) * vec4f(b[j.x], b[j.y], b[j.z], b[j.w]);
    }
    var total = (sums.x + sums.y) + (sums.z + sums.w);
    for (; k < count; k += LANES) {
        total += a[row + k] * b[column + k * params.n];
    }

#if LANES > 1
    for (var width = LANES / 2u; width > 0u; width /= 2u) {
        if lane < 2u * width {
            partial[thread] = total;
        }
        workgroupBarrier();
        if lane < width {
            total += partial[thread + width * select(ELEMENTS, 1u, ALONG_K)];
        }
    }
#endif
    if lane == 0u {
        c[element] = total + select(0.0, c[element], params.k_start > 0u);
    }
}
