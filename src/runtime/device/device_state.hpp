#pragma once

#include "runtime/kernel/recent_kernels.hpp"
#include "runtime/kernel/reports.hpp"
#include "runtime/memory/addresses.hpp"
#include "runtime/memory/memory_pool.hpp"
#include "runtime/memory/mirrors.hpp"
#include "runtime/memory/quarantine.hpp"
#include "runtime/queue/completion_thread.hpp"
#include "runtime/queue/queue.hpp"
#include "runtime/queue/work.hpp"

#include <memory>
#include <string>

namespace kernlet::runtime {

class ProfileState;

/// Bounded, so that a process whose kernel never ends can still exit.
inline constexpr std::chrono::seconds patience_at_exit{5};

/// An open back end, and all that the runtime keeps for it.
class DeviceState {
  public:
    DeviceState(std::string device_id, std::unique_ptr<backend::Backend> opened);
    ~DeviceState();

    /// Queues `work`, or records it if this thread is recording or its stream is capturing. Returns
    /// its batch.
    Tick run(Work& work);
    /// Queues `work` even while this thread is recording.
    Tick run_now(Work& work);
    /// A user's wait: also delivers what kernels have reported.
    void wait(Tick tick, Clock::time_point deadline = Clock::time_point::max());
    /// Throws an ArgumentError that names `action` if this thread is recording on this device.
    void refuse_while_recording(std::string_view action) const;

    /// Throws an ArgumentError unless this is a CUDA device.
    void require_sharing() const;

    MemoryUse memory() const;
    void trim();
    /// Lets the work queued so far finish. It calls no hook and throws nothing.
    void finish(Clock::time_point deadline);

    const std::string id;
    const std::unique_ptr<backend::Backend> backend;
    const backend::Info& info;
    backend::Sharing* const sharing;
    Queue queue;
    MemoryPool device_pool;
    MemoryPool shared_pool;
    Quarantine quarantine;
    Mirrors mirrors;
    Reports reports;
    /// Whether KERNLET_DEBUG has said which checks it cannot make here.
    std::atomic<bool> has_named_missing_checks{false};
    CompletionThread completion_thread;
    RecentKernels recent_kernels;
    Addresses addresses;
    /// Held by textures, which come from no pool.
    std::atomic<std::uint64_t> texture_bytes{0};
    /// Read and written during a Queue::Turn.
    ProfileState* profile = nullptr;

  private:
    Tick enqueue(const Work& work);
    void add_steps(Queue::Turn& turn, const Work& work);
};

} // namespace kernlet::runtime
