// The two ways in which matmul2d adds a product to its sums. `Operand`s are tensors or cooperative
// ones, and `Shape` is a matmul2d_descriptor's.

namespace __kl {

template <class> constexpr bool is_cooperative = false;
template <class T, class Extents, class Layout>
constexpr bool is_cooperative<metal::cooperative_tensor<T, Extents, Layout>> = true;

/// The type in which two kinds of number are multiplied without loss, and that of their sums.
template <class A, class B> struct product_types {
    static constexpr bool are_bytes = sizeof(A) == 1 && sizeof(B) == 1,
                          are_alike = tile_number<A>() == tile_number<B>();
    using factor = metal::conditional_t<
        are_alike, A,
        metal::conditional_t<are_bytes, half,
                             metal::conditional_t<sizeof(A) == 1, B,
                                                  metal::conditional_t<sizeof(B) == 1, A, float>>>>;
    using sum = metal::conditional_t<are_bytes && are_alike, int, float>;
};

/// How far k goes: as the descriptor says, or else as far as the operands do.
template <class Shape, class Left, class Right>
KERNLET_INLINE int depth_of(const Left& left, const Right& right) {
    return Shape::k >= 0 ? Shape::k
                         : metal::min(int(left.get_extent(Shape::turns_left)),
                                      int(right.get_extent(!Shape::turns_right)));
}

template <class Operand>
KERNLET_INLINE void give_operand(const Operand& operand, int use, int outer, int first, int steps,
                                 bool turned) {
    if constexpr (is_cooperative<Operand>) {
        operand.__give(typename Operand::value_type(0));
    } else {
        const bool is_left = use == as_left;
        move_tile(operand, false, use, is_left ? outer : steps, is_left ? steps : outer, turned,
                  is_left != turned ? int2(first, 0) : int2(0, first));
    }
}

template <class Shape, class Left, class Right, class Sums>
KERNLET_INLINE void multiply_in_group(const Left& left, const Right& right, Sums& sums) {
    using Factor =
        typename product_types<typename Left::value_type, typename Right::value_type>::factor;
    const auto add = [&](int first, int steps) {
        give_operand(left, as_left, Shape::m, first, steps, Shape::turns_left);
        give_operand(right, as_right, Shape::n, first, steps, Shape::turns_right);
        sums.__give(0);
        intrinsic::multiply_given(tile_number<Factor>(), is_cooperative<Left> && Shape::turns_left,
                                  is_cooperative<Right> && Shape::turns_right, Shape::is_relaxed);
        intrinsic::take_tile(sums.__elements);
    };
    // A line of 128 bytes is the widest that group memory swizzles.
    constexpr int usual = 128 / sizeof(Factor);
    const int depth = depth_of<Shape>(left, right), most = intrinsic::upper_bound(depth);
    if (is_cooperative<Left> || is_cooperative<Right> || (Shape::k >= 0 && Shape::k <= 2 * usual)) {
        return add(0, Shape::k);
    }
    if (Shape::k < 0 && most <= usual) {
        return add(0, padded(metal::max(most, 1)));
    }
    // Past its own end, each operand gives zeros.
    const int rest = Shape::k < 0 ? 0 : Shape::k % usual;
    for (int first = 0; first < depth - rest; first += usual) {
        add(first, usual);
    }
    if (rest != 0) {
        add(depth - rest, rest);
    }
}

/// An operand's element, which each lane may choose by itself among those of one block of 16 x 16.
template <class Operand>
KERNLET_INLINE auto element_in_block(const Operand& operand, int2 block, int2 at) {
    using T = typename Operand::value_type;
    if constexpr (is_cooperative<Operand>) {
        const int first = 8 * (block.y * Operand::__layout::across + block.x);
        const uint source = matrix_lane(at.y % 8, at.x / 4 * 2);
        T found = T(0);
        for (int i = 0; i < 8; i += 2) {
            const vec<T, 2> pair =
                from_lane(vec<T, 2>(operand[first + i], operand[first + i + 1]), source);
            found =
                intrinsic::either((at.y / 8 == i / 4) & (at.x / 2 % 2 == i / 2 % 2),
                                  intrinsic::either(at.x % 2 == 0, T(pair.x), T(pair.y)), found);
        }
        return found;
    } else {
        const metal::array<int, 2> place{16 * block.x + at.x, 16 * block.y + at.y};
        return is_within(operand, place) ? T(operand[place]) : T(0);
    }
}

/// Through simdgroup_matrix. Half of a lane's neighbours are one matrix of 8 x 8, so its steps
/// along k and its columns are every other pair.
template <class Shape, class Left, class Right, class Sums>
KERNLET_INLINE void multiply_in_simdgroup(const Left& left, const Right& right, Sums& sums) {
    using Given =
        typename product_types<typename Left::value_type, typename Right::value_type>::factor;
    using Factor = metal::conditional_t<sizeof(Given) == 1, half, Given>;
    using Sum = typename Sums::value_type;
    using Layout = typename Sums::__layout;
    const int depth = depth_of<Shape>(left, right), row = matrix_row(lane()),
              column = 2 * matrix_column(lane());
    const auto element = [&](const auto& operand, bool turned, int2 block, int2 at, int k) {
        const Factor value = convert<Factor>(element_in_block(
            operand, turned ? int2(block.y, block.x) : block, turned ? int2(at.y, at.x) : at));
        return intrinsic::either(Shape::k % 16 == 0 || k < depth, value, Factor(0));
    };
    const auto left_at = [&](int slot, int block, int step) {
        if constexpr (is_cooperative<Left> && !Shape::turns_left && Shape::k % 16 == 0) {
            return convert<Factor>(left[Left::__layout::first_in(1, slot) + 8 * block + step]);
        }
        return element(left, Shape::turns_left, int2(block, slot / 2),
                       int2(column + step, slot % 2 * 8 + row), 16 * block + column + step);
    };
    intrinsic::lane_barrier(0);
    for (int block = 0; 16 * block < depth; ++block) {
        for (int step = 0; step < 4; step += 2) {
            vec<Factor, 2> a[Layout::slots(1)];
            for (int slot = 0; slot < Layout::slots(1); ++slot) {
                a[slot] =
                    vec<Factor, 2>(left_at(slot, block, step), left_at(slot, block, step + 1));
            }
            const int k = row / 2 * 4 + step + row % 2;
            for (int pair = 0; pair < Layout::slots(0); pair += 2) {
                const auto right_at = [&](int slot) {
                    return element(right, Shape::turns_right, int2(slot / 4, block),
                                   int2(column + slot % 4, k), 16 * block + k);
                };
                const vec<Factor, 2> b(right_at(pair), right_at(pair + 1));
                for (int slot = 0; slot < Layout::slots(1); ++slot) {
                    Sum* const at = &sums[Layout::first_in(1, slot) + Layout::first_in(0, pair)];
                    // A float is exact for eight steps of bytes, but not for all.
                    constexpr bool is_whole = metal::is_same_v<Sum, int>;
                    const float2 next = matrix_product<Factor, Factor>(
                        a[slot], b, is_whole ? float2(0) : float2(at[0], at[1]));
                    at[0] = is_whole ? at[0] + Sum(next.x) : Sum(next.x);
                    at[1] = is_whole ? at[1] + Sum(next.y) : Sum(next.y);
                }
            }
        }
    }
    intrinsic::lane_barrier(0);
}

} // namespace __kl
