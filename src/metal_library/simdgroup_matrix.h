// simdgroup_matrix: an 8x8 matrix of which each lane holds two neighbours in a row.

namespace __kl {

// Metal does not say which lane holds what, but kernels that use thread_elements() rely on this.
constexpr unsigned matrix_row(unsigned lane) { return (lane >> 2 & 4) | (lane >> 1 & 3); }
constexpr unsigned matrix_column(unsigned lane) { return (lane >> 1 & 4) | (lane << 1 & 2); }
constexpr unsigned matrix_lane(unsigned row, unsigned column) {
    return (row & 4) << 2 | (row & 3) << 1 | (column & 4) << 1 | (column & 2) >> 1;
}

/// This lane's two elements of a * b + c. The sum so far is added last, so that a long product
/// rounds it once in eight steps.
template <class A, class B>
KERNLET_INLINE float2 matrix_product(vec<A, 2> a, vec<B, 2> b, float2 c) {
    float2 sum;
    if (intrinsic::can_multiply(a.x, a.y, b.x, b.y)) {
        sum.x = intrinsic::multiply_tiles(a.x, a.y, b.x, b.y, c.x, c.y, &sum.y);
        return sum;
    }
    const uint row = matrix_row(lane()), column = matrix_column(lane());
    // A GPU moves two halves at once, and the CPU converts them more slowly than it moves them.
    const auto from = [](auto pair, uint lane) {
        return intrinsic::is_cpu()
                   ? float2(from_lane(float(pair.x), lane), from_lane(float(pair.y), lane))
                   : float2(from_lane(pair, lane));
    };
    const auto step = [&](uint k) {
        const float2 left = from(a, matrix_lane(row, k));
        const float2 upper = from(b, matrix_lane(k, column)),
                     lower = from(b, matrix_lane(k + 1, column));
        sum.x = (k == 0 ? left.x * upper.x : sum.x + left.x * upper.x) + left.y * lower.x;
        sum.y = (k == 0 ? left.x * upper.y : sum.y + left.x * upper.y) + left.y * lower.y;
    };
    step(0), step(2), step(4), step(6);
    return c + sum;
}

/// Calls `move` with this lane's two elements of a matrix in memory.
template <class T, class Move>
KERNLET_INLINE void move_elements(T* matrix, ulong stride, ulong2 origin, bool transposed,
                                  Move move) {
    const uint row = matrix_row(lane()), column = matrix_column(lane());
    T* const first = matrix + (origin.y + (transposed ? column : row)) * stride + origin.x +
                     (transposed ? row : column);
    move(*first, first[transposed ? stride : 1]);
}

} // namespace __kl

namespace metal {

template <class T, int Columns, int Rows = Columns> struct simdgroup_matrix {
    static_assert(Columns == 8 && Rows == 8, "a simdgroup_matrix has 8 rows and 8 columns");
    using storage_type = vec<T, 2>;

    simdgroup_matrix() = default;
    /// A diagonal matrix.
    template <class U, class = decltype(float(*(U*)nullptr))>
    KERNLET_INLINE explicit simdgroup_matrix(U value) {
        const unsigned row = __kl::matrix_row(__kl::lane());
        const unsigned column = __kl::matrix_column(__kl::lane());
        __elements = storage_type(row == column ? __kl::convert<T>(value) : T(0),
                                  row == column + 1 ? __kl::convert<T>(value) : T(0));
    }

    KERNLET_INLINE storage_type& thread_elements() { return __elements; }
    KERNLET_INLINE const storage_type& thread_elements() const { return __elements; }

    storage_type __elements;
};

using simdgroup_float8x8 = simdgroup_matrix<float, 8, 8>;
using simdgroup_half8x8 = simdgroup_matrix<half, 8, 8>;
using simdgroup_bfloat8x8 = simdgroup_matrix<bfloat, 8, 8>;

template <class T, int Columns, int Rows = Columns, class U>
KERNLET_INLINE simdgroup_matrix<T, Columns, Rows> make_filled_simdgroup_matrix(U value) {
    simdgroup_matrix<T, Columns, Rows> result;
    result.__elements = vec<T, 2>(__kl::convert<T>(value));
    return result;
}

template <class T>
KERNLET_INLINE void simdgroup_load(simdgroup_matrix<T, 8, 8>& matrix, const T* from,
                                   ulong stride = 8, ulong2 origin = ulong2(0),
                                   bool transposed = false) {
    // The matrix belongs to all lanes, so what any did before is seen, and what any does next comes
    // after.
    __kl::intrinsic::lane_barrier(0);
    __kl::move_elements(from, stride, origin, transposed,
                        [&](T first, T second) { matrix.__elements = vec<T, 2>(first, second); });
    if (__kl::intrinsic::has_tensor_cores()) {
        __kl::move_elements(from, stride, origin, !transposed, [&](T first, T second) {
            __kl::intrinsic::note_transposed(matrix.__elements.x, matrix.__elements.y, first,
                                             second);
        });
    }
    __kl::intrinsic::lane_barrier(0);
}

template <class T>
KERNLET_INLINE void simdgroup_store(simdgroup_matrix<T, 8, 8> matrix, T* to, ulong stride = 8,
                                    ulong2 origin = ulong2(0), bool transposed = false) {

    __kl::intrinsic::lane_barrier(0);
    __kl::move_elements(to, stride, origin, transposed, [=](T& first, T& second) {
        first = matrix.__elements.x;
        second = matrix.__elements.y;
    });
    __kl::intrinsic::lane_barrier(0);
}

template <class D, class A, class B, class C>
KERNLET_INLINE void
simdgroup_multiply_accumulate(simdgroup_matrix<D, 8, 8>& d, simdgroup_matrix<A, 8, 8> a,
                              simdgroup_matrix<B, 8, 8> b, simdgroup_matrix<C, 8, 8> c) {
    d.__elements =
        vec<D, 2>(__kl::matrix_product<A, B>(a.__elements, b.__elements, float2(c.__elements)));
}

template <class D, class A, class B>
KERNLET_INLINE void simdgroup_multiply(simdgroup_matrix<D, 8, 8>& d, simdgroup_matrix<A, 8, 8> a,
                                       simdgroup_matrix<B, 8, 8> b) {
    d.__elements = vec<D, 2>(__kl::matrix_product<A, B>(a.__elements, b.__elements, float2(0)));
}

template <class T>
KERNLET_INLINE simdgroup_matrix<T, 8, 8> operator*(simdgroup_matrix<T, 8, 8> a,
                                                   simdgroup_matrix<T, 8, 8> b) {
    simdgroup_multiply(a, a, b);
    return a;
}

} // namespace metal
