// Tells the host's checker what a cpu kernel does. It stands before the parts of the library that
// it watches, which then find the functions below in place of those of cpu/execution.h.

KERNLET_EXPORT ::kernlet::execution::Checker* kernlet_checker;
::kernlet::execution::Checker* kernlet_checker;

namespace __kl::watch {
using namespace ::kernlet::execution;

// One host thread runs the whole launch.
static Scheduler* state;
static uint current_site;
/// Whether the last thing that this thread did was a `return` before the end of a function.
static bool returned;

KERNLET_INLINE uint thread_index() { return state->current->thread->thread_index_in_threadgroup; }

KERNLET_OUT_OF_LINE void enter_site(uint site) {
    // No access may move past it.
    asm volatile("" ::: "memory");
    current_site = site;
    returned = false;
}
KERNLET_OUT_OF_LINE void enter_return() { returned = true; }

KERNLET_OUT_OF_LINE void begin_thread(const Thread& thread) {
    state = &scheduler;
    returned = false;
    if (thread.thread_index_in_threadgroup == 0) {
        kernlet_checker->begin_group(thread.threadgroup_position_in_grid);
    }
}
KERNLET_OUT_OF_LINE void end_thread() { kernlet_checker->end_thread(thread_index(), returned); }
KERNLET_OUT_OF_LINE void note_fence() { kernlet_checker->fence(); }
KERNLET_OUT_OF_LINE void note_inactive(uint lane, uint site) {
    kernlet_checker->shuffled_from_inactive(thread_index(), lane, site);
}
} // namespace __kl::watch

namespace execution {
using namespace ::kernlet::execution;

KERNLET_OUT_OF_LINE void group_barrier() {
    const uint ticket =
        kernlet_checker->arrive(__kl::watch::thread_index(), __kl::watch::current_site);
    ::kernlet::execution::group_barrier();
    kernlet_checker->leave(ticket);
    __kl::watch::returned = false;
}

KERNLET_OUT_OF_LINE void lane_barrier() {
    const uint thread = __kl::watch::thread_index(), site = __kl::watch::current_site;
    const uint ticket = kernlet_checker->arrive_in_subgroup(thread);
    ::kernlet::execution::lane_barrier();
    kernlet_checker->leave_in_subgroup(thread, ticket);
    __kl::watch::enter_site(site);
}

/// Each lane acts for itself, so that its accesses count as its own.
template <class Action> KERNLET_INLINE void in_lockstep(Action action) {
    lane_barrier();
    action();
    lane_barrier();
}

template <class T> KERNLET_INLINE T shuffle(T value, u32 source) {
    const uint site = __kl::watch::current_site;
    if (!(ballot(true) >> source & 1)) {
        __kl::watch::note_inactive(source, site);
    }
    value = ::kernlet::execution::shuffle(value, source);
    __kl::watch::enter_site(site);
    return value;
}

KERNLET_INLINE void fence() {
    __kl::watch::note_fence();
    ::kernlet::execution::fence();
}
} // namespace execution
