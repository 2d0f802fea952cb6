// The uint32 parameters of one launch of c = a @ b, for WGSL, GLSL and C++ alike.
//
// `matrices` products of m x k by k x n. k is cut into `parts` runs of `run` steps, and c gets
// the sums of each. The rest count the elements from one row, column, step along k, matrix or part
// to the next.
// clang-format off
#define PARAMS(F) \
    F(matrices) F(m) F(n) F(k) \
    F(parts) F(run) \
    F(a_row) F(a_step) F(a_matrix) \
    F(b_column) F(b_step) F(b_matrix) \
    F(c_row) F(c_column) F(c_matrix) F(c_part)
// clang-format on
