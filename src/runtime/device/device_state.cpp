#include "runtime/device/device_state.hpp"

#include "runtime/memory/storage.hpp"
#include "runtime/queue/capture.hpp"
#include "runtime/queue/graph_state.hpp"
#include "runtime/queue/stopwatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace kernlet::runtime {

DeviceState::DeviceState(std::string device_id, std::unique_ptr<backend::Backend> opened)
    : id(std::move(device_id)), backend(std::move(opened)), info(backend->info()),
      sharing(backend->sharing()), queue(*backend, id),
      device_pool(*backend, backend::MemoryKind::device, queue),
      shared_pool(*backend, backend::MemoryKind::shared, queue),
      quarantine(queue, info.environment.limits.memory_size), mirrors(queue),
      reports(queue, shared_pool), completion_thread(queue) {}

DeviceState::~DeviceState() {
    finish(Clock::now() + patience_at_exit);
    completion_thread.stop();
}

void DeviceState::finish(Clock::time_point deadline) {
    const Tick last = queue.last();
    try {
        while (!queue.reached(last) && !queue.lost() && Clock::now() < deadline) {
            queue.flush(last);
            queue.sleep(std::chrono::milliseconds(50));
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): nobody is left to tell
    }
}

Tick DeviceState::run(Work& work) {
    if (GraphState* graph = GraphState::recording_on(*this)) [[unlikely]] {
        graph->append(work);
        return 0;
    }
    if (work.stream && sharing->is_capturing(work.stream)) [[unlikely]] {
        capture(*this, work);
        return 0;
    }
    return run_now(work);
}

Tick DeviceState::run_now(Work& work) {
    work.notify_watchers();
    const bool is_captured = std::ranges::any_of(work.uses, [](const Tracked* used) {
        return used->captures.load(std::memory_order_relaxed) > 0;
    });
    if (is_captured) [[unlikely]] {
        wait_for_replays(*this);
    }
    if (!work.mirrors.empty()) [[unlikely]] {
        mirrors.send(work.mirrors);
    }
    std::optional<Addresses::Use> pointed_at;
    if (work.follows_addresses) [[unlikely]] {
        pointed_at.emplace(addresses);
    }
    const Tick tick = enqueue(work);
    if (!info.eager) {
        completion_thread.work_added();
    }
    if (!work.mirrors.empty()) [[unlikely]] {
        mirrors.bring_back(work.mirrors, tick);
    }
    if (is_captured) [[unlikely]] {
        queue.wait(tick);
    }
    return tick;
}

Tick DeviceState::enqueue(const Work& work) {
    Queue::Turn turn(queue);
    // First, since a step may fail after an earlier one was queued.
    for (Tracked* used : work.uses) {
        used->last_use.store(turn.tick(), std::memory_order_release);
    }
    if (!work.stream) {
        add_steps(turn, work);
        return turn.tick();
    }
    const auto leave = [&] { queue.guarded([&](backend::Backend&) { sharing->leave(); }); };
    queue.guarded([&](backend::Backend&) { sharing->enter(work.stream); });
    try {
        add_steps(turn, work);
    } catch (...) {
        leave();
        throw;
    }
    leave();
    return turn.tick();
}

void DeviceState::add_steps(Queue::Turn& turn, const Work& work) {
    ProfileState* const stopwatch = Stopwatch::readings_for(work);
    if (stopwatch) [[unlikely]] {
        stopwatch->start(turn, {});
    }
    if (work.graph && !profile) {
        turn.add([&](backend::Backend& target) { target.run(*work.graph); });
    }
    for (const Step& step : work.graph&& profile ? work.replayed : std::span(work.steps)) {
        if (profile) [[unlikely]] {
            profile->start(turn, step.name);
        }
        turn.add([&](backend::Backend& target) {
            std::visit([&](const auto& command) { target.run(command); }, step.command);
        });
        if (profile) [[unlikely]] {
            profile->finish(turn);
        }
    }
    if (stopwatch) [[unlikely]] {
        stopwatch->finish(turn);
    }
}

void DeviceState::wait(Tick tick, Clock::time_point deadline) {
    refuse_while_recording("wait");
    const bool done = queue.wait(tick, deadline);
    mirrors.bring_back_finished();
    // Also for a kernel that hangs, whose lines may say why.
    reports.deliver(deadline);
    if (!done) {
        throw TimeoutError(fmt::format("The work on {} did not finish in time. It goes on.", id));
    }
}

void DeviceState::refuse_while_recording(std::string_view action) const {
    if (GraphState::recording_on(*this)) [[unlikely]] {
        throw ArgumentError(fmt::format("Cannot {} while recording a graph: nothing runs until it "
                                        "is replayed.\nDo that before or after recording.",
                                        action));
    }
}

void DeviceState::require_sharing() const {
    if (!sharing) [[unlikely]] {
        throw ArgumentError(fmt::format("{} cannot use CUDA's memory or streams.\nUse a cuda "
                                        "device, or copy the data through the host.",
                                        id));
    }
}

MemoryUse DeviceState::memory() const {
    const MemoryUse device = device_pool.use();
    const MemoryUse shared = shared_pool.use();
    return {device.in_use + shared.in_use + texture_bytes, device.cached + shared.cached};
}

void DeviceState::trim() {
    queue.wait(queue.last());
    quarantine.release_all();
    device_pool.trim();
    shared_pool.trim();
}

} // namespace kernlet::runtime
