// Runs a share of an entry's groups on one host thread, in the simplest way that suits it.

namespace kernlet::execution {

template <class Entry, class... Arguments>
KERNLET_INLINE void run_thread(const Thread& thread, const Arguments&... arguments) {
#if KERNLET_AMBIENT_THREAD
    scheduler.current->thread = &thread;
#endif
    Entry::run(thread, arguments...);
}

#if KERNLET_BARRIERS || KERNLET_SIMD

/// The group that the fibers are running.
struct Team {
    const Share* share;
    Fiber *fibers, *host;
    u64 groups_left;
    Index3 group, size;
    bool partial;
    /// For each SIMD group, the lanes that have not ended.
    u32 live[32];
    u32 simdgroup, simdgroups;
};

static thread_local Team team;

static void start_group() {
    const Grid& grid = *team.share->block;
    team.size = size_of_group(grid, team.group);
    const u32 threads = volume(team.size);
    team.partial = threads != volume(group_size(grid));
    team.simdgroups = (threads + 31) / 32;
    for (u32& lanes : team.live) {
        lanes = ~0u;
    }
    team.live[team.simdgroups - 1] >>= team.simdgroups * 32 - threads;
    team.simdgroup = 0;
    scheduler = {scheduler.current, team.fibers, team.live[0], 0};
}

#if KERNLET_SIMD
static u32 depth_of(const Position* position) {
    return position ? depth_of(position->outer) + 1 : 0;
}

/// The outermost scope in which they differ decides.
static bool is_behind(const Position* a, const Position* b) {
    u32 a_depth = depth_of(a), b_depth = depth_of(b);
    for (; a_depth > b_depth; --a_depth) {
        a = a->outer;
    }
    for (; b_depth > a_depth; --b_depth) {
        b = b->outer;
    }
    bool behind = false;
    for (; a; a = a->outer, b = b->outer) {
        behind = a->step == b->step ? behind : a->step < b->step;
    }
    return behind;
}

/// The waiting lanes that are where `leader` is.
static u32 companions(const Fiber& leader) {
    const u64 place = leader.position->path + leader.position->step;
    u32 mask = 0;
    for (u32 lane : Lanes{scheduler.waiting}) {
        const Fiber& other = scheduler.lanes[lane];
        const bool same = other.position->path + other.position->step == place;
        mask |= u32(same & (other.combine == leader.combine)) << lane;
    }
    return mask;
}

/// Does the operation of the waiting lanes that are furthest behind, and lets them go on.
static void release_lanes() {
    const Fiber* leader = scheduler.lanes + lowest_bit(scheduler.waiting);
    u32 mask = companions(*leader);
    for (u32 rest = scheduler.waiting & ~mask; rest != 0;) {
        const Fiber* const other = scheduler.lanes + lowest_bit(rest);
        const u32 others = companions(*other);
        if (is_behind(other->position, leader->position)) {
            leader = other;
            mask = others;
        }
        rest &= ~others;
    }
    leader->combine(scheduler.lanes, mask);
    scheduler.waiting &= ~mask;
    scheduler.runnable = mask;
}
#endif

__attribute__((noinline)) static void schedule() {
#if KERNLET_SIMD
    if (scheduler.waiting != 0) {
        return release_lanes();
    }
#endif
    for (u32 tried = 0; tried < team.simdgroups; ++tried) {
        team.simdgroup = team.simdgroup + 1 == team.simdgroups ? 0 : team.simdgroup + 1;
        if (team.live[team.simdgroup] != 0) {
            scheduler.lanes = team.fibers + team.simdgroup * 32;
            scheduler.runnable = team.live[team.simdgroup];
            return;
        }
    }
    if (--team.groups_left == 0) {
        scheduler.lanes = team.host;
        scheduler.runnable = 1;
        return;
    }
    advance(team.group, team.share->block->groups);
    start_group();
}

/// The life of one fiber: it is the `index`th thread of one group after another.
struct Launcher {
    template <class Entry, class... Arguments>
    static KERNLET_INLINE void run(const Grid& block, u32 index, const Arguments&... arguments) {
        const Grid grid = block;
        const Index3 usual = unflatten(index, group_size(grid));
        Position start{nullptr, 0, 0};
        scheduler.current->position = &start;
        for (;;) {
            const Index3 local = team.partial ? unflatten(index, team.size) : usual;
            start.step = 0;
            run_thread<Entry>(thread_at(grid, team.group, team.size, local, index), arguments...);
            team.live[index / 32] &= ~(1u << index % 32);
            yield();
        }
    }
};

template <class Entry> void fiber_main(Fiber* self) {
    const Share& share = *team.share;
    Unpack<Entry, Launcher>::call(*share.block, share.group_memory, u32(self - team.fibers));
    __builtin_unreachable();
}

template <class Entry> KERNLET_INLINE void run_share(const Share& share) {
#ifdef __x86_64__
    constexpr u32 return_address = 8;
#else
    constexpr u32 return_address = 0;
#endif
    Fiber host, fibers[1024];
    const u32 threads = volume(group_size(*share.block));
    for (u32 i = 0; i < threads; ++i) {
        fibers[i].stack = share.stacks[i] - return_address;
        fibers[i].resume = (void*)&fiber_main<Entry>;
        fibers[i].frame = nullptr;
        fibers[i].lane = i % 32;
    }
    team.share = &share;
    team.fibers = fibers;
    team.host = scheduler.current = &host;
    team.groups_left = share.end - share.begin;
    team.group = unflatten(share.begin, share.block->groups);
    start_group();
    yield();
}

KERNLET_EXPORT const bool kernlet_fibers = true;

#else

static void schedule() { __builtin_trap(); }

struct Launcher {
#if KERNLET_GROUP_IDS || KERNLET_AMBIENT_THREAD
    template <class Entry, class... Arguments>
    static KERNLET_INLINE void run(const Grid& block, Share share, const Arguments&... arguments) {
        const Grid grid = block;
        Index3 group = unflatten(share.begin, grid.groups);
        for (u64 i = share.begin; i < share.end; ++i, advance(group, grid.groups)) {
            const Index3 size = size_of_group(grid, group);
            for (u32 z = 0; z < size.z; ++z) {
                for (u32 y = 0; y < size.y; ++y) {
                    const u32 row = (z * size.y + y) * size.x;
                    for (u32 x = 0; x < size.x; ++x) {
                        run_thread<Entry>(thread_at(grid, group, size, {x, y, z}, row + x),
                                          arguments...);
                    }
                }
            }
        }
    }
#else
    /// Groups do not show, so those that lie side by side run as long rows, which vectorize.
    template <class Entry, class... Arguments>
    static KERNLET_INLINE void run(const Grid& block, Share share, const Arguments&... arguments) {
        const Grid grid = block;
        const u32 width = group_size(grid).x;
        for (u64 i = share.begin, count; i < share.end; i += count) {
            const Index3 group = unflatten(i, grid.groups);
            count =
                grid.groups.x - group.x < share.end - i ? grid.groups.x - group.x : share.end - i;
            const Index3 size = size_of_group(grid, {u32(group.x + count - 1), group.y, group.z});
            const u64 begin = u64(group.x) * width, end = begin + (count - 1) * width + size.x;
            for (u32 z = 0; z < size.z; ++z) {
                for (u32 y = 0; y < size.y; ++y) {
                    run_row<Entry>(thread_at(grid, group, size, {0, y, z}, 0), begin, end,
                                   arguments...);
                }
            }
        }
    }

    template <class Entry, class... Arguments>
    static KERNLET_INLINE void run_row(Thread thread, u64 begin, u64 end,
                                       const Arguments&... arguments) {
        // Positions have 32 bits. The compiler must see that they do not wrap in the inner loop.
        for (; begin < end; begin = (begin | 0xffffffff) + 1) {
            const u32 first = begin, last = (begin ^ (end - 1)) >> 32 ? ~0u : u32(end - 1);
            for (u64 x = first; x <= last; ++x) {
                thread.thread_position_in_grid.x = x;
                run_thread<Entry>(thread, arguments...);
            }
        }
    }
#endif
};

template <class Entry> KERNLET_INLINE void run_share(const Share& share) {
#if KERNLET_AMBIENT_THREAD
    Fiber only;
    scheduler.current = &only;
#endif
    Unpack<Entry, Launcher>::call(*share.block, share.group_memory, share);
}

#endif

} // namespace kernlet::execution

#define KERNLET_ENTRY(Entry)                                                                       \
    KERNLET_SLOT_TABLE(Entry)                                                                      \
    KERNLET_EXPORT void kernlet_main(const kernlet::execution::Share& share) {                     \
        kernlet::execution::run_share<Entry>(share);                                               \
    }
