// A kernel's end of the channel back to the host, which contract.h describes. The rewriter gives
// each place that may use it a number, its site.

#if KERNLET_CUDA
#define KERNLET_OUT_OF_LINE __noinline__ inline
#else
// Also hidden from -fsanitize=thread, as these touch nothing of the user's.
#define KERNLET_OUT_OF_LINE __attribute__((noinline, no_sanitize_thread)) inline
#endif

namespace __kl {
using ::kernlet::execution::FaultKind;

/// Keeps the first fault of a kernel.
KERNLET_OUT_OF_LINE void report(FaultKind kind, uint site, uint name = 0, long index = 0,
                                ulong length = 0) {
    const execution::Thread thread = execution::current_thread();
    execution::Fault& fault = *thread.fault;
    // The record is across the bus, where an atomic from every thread would take seconds.
    uint* const claim = (uint*)&fault.kind;
    if (execution::atomic_load(claim) == 0 &&
        execution::atomic_compare_swap(claim, 0u, uint(kind)) == 0) {
        fault.deed.site = site;
        fault.deed.thread = thread.thread_position_in_grid;
        fault.name = name;
        fault.index = index;
        fault.length = length;
    }
}

/// Stands for `assert`.
template <uint site, class T> KERNLET_INLINE constexpr void require(T condition) {
    if (!bool(condition)) {
        report(FaultKind::assertion, site);
    }
}
} // namespace __kl
