// Tells the host's checker what a generated cpu kernel does. One host thread runs the whole launch.

KERNLET_EXPORT ::kernlet::execution::Checker* kernlet_checker;
::kernlet::execution::Checker* kernlet_checker;

// Runs the next statement with `l` as each active lane.
#if KERNLET_LANES == 1
#define KERNLET_EACH_LANE if (constexpr u32 l = 0; true)
#else
#define KERNLET_EACH_LANE for (const u32 l : Active{bits(m)})
#endif
#define KERNLET_HOOK static __attribute__((noinline, unused)) void

namespace kernlet::flat::watch {

/// For each thread, whether the last thing that it did was a `return` before a function's end.
static bool returned[vectors_per_group * lanes];
static u32 tickets[vectors_per_group];

KERNLET_HOOK begin(const Place& at) {
    if (at.index == 0) {
        kernlet_checker->begin_group(at.group);
    }
    for (u32 l = 0; l < lanes; ++l) {
        returned[at.index + l] = false;
    }
}

KERNLET_HOOK end(const Place& at, Mask m) {
    KERNLET_EACH_LANE { kernlet_checker->end_thread(at.index + l, returned[at.index + l]); }
}

KERNLET_HOOK touch(const Variable& variable, const void* address, u32 size, Touch how, u32 site,
                   u32 thread) {
    returned[thread] = false;
    kernlet_checker->touch(variable, address, size, how, site, thread);
}

KERNLET_HOOK arrive(const Place& at, Mask m, u32 site) {
    KERNLET_EACH_LANE {
        tickets[at.index / lanes] = kernlet_checker->arrive(at.index + l, site);
        returned[at.index + l] = false;
    }
    // The other lanes wait somewhere past this barrier.
    for (u32 l = 0; lanes > 1 && l < lanes && at.index + l < group_threads; ++l) {
        if (!(bits(m) >> l & 1)) {
            kernlet_checker->end_thread(at.index + l, returned[at.index + l]);
        }
    }
}

KERNLET_HOOK leave(const Place& at) { kernlet_checker->leave(tickets[at.index / lanes]); }

KERNLET_HOOK meet_in_subgroup(const Place& at) {
    kernlet_checker->leave_in_subgroup(at.index, kernlet_checker->arrive_in_subgroup(at.index));
}

KERNLET_HOOK shuffle_from(u32 source, u32 active, u32 site, u32 thread) {
    if (!(active >> source & 1)) {
        kernlet_checker->shuffled_from_inactive(thread, source, site);
    }
}

} // namespace kernlet::flat::watch
