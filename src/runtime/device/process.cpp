#include "runtime/device/process.hpp"
#include "platform/process.hpp"

#include <kernlet/error.hpp>
#include <kernlet/wait_hooks.hpp>

namespace kernlet {
namespace {
WaitHooks hooks;
thread_local int uninterrupted_scopes = 0;
} // namespace

void set_wait_hooks(const WaitHooks& new_hooks) { hooks = new_hooks; }

namespace runtime::process {

std::atomic<Phase> phase{Phase::running};

void watch_for_fork() {
    [[maybe_unused]] static const bool registered =
        platform::in_forked_children([] { phase = Phase::forked; });
}

void throw_abandoned() {
    if (phase == Phase::exiting) {
        throw DeviceError("The process is exiting, and its devices are closed.");
    }
    throw DeviceError("Devices cannot be used in a process forked after one was opened.\n"
                      "Start workers with spawn: multiprocessing.get_context(\"spawn\").");
}

Blocking::Blocking() : paused_(hooks.pause && hooks.pause()) {}

Blocking::~Blocking() {
    if (paused_) {
        hooks.resume();
    }
}

void Blocking::poll() const {
    if (hooks.poll && uninterrupted_scopes == 0) {
        hooks.poll();
    }
}

Uninterrupted::Uninterrupted() { ++uninterrupted_scopes; }
Uninterrupted::~Uninterrupted() { --uninterrupted_scopes; }

} // namespace runtime::process
} // namespace kernlet
