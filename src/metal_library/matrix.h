// <metal_matrix>: columns that are vectors.

namespace __kl {
/// The matrix R whose column c is `f(c)`.
template <class R, class F> KERNLET_INLINE constexpr R by_columns(F f) {
    if constexpr (R::__columns == 2) {
        return {f(0), f(1)};
    } else if constexpr (R::__columns == 3) {
        return {f(0), f(1), f(2)};
    } else {
        return {f(0), f(1), f(2), f(3)};
    }
}

/// The vector of N lanes whose lane i is `f(i)`.
template <class T, int N, class F> KERNLET_INLINE constexpr vector<T, N> by_lanes(F f) {
    return each<vector<T, N>>(f, int4(0, 1, 2, 3));
}

template <class S> using if_number = enable_if_t<rank<S> != no_number, int>;

namespace values {
template <class T, int C, int R> struct matrix {
    using __column = vector<T, R>;
    static constexpr int __columns = C;

    __column columns[C];

    matrix() = default;
    template <int K = C, enable_if_t<K == 2, int> = 0>
    KERNLET_INLINE constexpr matrix(__column a, __column b) : columns{a, b} {}
    template <int K = C, enable_if_t<K == 3, int> = 0>
    KERNLET_INLINE constexpr matrix(__column a, __column b, __column c) : columns{a, b, c} {}
    template <int K = C, enable_if_t<K == 4, int> = 0>
    KERNLET_INLINE constexpr matrix(__column a, __column b, __column c, __column d)
        : columns{a, b, c, d} {}

    template <class S, if_number<S> = 0>
    KERNLET_INLINE constexpr matrix(S diagonal)
        : matrix(by_columns<matrix>([=](int c) {
              return by_lanes<T, R>([=](int r) { return r == c ? T(diagonal) : T(0); });
          })) {}
    template <class... S, enable_if_t<sizeof...(S) == C * R && (rank<S> && ...), int> = 0>
    KERNLET_INLINE constexpr matrix(S... scalars) : columns{} {
        const T all[] = {T(scalars)...};
        for (int c = 0; c < C; ++c) {
            columns[c] = by_lanes<T, R>([&](int r) { return all[c * R + r]; });
        }
    }
    template <class U>
    KERNLET_INLINE constexpr explicit matrix(const matrix<U, C, R>& from)
        : matrix(by_columns<matrix>([&](int c) { return __column(from[c]); })) {}

    KERNLET_INLINE constexpr __column& operator[](long c) { return columns[c]; }
    KERNLET_INLINE constexpr const __column& operator[](long c) const { return columns[c]; }
};

#define KERNLET_MATRIX template <class T, int C, int R> KERNLET_INLINE constexpr
#define KERNLET_SCALED_MATRIX                                                                      \
    template <class T, int C, int R, class S, if_number<S> = 0> KERNLET_INLINE constexpr

KERNLET_MATRIX auto operator+(const matrix<T, C, R>& a, const matrix<T, C, R>& b) {
    return by_columns<matrix<T, C, R>>([&](int c) { return a[c] + b[c]; });
}
KERNLET_MATRIX auto operator-(const matrix<T, C, R>& a, const matrix<T, C, R>& b) {
    return by_columns<matrix<T, C, R>>([&](int c) { return a[c] - b[c]; });
}
KERNLET_MATRIX auto operator-(const matrix<T, C, R>& a) {
    return by_columns<matrix<T, C, R>>([&](int c) { return -a[c]; });
}
KERNLET_MATRIX bool operator==(const matrix<T, C, R>& a, const matrix<T, C, R>& b) {
    return metal::all(by_lanes<bool, C>([&](int c) { return metal::all(a[c] == b[c]); }));
}
KERNLET_MATRIX bool operator!=(const matrix<T, C, R>& a, const matrix<T, C, R>& b) {
    return !(a == b);
}
KERNLET_SCALED_MATRIX auto operator*(const matrix<T, C, R>& a, S scale) {
    return by_columns<matrix<T, C, R>>([&](int c) { return a[c] * scale; });
}
KERNLET_SCALED_MATRIX auto operator*(S scale, const matrix<T, C, R>& a) { return a * scale; }
KERNLET_SCALED_MATRIX auto operator/(const matrix<T, C, R>& a, S scale) {
    return by_columns<matrix<T, C, R>>([&](int c) { return a[c] / scale; });
}

template <class T, int C, int R, bool Packed>
KERNLET_INLINE constexpr vector<T, R> operator*(const matrix<T, C, R>& m, vector<T, C, Packed> v) {
    vector<T, R> sum = m[0] * v.x + m[1] * v.y;
    if constexpr (C > 2) {
        sum += m[2] * v.z;
    }
    if constexpr (C > 3) {
        sum += m[3] * v.w;
    }
    return sum;
}
template <class T, int C, int R, bool Packed>
KERNLET_INLINE constexpr vector<T, C> operator*(vector<T, R, Packed> v, const matrix<T, C, R>& m) {
    return by_lanes<T, C>([&](int c) { return metal::dot(v, m[c]); });
}
template <class T, int C, int K, int R>
KERNLET_INLINE constexpr auto operator*(const matrix<T, K, R>& a, const matrix<T, C, K>& b) {
    return by_columns<matrix<T, C, R>>([&](int c) { return a * b[c]; });
}

#define KERNLET_MATRIX_ASSIGNMENT(op)                                                              \
    template <class T, int C, int R, class B>                                                      \
    KERNLET_INLINE constexpr auto operator op##=(matrix<T, C, R>& a, const B& b)                   \
        ->decltype(a = a op b) {                                                                   \
        return a = a op b;                                                                         \
    }
KERNLET_MATRIX_ASSIGNMENT(+)
KERNLET_MATRIX_ASSIGNMENT(-)
KERNLET_MATRIX_ASSIGNMENT(*)
KERNLET_MATRIX_ASSIGNMENT(/)
} // namespace values
} // namespace __kl

