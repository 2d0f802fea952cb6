// <MetalPerformancePrimitives/MetalPerformancePrimitives.h>: matmul2d, and reductions of its sums.

namespace mpp::tensor_ops {

constexpr int dynamic_length_v = -1;

struct matmul2d_descriptor {
    enum class mode { multiply, multiply_accumulate };

    constexpr matmul2d_descriptor(int m, int n, long k = -1, bool transpose_left = false,
                                  bool transpose_right = false, bool relaxed_precision = false,
                                  mode matmul_mode = mode::multiply)
        : m(m), n(n), k(k), transpose_left(transpose_left), transpose_right(transpose_right),
          relaxed_precision(relaxed_precision), matmul_mode(matmul_mode) {}

    /// A template of C++17 takes a number, but no struct.
    constexpr operator ulong() const {
        const auto side = [](int size) { return ulong(size < 0 || size > 0x3fff ? 0 : size); };
        return side(m) | side(n) << 14 | transpose_left << 28 | transpose_right << 29 |
               relaxed_precision << 30 | ulong(matmul_mode) << 31 | ulong(uint(k)) << 32;
    }

    int m, n, k;
    bool transpose_left, transpose_right, relaxed_precision;
    mode matmul_mode;
};

template <ulong Descriptor, class Scope> struct matmul2d {
    struct __shape {
        static constexpr int m = Descriptor & 0x3fff, n = Descriptor >> 14 & 0x3fff,
                             k = int(Descriptor >> 32);
        static constexpr bool turns_left = Descriptor >> 28 & 1, turns_right = Descriptor >> 29 & 1,
                              is_relaxed = Descriptor >> 30 & 1, adds = Descriptor >> 31 & 1;
    };
    static_assert(
        __shape::m > 0 && __shape::n > 0 && __shape::m <= 1024 && __shape::n <= 1024 &&
            (__shape::k > 0 || __shape::k == -1),
        "matmul2d takes an m and an n from 1 to 1024, and a k that is positive or dynamic_extent");

    template <class T, int Rows, int Columns>
    using __matrix = metal::cooperative_tensor<T, metal::extents<int, Columns, Rows>,
                                               __kl::matrix_layout<Rows, Columns, Scope::__count>>;
    template <class T, bool Turned, int Rows, int Columns> struct __input {
        static_assert(__shape::k > 0,
                      "a cooperative tensor as an input needs a k that is not dynamic");
        using type = __matrix<T, Turned ? Columns : Rows, Turned ? Rows : Columns>;
    };
    template <class T, int Axis>
    using __line = metal::cooperative_tensor<
        T, metal::extents<int, Axis == 0 ? __shape::n : __shape::m>,
        __kl::line_layout<__kl::matrix_layout<__shape::m, __shape::n, Scope::__count>, Axis>>;

    template <class Left, class Right, class T, class... Rest>
    using cooperative_tensor_left_input_t =
        typename __input<Left, __shape::turns_left, __shape::m, __shape::k>::type;
    template <class Left, class Right, class T, class... Rest>
    using cooperative_tensor_right_input_t =
        typename __input<Right, __shape::turns_right, __shape::k, __shape::n>::type;
    template <class Left, class Right, class T, class... Rest>
    using cooperative_tensor_destination_t = __matrix<T, __shape::m, __shape::n>;
    template <class Left, class Right, class T, class... Rest>
    using cooperative_tensor_row_reduction_destination_t = __line<T, 1>;
    template <class Left, class Right, class T, class... Rest>
    using cooperative_tensor_column_reduction_destination_t = __line<T, 0>;

#define KERNLET_GETTER(kind)                                                                       \
    template <class Left, class Right, class T, class... Rest>                                     \
    KERNLET_INLINE auto get_##kind##_cooperative_tensor() const {                                  \
        return cooperative_tensor_##kind##_t<Left, Right, T>();                                    \
    }
#define KERNLET_INPUT(side)                                                                        \
    KERNLET_GETTER(side##_input)                                                                   \
    template <class Left, class Right, class T, class Given>                                       \
    KERNLET_INLINE bool is_compatible_as_##side##_input(const Given&) const {                      \
        return metal::is_same_v<                                                                   \
            typename cooperative_tensor_##side##_input_t<Left, Right, T>::__layout,                \
            typename Given::__layout>;                                                             \
    }                                                                                              \
    template <class Left, class Right, class T, class Given>                                       \
    KERNLET_INLINE auto get_##side##_input_cooperative_tensor(const Given& given) const {          \
        using Input = cooperative_tensor_##side##_input_t<Left, Right, T>;                         \
        static_assert(metal::is_same_v<typename Input::__layout, typename Given::__layout>,        \
                      "this cooperative tensor has another shape than that input");                \
        return given.__as(typename Input::value_type(0));                                          \
    }
    KERNLET_INPUT(left)
    KERNLET_INPUT(right)
    KERNLET_GETTER(destination)
    KERNLET_GETTER(row_reduction_destination)
    KERNLET_GETTER(column_reduction_destination)

    template <class Left, class Right, class Result>
    KERNLET_INLINE void run(const Left& left, const Right& right, Result&& result) const {
        __run(left, right, result);
    }

    template <class Left, class Right, class Result>
    KERNLET_INLINE void __run(const Left& left, const Right& right, Result& result) const {
        using T = typename Result::value_type;
        if constexpr (!__kl::is_cooperative<Result>) {
            __matrix<T, __shape::m, __shape::n> held;
            if (__shape::adds) {
                held.load(result);
            }
            __run(left, right, held);
            held.store(result);
        } else {
            using Sum = typename __kl::product_types<typename Left::value_type,
                                                     typename Right::value_type>::sum;
            static_assert(!metal::is_same_v<T, int> || metal::is_same_v<Sum, int>,
                          "sums of int take two operands of int8_t, or two of uint8_t");
            static_assert(metal::is_same_v<Result, __matrix<T, __shape::m, __shape::n>>,
                          "this cooperative tensor has another shape than the product");
            // Whole sums are exact, which a float that they start from may not be.
            constexpr bool adds_later = metal::is_same_v<Sum, int> && !metal::is_same_v<T, int>;
            auto sums = __shape::adds && !adds_later ? result.__as(Sum(0))
                                                     : __matrix<Sum, __shape::m, __shape::n>();
            if constexpr (Scope::__count == 1) {
                __kl::multiply_in_simdgroup<__shape>(left, right, sums);
            } else {
                __kl::multiply_in_group<__shape>(left, right, sums);
            }
            for (int i = 0; i < sums.get_capacity(); ++i) {
                result[i] = __shape::adds && adds_later
                                ? __kl::convert<T>(float(result[i]) + float(sums[i]))
                                : __kl::convert<T>(sums[i]);
            }
        }
    }
};

