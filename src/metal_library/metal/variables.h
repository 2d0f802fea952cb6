// Where a kernel's buffers and arrays lie. Under `debug` that is how a plain pointer gets bounds.

#if KERNLET_CPU
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];
#endif

namespace metal {
template <class T, size_t N> struct array;
}

namespace __kl {
using execution::Memory;

/// The length of what has a fixed one, and else 0.
template <class T> struct indexed {
    static constexpr ulong length = 0, stride = 0;
    using element = void;
};
template <class T, ulong N> struct indexed_as {
    static constexpr ulong length = N, stride = sizeof(T);
    using element = remove_cv_t<T>;
};
template <class T, size_t N> struct indexed<T[N]> : indexed_as<T, N> {};
template <class T, size_t N> struct indexed<metal::array<T, N>> : indexed_as<T, N> {};
template <class T, int N, bool Packed> struct indexed<vector<T, N, Packed>> : indexed_as<T, N> {};
template <class T, int Columns, int Rows>
struct indexed<matrix<T, Columns, Rows>> : indexed_as<vector<T, Rows>, Columns> {};

struct known_variable : execution::Variable {
    bool writable;
};
/// By the numbers of their names. They are the same for all threads.
KERNLET_CONSTANT known_variable variables[KERNLET_VARIABLES];

KERNLET_OUT_OF_LINE void declare(uint name, Memory memory, const volatile void* data, ulong size,
                                 ulong stride, ulong inner_stride, bool writable) {
    known_variable& known = variables[name];
    // On a GPU, most threads then only read.
    if (KERNLET_CPU || known.data != data || known.size != size || known.name != name ||
        known.memory != memory) {
        known = {{(const void*)data, size, stride, inner_stride, name, memory}, writable};
    }
}

template <class T>
KERNLET_INLINE void declare_object(uint name, Memory memory, T& object, ulong size = sizeof(T)) {
    using Whole = indexed<remove_cv_t<T>>;
    declare(name, memory, __builtin_addressof(object), size, Whole::stride,
            indexed<typename Whole::element>::stride, !metal::is_const_v<T>);
}

/// For a kernel's parameter of the type P.
template <class P>
KERNLET_INLINE void declare_argument(uint name, Memory memory, execution::Buffer buffer) {
    using T = typename target<P>::type;
    if constexpr (target<P>::pointer) {
        using Element = conditional_t<is_same_v<remove_cv_t<T>, void>, char, remove_cv_t<T>>;
        declare(name, memory, buffer.data, buffer.size, sizeof(Element), indexed<Element>::stride,
                !metal::is_const_v<T>);
    } else {
        declare_object(name, memory, *(T*)buffer.data, buffer.size);
    }
}

#if KERNLET_CPU
/// A variable of the thread's own that a pointer may lead to. It is on a list while it lives.
struct local {
    struct thread_state {
        const local* newest;
        ulong stack_top;
    };
    static KERNLET_INLINE thread_state& own() {
        static thread_state threads[1024];
        return threads[execution::scheduler.current->thread->thread_index_in_threadgroup];
    }

    ulong start = 0, size = 0;
    const local* older = nullptr;

    template <class T> KERNLET_INLINE local(const volatile T& variable, bool address_taken) {
        if (address_taken || (shape<T>::lanes == 0 && sizeof(T) > 1)) {
            link(ulong(__builtin_addressof(variable)), sizeof(T));
        }
    }
    KERNLET_INLINE ~local() {
        if (size != 0) {
            unlink();
        }
    }
    KERNLET_OUT_OF_LINE void link(ulong address, ulong bytes) {
        start = address;
        size = bytes;
        older = own().newest;
        own().newest = this;
    }
    KERNLET_OUT_OF_LINE void unlink() { own().newest = older; }
};
#endif

/// Lives as long as a thread.
struct thread_life {
    KERNLET_INLINE explicit thread_life(const execution::Thread& thread) {
#if KERNLET_CPU
        local::own() = {nullptr, ulong(__builtin_dwarf_cfa())};
#endif
#if KERNLET_WATCHED
        watch::begin_thread(thread);
    }
    KERNLET_INLINE ~thread_life() {
        watch::end_thread();
#endif
    }
};

/// Whether a pointer to `from` may reach the `count` elements at `to`. Reports it if not.
KERNLET_OUT_OF_LINE bool may_reach(uint site, ulong from, ulong to, ulong size, ulong count = 1) {
    struct {
        ulong start, size;
        uint name;
    } home{};
    // A pointer at the end of one variable may also be at the start of the next.
    bool inside = false, lands = false;
#define KERNLET_CONSIDER(first, length, number)                                                    \
    const bool holds = to - (first) <= (length) && size * count <= (length) - (to - (first));      \
    if (from - (first) <= (length) && (first) != 0) {                                              \
        if (holds) {                                                                               \
            return true;                                                                           \
        }                                                                                          \
        if (!inside) {                                                                             \
            home = {first, length, number};                                                        \
            inside = from - (first) < (length);                                                    \
        }                                                                                          \
    }                                                                                              \
    lands |= holds;
    for (const known_variable& variable : variables) {
        KERNLET_CONSIDER(ulong(variable.data), variable.size, variable.name)
    }
#if KERNLET_CPU
    for (const local* variable = local::own().newest; variable; variable = variable->older) {
        KERNLET_CONSIDER(variable->start, variable->size, 0)
    }
    // What is left is the thread's other variables, and the tables at program scope.
    const ulong stack = ulong(__builtin_dwarf_cfa()), top = local::own().stack_top;
    const auto within = [&](ulong begin, ulong end) __attribute__((always_inline)) {
        return from >= begin && from < end && to >= begin && to < end && size * count <= end - to;
    };
    lands |= within(stack, top) || within(ulong(__ehdr_start), ulong(_end));
#else
    lands |= from != 0 && (__isLocal((void*)from) || (home.start == 0 && !__isShared((void*)from)));
#endif
#undef KERNLET_CONSIDER
    if (!inside && lands) {
        return true;
    }
    if (KERNLET_CHECK_BOUNDS) {
        const long first = long(to - home.start) / long(size);
        report(FaultKind::bounds, site, home.name, first < 0 ? first : first + count - 1,
               home.start == 0 ? execution::unknown_length : home.size / size);
    }
    return false;
}
} // namespace __kl
