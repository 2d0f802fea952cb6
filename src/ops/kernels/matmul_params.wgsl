// One launch of c = a @ b, for a stack of row-major matrices. A launch that starts further along k
// adds to what the one before left in c.
struct Params {
    m: u32,
    n: u32,
    // The stretch of a's rows that this launch covers. b is bound from the first such row.
    k_start: u32,
    k_count: u32,
    // Elements from one row of a to the next, and from one matrix of a and of b to the next.
    a_row: u32,
    a_matrix: u32,
    b_matrix: u32,
}

@group(0) @binding(0) var<storage, read> a: array<Stored>;
@group(0) @binding(1) var<storage, read> b: array<Stored>;
@group(0) @binding(2) var<storage, read_write> c: array<Stored>;
@group(0) @binding(3) var<uniform> params: Params;
