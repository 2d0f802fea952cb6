// What the library needs from the host's processor: fibers, lane exchanges and atomics.
// cuda/execution.h has the same interface.

#define KERNLET_INLINE inline __attribute__((always_inline))
#define KERNLET_GROUP_SHARED static thread_local
#define KERNLET_CONSTANT
#define KERNLET_EXPORT extern "C" __attribute__((visibility("default")))
#define KERNLET_OFFSETOF(Type, ...) __builtin_offsetof(Type, __VA_ARGS__)

namespace kernlet::execution {

KERNLET_INLINE u32 lowest_bit(u32 mask) { return __builtin_ctz(mask); }

// Where threads must meet, each is a fiber with its own stack, and one host thread runs a whole
// group. A SIMD group runs until all its lanes have ended or reached a barrier. Then comes the
// next, and after the last the first again, which is what opens the barrier.

/// How far a thread has come in one function or loop.
struct Position {
    Position* outer;
    /// A hash of the positions outside this one.
    u64 path;
    /// From the top: the round of the loop, the statement, and the operations within it.
    u64 step;
};

struct Fiber;
/// Does one SIMD-group operation for the lanes in `mask`, on the records that they left.
using Combine = void (*)(Fiber* lanes, u32 mask);

struct alignas(64) Fiber {
    // `switch_fiber` knows the order of these three.
    void* stack;
    void* resume;
    void* frame;
    Position* position;
    // While it waits for other lanes: with what, and for what.
    void* record;
    Combine combine;
    const Thread* thread;
    u32 lane;
};

struct Scheduler {
    Fiber* current;
    /// The SIMD group that is running, its lanes that may go on, and those that wait for others.
    Fiber* lanes;
    u32 runnable, waiting;
};

static thread_local Scheduler scheduler;

/// Inlined, and with the registers given up, a switch saves only what the kernel has in use. A new
/// fiber starts as a function that takes `to`. One register holds `state` in every fiber and so
/// survives: reloading it from each stack would put a cache miss between each two switches.
KERNLET_INLINE void switch_fiber(Fiber* from, Fiber* to, Scheduler* state) {
    // clang-format off
#if defined(__x86_64__)
    asm volatile("leaq 1f(%%rip), %%rax\n"
                 "movq %%rsp, (%0)\n  movq %%rax, 8(%0)\n  movq %%rbp, 16(%0)\n"
                 "movq (%1), %%rsp\n  movq 16(%1), %%rbp\n  jmpq *8(%1)\n"
                 "1:"
                 : "+S"(from), "+D"(to) : "b"(state) : "memory", "cc",
                   "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
#ifdef __APX_F__
                   "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23",
                   "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31",
#endif
#ifdef __AVX512F__
                   "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
                   "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31",
                   "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
#endif
                   "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                   "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#elif defined(__aarch64__)
    register Fiber* next asm("x0") = to;
    register Fiber* last asm("x1") = from;
    register Scheduler* kept asm("x28") = state;
    asm volatile("mov x2, sp\n  adr x3, 1f\n  stp x2, x3, [x1]\n  str x29, [x1, 16]\n"
                 "ldp x2, x16, [x0]\n  ldr x29, [x0, 16]\n  mov sp, x2\n  br x16\n"
                 "1: hint 36" // bti j
                 : "+r"(next), "+r"(last) : "r"(kept) : "memory", "cc",
                   "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
                   "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25",
                   "x26", "x27", "x30",
#ifdef __ARM_FEATURE_SVE
                   "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7",
                   "p8", "p9", "p10", "p11", "p12", "p13", "p14", "p15",
#endif
                   "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12",
                   "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
                   "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
#elif KERNLET_BARRIERS || KERNLET_SIMD
#error "on cpu, barriers and SIMD-group functions need an x86-64 or a 64-bit Arm processor"
#endif
    // clang-format on
}

/// Makes some lanes runnable when none is. In cpu/launch.h.
static void schedule();

KERNLET_INLINE void yield() {
    // Hides where the address comes from, so that the compiler uses the one in the register.
    Scheduler* state = &scheduler;
    asm("" : "+r"(state));
    Fiber* const self = state->current;
    if (__builtin_expect(state->runnable == 0, false)) {
        schedule();
    }
    const u32 runnable = state->runnable;
    state->runnable = runnable & (runnable - 1);
    state->current = state->lanes + lowest_bit(runnable);
    switch_fiber(self, state->current, state);
}

KERNLET_INLINE void group_barrier() { yield(); }
KERNLET_INLINE void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
KERNLET_INLINE Thread current_thread() { return *scheduler.current->thread; }

// Lanes that part at a branch must meet again after it, as they do on a GPU. So the translator
// marks the way to each SIMD-group operation with what follows. Lanes at the same position make
// one operation together, and those that are furthest behind go first.

/// Stands first in a function, and around a loop.
struct Scope : Position {
    KERNLET_INLINE Scope() { enter(*this, 1); }
    KERNLET_INLINE ~Scope() { scheduler.current->position = outer; }

    static KERNLET_INLINE void enter(Position& inner, u64 steps) {
        Position* const outer = scheduler.current->position;
        outer->step += steps;
        const u64 mixed = (outer->path + outer->step + 1) * 0x9e3779b97f4a7c15;
        inner = {outer, mixed ^ (mixed >> 29), 0};
        scheduler.current->position = &inner;
    }
};

/// Stands first in the body of a loop.
struct Round {
    KERNLET_INLINE ~Round() {
        u64& step = scheduler.current->position->step;
        step = (step | 0xffffffff) + 1;
    }
};

/// Stands before a statement. They are numbered from 1, in the order of the text.
KERNLET_INLINE void reach(u32 statement) {
    u64& step = scheduler.current->position->step;
    step = (step >> 32 << 32) | statement << 12;
}

/// `rejoin((Detour(n), operand))` stands for an operand of ?:, && or || that some lanes skip.
/// It takes no step of its statement, since those lanes could not count it.
struct Detour : Position {
    KERNLET_INLINE explicit Detour(u32 number) {
        Scope::enter(*this, 0);
        step = u64(number) << 32;
    }
};
template <class T> KERNLET_INLINE T rejoin(T&& value) {
    scheduler.current->position = scheduler.current->position->outer;
    return static_cast<T&&>(value);
}

/// Waits for the other lanes that come this way. `combine` has then run, once for all.
KERNLET_INLINE void meet(void* record, Combine combine) {
    Fiber* const self = scheduler.current;
    self->record = record;
    self->combine = combine;
    ++self->position->step;
    scheduler.waiting |= 1u << self->lane;
    yield();
}

/// The lanes of a mask, for a range-based loop.
struct Lanes {
    u32 mask;

    KERNLET_INLINE Lanes begin() const { return *this; }
    KERNLET_INLINE Lanes end() const { return {0}; }
    KERNLET_INLINE bool operator!=(Lanes other) const { return mask != other.mask; }
    KERNLET_INLINE void operator++() { mask &= mask - 1; }
    KERNLET_INLINE u32 operator*() const { return lowest_bit(mask); }
};

template <class T> KERNLET_INLINE T& record_of(Fiber& fiber) { return *(T*)fiber.record; }

KERNLET_INLINE u32 lane() { return scheduler.current->lane; }

KERNLET_INLINE void lane_barrier() {
    meet(nullptr, [](Fiber*, u32) {});
}

/// Calls each active lane's `action` after all have come here, and before any goes on.
template <class Action> KERNLET_INLINE void in_lockstep(Action action) {
    meet(&action, [](Fiber* lanes, u32 mask) {
        for (u32 lane : Lanes{mask}) {
            record_of<Action>(lanes[lane])();
        }
    });
}

/// The active lanes whose `vote` is true.
KERNLET_INLINE u32 ballot(bool vote) {
    u32 record = vote;
    meet(&record, [](Fiber* lanes, u32 mask) {
        u32 votes = 0;
        for (u32 lane : Lanes{mask}) {
            votes |= record_of<u32>(lanes[lane]) << lane;
        }
        for (u32 lane : Lanes{mask}) {
            record_of<u32>(lanes[lane]) = votes;
        }
    });
    return record;
}

/// The value of lane `source`, which is below 32. From a lane that is not active it is zero, as on
/// Apple's GPUs.
template <class T> KERNLET_INLINE T shuffle(T value, u32 source) {
    struct Record {
        T value, result;
        u32 source;
    } record{value, value, source};
    meet(&record, [](Fiber* lanes, u32 mask) {
        for (u32 lane : Lanes{mask}) {
            Record& own = record_of<Record>(lanes[lane]);
            if (mask >> own.source & 1) {
                own.result = record_of<Record>(lanes[own.source]).value;
            } else {
                __builtin_memset(&own.result, 0, sizeof(T));
            }
        }
    });
    return record.result;
}

/// Combines the values of the active lanes in each run of `width`.
template <class Op, u32 width, class T> KERNLET_INLINE T reduce(T value) {
    meet(&value, [](Fiber* lanes, u32 mask) {
        for (u32 first = 0; first < 32; first += width) {
            const u32 members = mask & (~0u >> (32 - width) << first);
            if (members == 0) {
                continue;
            }
            T total = record_of<T>(lanes[lowest_bit(members)]);
            for (u32 lane : Lanes{members & (members - 1)}) {
                total = Op::apply(total, record_of<T>(lanes[lane]));
            }
            for (u32 lane : Lanes{members}) {
                record_of<T>(lanes[lane]) = total;
            }
        }
    });
    return value;
}

/// Combines `identity` and the values of the active lanes before this one in its run of `width`.
template <class Op, u32 width, class T> KERNLET_INLINE T scan(T value, T identity) {
    T record[2] = {value, identity};
    meet(record, [](Fiber* lanes, u32 mask) {
        for (u32 before = lowest_bit(mask); u32 rest = mask & (~1u << before);) {
            const u32 lane = lowest_bit(rest);
            if (lane / width == before / width) {
                const auto& last = record_of<T[2]>(lanes[before]);
                record_of<T[2]>(lanes[lane])[1] = Op::apply(last[1], last[0]);
            }
            before = lane;
        }
    });
    return record[1];
}

// Atomics, on bool and on integers of 32 and 64 bits. Those that change a value return the old.

template <class T> KERNLET_INLINE T atomic_load(const T* at) {
    return __atomic_load_n(at, __ATOMIC_ACQUIRE);
}
template <class T> KERNLET_INLINE void atomic_store(T* at, T value) {
    __atomic_store_n(at, value, __ATOMIC_RELEASE);
}
template <class T> KERNLET_INLINE T atomic_compare_swap(T* at, T expected, T value) {
    __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return expected;
}
template <class T, class Change> KERNLET_INLINE T atomic_change(T* at, Change change) {
    for (T old = atomic_load(at);;) {
        const T value = change(old);
        const T seen = value == old ? old : atomic_compare_swap(at, old, value);
        if (seen == old) {
            return old;
        }
        old = seen;
    }
}

#define KERNLET_ATOMIC(name, ...)                                                                  \
    template <class T> KERNLET_INLINE T atomic_##name(T* at, T value) { return __VA_ARGS__; }
KERNLET_ATOMIC(swap, __atomic_exchange_n(at, value, __ATOMIC_ACQ_REL))
KERNLET_ATOMIC(add, __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL))
KERNLET_ATOMIC(and, __atomic_fetch_and(at, value, __ATOMIC_ACQ_REL))
KERNLET_ATOMIC(or, __atomic_fetch_or(at, value, __ATOMIC_ACQ_REL))
KERNLET_ATOMIC(xor, __atomic_fetch_xor(at, value, __ATOMIC_ACQ_REL))
KERNLET_ATOMIC(min, atomic_change(at, [=](T old) { return value < old ? value : old; }))
KERNLET_ATOMIC(max, atomic_change(at, [=](T old) { return value > old ? value : old; }))
#undef KERNLET_ATOMIC

KERNLET_INLINE float atomic_add(float* at, float value) {
    const auto add = [=](u32 old) {
        return __builtin_bit_cast(u32, __builtin_bit_cast(float, old) + value);
    };
    return __builtin_bit_cast(float, atomic_change((u32*)at, add));
}

} // namespace kernlet::execution
