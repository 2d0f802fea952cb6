// simdgroup_matrix: an 8x8 matrix of which each lane holds two neighbours in a row.

namespace __kl {

// Metal does not say which lane holds what, but kernels that use thread_elements() rely on this.
constexpr unsigned matrix_row(unsigned lane) { return (lane >> 2 & 4) | (lane >> 1 & 3); }
constexpr unsigned matrix_column(unsigned lane) { return (lane >> 1 & 4) | (lane << 1 & 2); }
constexpr unsigned matrix_lane(unsigned row, unsigned column) {
    return (row & 4) << 2 | (row & 3) << 1 | (column & 4) << 1 | (column & 2) >> 1;
}

/// This lane's two elements of a * b + c.
#if KERNLET_TENSOR_CORES
template <class A, class B>
KERNLET_INLINE float2 matrix_product(vec<A, 2> a, vec<B, 2> b, float2 c) {
    return tensor_cores::product(a, b, c);
}
#elif KERNLET_CUDA
template <class A, class B>
KERNLET_INLINE metal::float2 matrix_product(metal::vec<A, 2> a, metal::vec<B, 2> b,
                                            metal::float2 c) {
    using execution::all_lanes, execution::shuffle_among;
    const unsigned row = matrix_row(execution::lane()), column = matrix_column(execution::lane());
    metal::float2 sum(-0.f);
#pragma unroll
    for (unsigned k = 0; k < 8; k += 2) {
        const metal::float2 left(shuffle_among(all_lanes, a, matrix_lane(row, k)));
        sum += left.x * metal::float2(shuffle_among(all_lanes, b, matrix_lane(k, column)));
        sum += left.y * metal::float2(shuffle_among(all_lanes, b, matrix_lane(k + 1, column)));
    }
    return c + sum;
}
#else
inline void multiply_lanes(execution::Fiber* lanes, unsigned mask) {
    using Row = float __attribute__((vector_size(32)));
    Row matrices[3][8] = {};
    const auto place = [&](int matrix, unsigned lane) {
        return (float*)&matrices[matrix][matrix_row(lane)] + matrix_column(lane);
    };
    for (unsigned lane : execution::Lanes{mask}) {
        for (int matrix = 0; matrix < 3; ++matrix) {
            __builtin_memcpy(place(matrix, lane), (metal::float2*)lanes[lane].record + matrix, 8);
        }
    }
    auto& [a, b, c] = matrices;
    for (int row = 0; row < 8; ++row) {
        // Apart from the sum so far, so that a long product rounds that once in eight steps.
        Row sum = a[row][0] * b[0];
        for (int k = 1; k < 8; ++k) {
            sum += a[row][k] * b[k];
        }
        c[row] += sum;
    }
    for (unsigned lane : execution::Lanes{mask}) {
        __builtin_memcpy(lanes[lane].record, place(2, lane), 8);
    }
}

template <class A, class B>
KERNLET_INLINE metal::float2 matrix_product(metal::vec<A, 2> a, metal::vec<B, 2> b,
                                            metal::float2 c) {
    metal::float2 record[3] = {metal::float2(a), metal::float2(b), c};
    execution::meet(record, multiply_lanes);
    return record[0];
}
#endif

/// This lane's two elements of a matrix that lies in memory by rows.
template <class T>
KERNLET_INLINE auto& own_pair(T* matrix, unsigned long stride, metal::ulong2 origin) {
    const unsigned row = matrix_row(execution::lane()), column = matrix_column(execution::lane());
    return *(packed_vec<remove_cv_t<T>, 2>*)(matrix + (origin.y + row) * stride + origin.x +
                                             column);
}

/// Calls `move` with this lane's two elements of a matrix in memory. That matrix belongs to all
/// lanes, so what any did before is seen, and what any does next comes after.
template <class T, class Move>
KERNLET_INLINE void move_elements(T* matrix, unsigned long stride, metal::ulong2 origin,
                                  bool transposed, Move move) {
    const unsigned row = matrix_row(execution::lane()), column = matrix_column(execution::lane());
    T* const first = matrix + (origin.y + (transposed ? column : row)) * stride + origin.x +
                     (transposed ? row : column);
    T* const second = first + (transposed ? stride : 1);
    execution::in_lockstep([=] { move(*first, *second); });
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
        const unsigned row = __kl::matrix_row(execution::lane());
        const unsigned column = __kl::matrix_column(execution::lane());
        __elements =
            storage_type(row == column ? T(value) : T(0), row == column + 1 ? T(value) : T(0));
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
    result.__elements = vec<T, 2>(T(value));
    return result;
}

template <class T>
KERNLET_INLINE void simdgroup_load(simdgroup_matrix<T, 8, 8>& matrix, const T* from,
                                   ulong stride = 8, ulong2 origin = ulong2(0),
                                   bool transposed = false) {
#if KERNLET_CUDA
    // Neighbours in a row take one access, so a transposed matrix is read so too if tensor cores
    // can turn it afterwards.
    constexpr bool turns = KERNLET_TENSOR_CORES && sizeof(T) == 2;
    if (!transposed || turns) {
        __syncwarp();
        vec<T, 2> pair = __kl::read_at_once(__kl::own_pair(from, stride, origin));
        asm volatile("" ::: "memory");
#if KERNLET_TENSOR_CORES
        if constexpr (turns) {
            pair = transposed ? __kl::tensor_cores::transposed(pair) : pair;
        }
#endif
        matrix.__elements = pair;
        return;
    }
#endif
    // Through a copy, so that the matrix itself can stay in registers.
    vec<T, 2> loaded;
    __kl::move_elements(from, stride, origin, transposed,
                        [&](T first, T second) { loaded = vec<T, 2>(first, second); });
    matrix.__elements = loaded;
}

template <class T>
KERNLET_INLINE void simdgroup_store(simdgroup_matrix<T, 8, 8> matrix, T* to, ulong stride = 8,
                                    ulong2 origin = ulong2(0), bool transposed = false) {
#if KERNLET_CUDA
    if (!transposed) {
        return execution::in_lockstep([&] {
            __kl::write_at_once<packed_vec<T, 2>>(__kl::own_pair(to, stride, origin),
                                                  matrix.__elements);
        });
    }
#endif
    __kl::move_elements(to, stride, origin, transposed, [=](T& first, T& second) {
        first = matrix.__elements.x;
        second = matrix.__elements.y;
    });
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
