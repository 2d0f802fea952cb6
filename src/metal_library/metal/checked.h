// The pointer of a checked kernel. It remembers the argument that it came from through arithmetic,
// casts and calls. An access outside that buffer is reported, and goes to spare memory instead.

namespace __kl {
template <class From, class To, class = void> constexpr bool pointer_converts = false;
template <class From, class To>
constexpr bool pointer_converts<From, To, decltype(void(metal::declval<To*&>() = (From*)0))> = true;

struct bounds {
    /// Null for a pointer that came from no argument, which is not checked.
    execution::Fault* fault = nullptr;
    int binding = 0;
    /// Under `debug`, that of the access which comes next.
    uint site = 0;
    ulong start = 0;
    ulong size = 0;

    /// Whether `count` elements from `at` on are inside the buffer.
    template <class T> KERNLET_INLINE bool admit(const volatile T* at, ulong count = 1) const {
        const ulong offset = ulong(at) - start;
        if (!fault || (offset <= size && count * sizeof(T) <= size - offset)) {
            return true;
        }
        const long first = long(offset) / long(sizeof(T));
        report(FaultKind::bounds, site, binding + 1, first < 0 ? first : first + count - 1,
               size / sizeof(T));
        return false;
    }
};

namespace values {
template <class T> struct checked;

struct checked_base {
    using __resource = void;
    const volatile void* __address = nullptr;
    bounds __bounds;
};

/// A pointer to T derives from a pointer to const T, so that templates can deduce T from either.
template <class T>
struct checked : conditional_t<metal::is_const_v<T>, checked_base, checked<const T>> {
    checked() = default;
    KERNLET_INLINE constexpr checked(T* unchecked) { this->__address = unchecked; }
    template <class U, enable_if_t<!pointer_converts<U, T>, int> = 0>
    KERNLET_INLINE explicit checked(U* unchecked) : checked((T*)unchecked) {}
    template <class I, enable_if_t<rank<I> == integer_rank, int> = 0>
    KERNLET_INLINE explicit checked(I address) : checked((T*)address) {}
    template <class U, enable_if_t<pointer_converts<U, T>, int> = 0>
    KERNLET_INLINE constexpr checked(const checked<U>& other) {
        (checked_base&)* this = other;
    }
    template <class U, enable_if_t<!pointer_converts<U, T>, long> = 0>
    KERNLET_INLINE constexpr explicit checked(const checked<U>& other) {
        (checked_base&)* this = other;
    }

    KERNLET_INLINE T* __raw() const { return (T*)this->__address; }
    template <class U, enable_if_t<pointer_converts<T, U>, int> = 0>
    KERNLET_INLINE operator U*() const {
        return __raw();
    }
    KERNLET_INLINE explicit operator bool() const { return this->__address; }
    template <class I, enable_if_t<rank<I> == integer_rank && sizeof(I) == 8, int> = 0>
    KERNLET_INLINE explicit operator I() const {
        return I(this->__address);
    }
    template <class U, enable_if_t<!pointer_converts<T, U>, long> = 0>
    KERNLET_INLINE explicit operator U*() const {
        return (U*)__raw();
    }

    KERNLET_INLINE T* operator->() const {
        return this->__bounds.admit(__raw()) ? __raw() : (T*)&spare_memory<remove_cv_t<T>>;
    }
    KERNLET_INLINE auto& operator*() const { return *operator->(); }
    template <class I> KERNLET_INLINE auto& operator[](I i) const { return *(*this + i); }

    // In integers, since the result may be outside any object.
    KERNLET_INLINE checked& operator+=(long i) {
        this->__address = (T*)(ulong(this->__address) + i * sizeof(T));
        return *this;
    }
    KERNLET_INLINE checked& operator-=(long i) { return *this += -i; }
    KERNLET_INLINE checked& operator++() { return *this += 1; }
    KERNLET_INLINE checked& operator--() { return *this -= 1; }
    KERNLET_INLINE checked operator++(int) { return ++*this - 1; }
    KERNLET_INLINE checked operator--(int) { return --*this + 1; }
    KERNLET_INLINE checked operator+(long i) const { return checked(*this) += i; }
    KERNLET_INLINE checked operator-(long i) const { return checked(*this) -= i; }
    template <class U> KERNLET_INLINE long operator-(const checked<U>& other) const {
        return __raw() - other.__raw();
    }
};

template <class T> KERNLET_INLINE checked<T> operator+(long i, checked<T> p) { return p + i; }

#define KERNLET_POINTER_COMPARISON(op)                                                             \
    KERNLET_INLINE bool operator op(const checked_base& a,                                         \
                                    const checked<const volatile void>& b) {                       \
        return ulong(a.__address) op ulong(b.__address);                                           \
    }
KERNLET_POINTER_COMPARISON(==)
KERNLET_POINTER_COMPARISON(!=)
KERNLET_POINTER_COMPARISON(<)
KERNLET_POINTER_COMPARISON(<=)
KERNLET_POINTER_COMPARISON(>)
KERNLET_POINTER_COMPARISON(>=)
} // namespace values
using values::checked;

template <class T> struct target<checked<T>> : target<T*> {
    static KERNLET_INLINE checked<T> at(execution::Buffer buffer, execution::Fault* fault,
                                        int binding) {
        checked<T> pointer((T*)buffer.data);
        pointer.__bounds = {fault, binding, 0, ulong(buffer.data), buffer.size};
        return pointer;
    }
};

template <class T> constexpr bool is_checked = false;
template <class T> constexpr bool is_checked<checked<T>> = true;

/// `&items[i]`.
template <class Items, class I> KERNLET_INLINE constexpr auto address(Items&& items, I i) {
    if constexpr (is_checked<value_of<Items&>>) {
        return items + i;
    } else {
        return &items[i];
    }
}

/// A plain pointer to one element that may be touched.
template <class T> KERNLET_INLINE T* element_address(T* pointer) { return pointer; }
template <class T> KERNLET_INLINE T* element_address(checked<T> pointer) { return &*pointer; }
} // namespace __kl

namespace metal {
// A tile that does not fit loads as zeros, and is not stored.
template <class Matrix, class T>
KERNLET_INLINE void simdgroup_load(Matrix& tile, __kl::checked<T> from, ulong stride = 8,
                                   ulong2 origin = 0, bool transposed = false) {
    tile = Matrix(0);
    if (from.__bounds.admit(from.__raw() + origin.y * stride + origin.x, 7 * stride + 8)) {
        simdgroup_load(tile, from.__raw(), stride, origin, transposed);
    }
}
template <class Matrix, class T>
KERNLET_INLINE void simdgroup_store(Matrix tile, __kl::checked<T> to, ulong stride = 8,
                                    ulong2 origin = 0, bool transposed = false) {
    if (to.__bounds.admit(to.__raw() + origin.y * stride + origin.x, 7 * stride + 8)) {
        simdgroup_store(tile, to.__raw(), stride, origin, transposed);
    }
}
} // namespace metal
