#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/queue/graph_state.hpp"
#include "runtime/queue/profile_state.hpp"

#include <kernlet/graph.hpp>

#include <algorithm>
#include <cstring>

namespace kernlet {
namespace runtime {
namespace {

// The graphs that this thread is recording: at most one a device.
thread_local std::vector<std::shared_ptr<GraphState>> recordings;
// Over all threads. It spares most launches the look at thread-local storage.
std::atomic<int> recording_count{0};

} // namespace

GraphState::~GraphState() { device->queue.retire(last_use, std::move(prepared_)); }

GraphState* GraphState::recording_on(const DeviceState& device) {
    if (recording_count.load(std::memory_order_relaxed) == 0) {
        return nullptr;
    }
    const auto found = std::ranges::find_if(
        recordings, [&](const auto& graph) { return graph->device.get() == &device; });
    return found == recordings.end() ? nullptr : found->get();
}

void GraphState::begin() {
    device->queue.check();
    device->refuse_while_recording("record another graph");
    if (stage_ != Stage::fresh) {
        throw ArgumentError("A graph is recorded once. Call record() again for a new one.");
    }
    recordings.push_back(std::static_pointer_cast<GraphState>(shared_from_this()));
    ++recording_count;
    stage_ = Stage::recording;
}

std::span<const backend::Bound> GraphState::copy(std::span<const backend::Bound> arguments) {
    std::pmr::polymorphic_allocator<> allocator(&arguments_);
    const std::span copies(allocator.allocate_object<backend::Bound>(arguments.size()),
                           arguments.size());
    std::ranges::uninitialized_copy(arguments, copies);
    for (backend::Bound& bound : copies) {
        if (bound.value) {
            void* bytes = allocator.allocate_bytes(bound.range.size);
            bound.value =
                static_cast<std::byte*>(std::memcpy(bytes, bound.value, bound.range.size));
        }
    }
    return copies;
}

void GraphState::append(const Work& work) {
    std::string_view name;
    if (const auto given = given_name()) {
        auto* kept = static_cast<char*>(arguments_.allocate(given->size() + 1, 1));
        name = {kept, given->copy(kept, given->size())};
    }
    for (Step step : work.graph ? work.replayed : std::span(work.steps)) {
        if (auto* launch = std::get_if<backend::Launch>(&step.command)) {
            launch->arguments = copy(launch->arguments);
        }
        steps_.push_back({step.command, name.empty() ? step.name : name});
    }
    for (Tracked* used : work.uses) {
        uses_.try_emplace(used, used->shared_from_this());
    }
    follows_addresses_ |= work.follows_addresses;
    watched_.insert(work.watched.begin(), work.watched.end());
    for (const Mirror& mirror : work.mirrors) {
        if (std::ranges::find(mirrors_, mirror) == mirrors_.end()) {
            mirrors_.push_back(mirror);
        }
    }
}

void GraphState::stop_recording() {
    if (recording_on(*device) != this) {
        throw ArgumentError("This thread is not recording that graph.");
    }
    std::erase_if(recordings, [&](const auto& graph) { return graph.get() == this; });
    --recording_count;
    stage_ = Stage::failed;
}

void GraphState::end() {
    stop_recording();
    device->queue.check();
    if (!steps_.empty()) {
        const process::Blocking blocking;
        prepared_ = device->backend->build_graph(commands_of(steps_));
    }
    stage_ = Stage::ready;
}

void GraphState::cancel() {
    stop_recording();
    steps_.clear();
    mirrors_.clear();
    watched_.clear();
    uses_.clear();
}

Tick GraphState::replay() {
    if (stage_ != Stage::ready) {
        throw ArgumentError(stage_ == Stage::failed
                                ? "This graph's recording ended in an error. Record it again."
                                : "This graph can be replayed only after its recording has ended.");
    }
    if (!prepared_) {
        return device->queue.last();
    }
    Work work;
    work.graph = prepared_.get();
    work.replayed = steps_;
    work.follows_addresses = follows_addresses_;
    // A recording copies the steps. To hold this graph too would hold all that it was made from.
    if (!recording_on(*device)) {
        work.uses.push_back(this);
    }
    for (const auto& [used, owner] : uses_) {
        work.uses.push_back(used);
    }
    work.mirrors.assign(mirrors_.begin(), mirrors_.end());
    work.watched.assign(watched_.begin(), watched_.end());
    return device->run(work);
}

} // namespace runtime

Future Graph::operator()() const { return {state_->device, state_->replay()}; }
std::size_t Graph::size() const { return state_->size(); }
void Graph::begin() const { state_->begin(); }
void Graph::end() const { state_->end(); }
void Graph::cancel() const { state_->cancel(); }

} // namespace kernlet