enum class reduction_operation { sum, max, min };

template <class T> struct reduction_operation_identity {
    static constexpr T sum_identity = T(0), max_identity = metal::numeric_limits<T>::lowest(),
                       min_identity = metal::numeric_limits<T>::max();
};

template <class Matrix, class Line, class T>
KERNLET_INLINE void __reduce(const Matrix& matrix, Line& line, reduction_operation operation,
                             T first) {
    using Layout = typename Matrix::__layout;
    constexpr int axis = Line::__layout::axis;
    static_assert(metal::is_same_v<typename Line::__layout::matrix, Layout>,
                  "a reduction goes into a cooperative tensor of the same matmul2d");
    const auto combine = [&](T a, T b) -> T {
        return operation == reduction_operation::sum   ? T(a + b)
               : operation == reduction_operation::max ? metal::max(a, b)
                                                       : metal::min(a, b);
    };
    const T neutral = operation == reduction_operation::sum ? T(0) : first;
    auto all = matrix.__as(neutral);
    if constexpr (Layout::is_tile) {
        all.__give(neutral);
        __kl::intrinsic::fold_given(axis, int(operation));
        __kl::intrinsic::take_tile(all.__elements);
    }
    for (int i = 0; !Layout::is_tile && i < all.get_capacity(); ++i) {
        if (const int head = Layout::first_in(axis, Layout::slot_of(axis, i)); head != i) {
            all[head] = combine(all[head], all[i]);
        }
    }
    for (int slot = 0; slot < line.get_capacity(); ++slot) {
        T total = all[Layout::first_in(axis, slot)];
        for (uint bit = 1; !Layout::is_tile && bit < 32; bit *= 2) {
            if ((axis == 0 ? __kl::matrix_row(bit) : __kl::matrix_column(bit)) != 0) {
                total = combine(total, __kl::from_lane(total, __kl::lane() ^ bit));
            }
        }
        line[slot] = combine(first, total);
    }
}

#define KERNLET_REDUCTION(name, kept)                                                              \
    template <class Matrix, class Line>                                                            \
    KERNLET_INLINE void name(const Matrix& matrix, Line& line, reduction_operation operation,      \
                             typename Line::value_type first) {                                    \
        static_assert(Line::__layout::axis == kept, #name " takes the other kind of destination"); \
        __reduce(matrix, line, operation, first);                                                  \
    }                                                                                              \
    template <class Matrix, class Line>                                                            \
    KERNLET_INLINE void name(const Matrix& matrix, Line& line,                                     \
                             reduction_operation operation = reduction_operation::sum) {           \
        using Identity = reduction_operation_identity<typename Line::value_type>;                  \
        name(matrix, line, operation,                                                              \
             operation == reduction_operation::sum   ? Identity::sum_identity                      \
             : operation == reduction_operation::max ? Identity::max_identity                      \
                                                     : Identity::min_identity);                    \
    }
KERNLET_REDUCTION(reduce_rows, 1)
KERNLET_REDUCTION(reduce_columns, 0)

template <class Source, class Target>
KERNLET_INLINE bool is_iterator_compatible(const Source&, const Target&) {
    return Target::template __can_map<typename Source::__layout>();
}

} // namespace mpp::tensor_ops
