// What stands for a swizzle on the left of an assignment, or for a bit-field of such a name.

#define KERNLET_UPDATE(op)                                                                         \
    template <class B> KERNLET_INLINE constexpr Value operator op(B operand) const {               \
        Value value = *this;                                                                       \
        return *this = (value op operand);                                                         \
    }
#define KERNLET_UPDATE_BY_ONE(op, update)                                                          \
    KERNLET_INLINE constexpr Value operator op() const { return *this update 1; }                  \
    KERNLET_INLINE constexpr Value operator op(int) const {                                        \
        const Value before = *this;                                                                \
        *this update 1;                                                                            \
        return before;                                                                             \
    }
// clang-format off
#define KERNLET_UPDATES                                                                            \
    KERNLET_UPDATE(+=) KERNLET_UPDATE(-=) KERNLET_UPDATE(*=) KERNLET_UPDATE(/=) KERNLET_UPDATE(%=) \
    KERNLET_UPDATE(&=) KERNLET_UPDATE(|=) KERNLET_UPDATE(^=) KERNLET_UPDATE(<<=)                   \
    KERNLET_UPDATE(>>=) KERNLET_UPDATE_BY_ONE(++, +=) KERNLET_UPDATE_BY_ONE(--, -=)
// clang-format on

namespace __kl {
namespace values {
template <class Vector, int... Lane> struct swizzle {
    static_assert(((1 << Lane) + ...) == ((1 << Lane) | ...), "a written swizzle repeats a lane");
    using Value = decltype(Vector().__read(lane_list<Lane...>{}));
    using T = scalar_of<Vector>;

    static KERNLET_INLINE constexpr int lane(int index) {
        int next = 0, chosen = 0;
        ((chosen = next++ == index ? Lane : chosen), ...);
        return chosen;
    }

    Vector& target;
    T &x = Vector::template __lane<lane(0)>(target), &r = x;
    T &y = Vector::template __lane<lane(1)>(target), &g = y;
    T &z = Vector::template __lane<lane(2)>(target), &b = z;
    T &w = Vector::template __lane<lane(3)>(target), &a = w;

    KERNLET_INLINE constexpr operator Value() const { return target.__read(lane_list<Lane...>{}); }
    KERNLET_INLINE constexpr Value operator=(Value value) const {
        int next = 0;
        ((Vector::template __lane<Lane>(target) = value[next++]), ...);
        return value;
    }
    KERNLET_UPDATES

    KERNLET_INLINE constexpr T& operator[](int index) const { return target[lane(index)]; }
    template <int... Inner> KERNLET_INLINE constexpr auto __write(lane_list<Inner...>) const {
        return swizzle<Vector, lane(Inner % 4)...>{target};
    }
#define KERNLET_NAMED_SWIZZLE(name, ...)                                                           \
    KERNLET_INLINE constexpr auto __write_##name() const {                                         \
        return __write(lane_list<__VA_ARGS__>{});                                                  \
    }
    KERNLET_NAMED_SWIZZLES
#undef KERNLET_NAMED_SWIZZLE
};

template <class Value> struct bit_field {
    void* owner;
    /// Stores the value, unless it is null, and then reads the field.
    Value (*access)(void* owner, const Value* value);

    KERNLET_INLINE operator Value() const { return access(owner, nullptr); }
    KERNLET_INLINE Value operator=(Value value) const { return access(owner, &value); }
    KERNLET_UPDATES
};
} // namespace values
using values::bit_field;
} // namespace __kl
