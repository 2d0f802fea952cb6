// Which elements of a cooperative tensor's matrix each thread holds. A *slot* is one of the
// thread's own rows, on axis 1, or columns, on axis 0. The sides are filled up to multiples of 16.

namespace __kl {

constexpr int padded(int side) { return (side + 15) / 16 * 16; }
constexpr int common_divisor(int a, int b) { return b == 0 ? a : common_divisor(b, a % b); }

/// As compiler/read/llvm/tiles.cpp numbers them.
template <class T> constexpr int tile_number() {
    using metal::is_same_v;
    constexpr int number = is_same_v<T, half>                           ? 0
                           : is_same_v<T, bfloat>                       ? 1
                           : is_same_v<T, float>                        ? 2
                           : is_same_v<T, int>                          ? 3
                           : is_same_v<T, uchar>                        ? 4
                           : is_same_v<T, int8_t> || is_same_v<T, char> ? 5
                                                                        : -1;
    static_assert(number >= 0, "a matrix holds half, bfloat, float, int, int8_t or uint8_t");
    return number;
}

/// Those of a whole group are the compiler's tiles.
template <int Rows, int Columns, int Simdgroups> struct matrix_layout {
    static constexpr int rows = Rows, columns = Columns, height = padded(Rows),
                         width = padded(Columns);
    static constexpr bool is_tile = true;
    /// No device gives a thread more.
    static constexpr int most = height * width / 32 / common_divisor(Simdgroups, height / 16);

    KERNLET_INLINE static int count() {
        intrinsic::in_team<Simdgroups>();
        return intrinsic::tile_share(height, width);
    }
    KERNLET_INLINE static bool is_spare() { return intrinsic::is_spare(height, width); }
    KERNLET_INLINE static int place(int axis, int i) {
        const int both = intrinsic::tile_place(height, width, i);
        return axis == 0 ? both % 1024 : both / 1024;
    }

    // Where the driver lays tiles out, each element is a slot of its own.
    KERNLET_INLINE static int own_columns() { return intrinsic::tile_columns(height, width); }
    KERNLET_INLINE static int slots(int axis) {
        return own_columns() == 0 ? count() : axis == 0 ? own_columns() : count() / own_columns();
    }
    KERNLET_INLINE static int slot_of(int axis, int i) {
        return own_columns() == 0 ? i : axis == 0 ? i % own_columns() : i / own_columns();
    }
    KERNLET_INLINE static int first_in(int axis, int slot) {
        return own_columns() == 0 || axis == 0 ? slot : slot * own_columns();
    }
    template <class Other> KERNLET_INLINE static bool has_slots_of(int axis) {
        return Other::is_tile &&
               intrinsic::share_slots(height, width, Other::height, Other::width, axis);
    }
};

/// Metal does not say where one SIMD group's lie, but MLX relies on this: in blocks of 16 x 16, of
/// which a lane has four neighbours in two rows.
template <int Rows, int Columns> struct matrix_layout<Rows, Columns, 1> {
    static constexpr int rows = Rows, columns = Columns, height = padded(Rows),
                         width = padded(Columns);
    static constexpr bool is_tile = false;
    static constexpr int most = height * width / 32, across = width / 16;

    static constexpr int count() { return most; }
    static constexpr bool is_spare() { return false; }
    KERNLET_INLINE static int place(int axis, int i) {
        const int slot = slot_of(axis, i);
        return axis == 0 ? slot / 4 * 16 + slot % 4 + 2 * matrix_column(lane())
                         : slot * 8 + matrix_row(lane());
    }

    static constexpr int slots(int axis) { return axis == 0 ? width / 4 : height / 8; }
    static constexpr int slot_of(int axis, int i) {
        return axis == 0 ? i / 8 % across * 4 + i % 4 : i / 8 / across * 2 + i / 4 % 2;
    }
    static constexpr int first_in(int axis, int slot) {
        return axis == 0 ? slot / 4 * 8 + slot % 4 : slot / 2 * across * 8 + slot % 2 * 4;
    }
    template <class Other> static constexpr bool has_slots_of(int axis) {
        return !Other::is_tile && (axis == 0 ? width == Other::width : height == Other::height);
    }
};

/// One number for each slot of a matrix on that axis, which several threads may have.
template <class Matrix, int Axis> struct line_layout {
    using matrix = Matrix;
    static constexpr int axis = Axis, most = Matrix::most;

    KERNLET_INLINE static int count() { return Matrix::slots(Axis); }
    KERNLET_INLINE static int place(int, int slot) {
        return Matrix::place(Axis, Matrix::first_in(Axis, slot));
    }
};

} // namespace __kl