namespace __types {
using __kl::values::matrix;
#define KERNLET_MATRICES(T, C)                                                                     \
    using T##C##x2 = matrix<T, C, 2>;                                                              \
    using T##C##x3 = matrix<T, C, 3>;                                                              \
    using T##C##x4 = matrix<T, C, 4>;
KERNLET_MATRICES(half, 2)
KERNLET_MATRICES(half, 3)
KERNLET_MATRICES(half, 4)
KERNLET_MATRICES(float, 2)
KERNLET_MATRICES(float, 3)
KERNLET_MATRICES(float, 4)
} // namespace __types

namespace metal {
KERNLET_MATRIX matrix<T, R, C> transpose(const matrix<T, C, R>& m) {
    return __kl::by_columns<matrix<T, R, C>>(
        [&](int r) { return __kl::by_lanes<T, C>([&](int c) { return m[c][r]; }); });
}

template <class T, int N> KERNLET_INLINE constexpr T determinant(const matrix<T, N, N>& given) {
    const matrix<__kl::builtin<T>, N, N> m(given);
    // The 2x2 determinant of the columns c and c + 1 in the rows i and j.
    const auto pair = [&](int c, int i, int j) {
        return m[c][i] * m[c + 1][j] - m[c][j] * m[c + 1][i];
    };
    if constexpr (N == 2) {
        return pair(0, 0, 1);
    } else if constexpr (N == 3) {
        return dot(m[0], cross(m[1], m[2]));
    } else {
        return pair(0, 0, 1) * pair(2, 2, 3) - pair(0, 0, 2) * pair(2, 1, 3) +
               pair(0, 0, 3) * pair(2, 1, 2) + pair(0, 1, 2) * pair(2, 0, 3) -
               pair(0, 1, 3) * pair(2, 0, 2) + pair(0, 2, 3) * pair(2, 0, 1);
    }
}
} // namespace metal
