#include "runtime/device/registry.hpp"

#include "core/exit_delay.hpp"
#include "platform/process.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

namespace kernlet {
namespace runtime {
namespace {

struct Candidate {
    std::string id;
    const backend::Driver* driver;
    std::size_t index;
    DeviceKind kind;
};

/// What one back end offers here.
struct Offer {
    std::vector<Candidate> devices;
    std::string why_none;
};

class Registry {
  public:
    /// Runs `call(registry)` under its lock.
    template <class Call> static auto with(Call&& call) {
        process::check();
        process::watch_for_fork();
        const process::Blocking blocking;
        const ExitDelay delay;
        const std::lock_guard lock(instance().mutex_);
        return call(instance());
    }

    const Offer& offer(const backend::Driver& driver) {
        const auto [found, added] = offers_.try_emplace(&driver);
        Offer& offer = found->second;
        if (added) {
            try {
                for (const backend::Adapter& adapter : driver.adapters()) {
                    const std::size_t index = offer.devices.size();
                    offer.devices.push_back({adapter.kind == DeviceKind::cpu
                                                 ? driver.name
                                                 : fmt::format("{}:{}", driver.name, index),
                                             &driver, index, adapter.kind});
                }
            } catch (const Error& error) {
                offer.why_none = error.what();
            }
        }
        return offer;
    }

    /// Drivers that only imitate a GPU come last, after `cpu`.
    std::vector<Candidate> ranked() {
        std::vector<Candidate> all;
        for (const backend::Driver& driver : backend::drivers()) {
            std::ranges::copy(offer(driver).devices, std::back_inserter(all));
        }
        std::stable_partition(all.begin(), all.end(), is_native);
        return all;
    }

    std::vector<std::string> ids() {
        std::vector<std::string> result;
        for (const Candidate& candidate : ranked()) {
            result.push_back(candidate.id);
        }
        return result;
    }

    Candidate choose(std::string_view id) {
        const std::string preferred = platform::variable("KERNLET_DEVICE");
        id = id.empty() ? preferred : id;
        return id.empty() ? best() : named(id);
    }

    std::shared_ptr<DeviceState> open(const Candidate& chosen) {
        if (!open_.contains(chosen.id)) {
            open_.emplace(chosen.id, std::make_shared<DeviceState>(
                                         chosen.id, chosen.driver->open(chosen.index)));
            // Again for each device, so that it runs before that driver's own exit handlers.
            platform::at_exit(close_all);
        }
        return open_.at(chosen.id);
    }

    /// At exit: lets compiles and queued work end, and returns the open devices.
    static std::vector<std::shared_ptr<DeviceState>> settle() {
        static const auto deadline = Clock::now() + patience_at_exit;
        // Daemon threads may queue more, which nobody counts on.
        static auto& awaited = *new auto(last_batches());
        while (ExitDelay::any() && Clock::now() < deadline) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        std::vector<std::shared_ptr<DeviceState>> devices;
        const std::lock_guard lock(instance().mutex_);
        for (const auto& [id, device] : instance().open_) {
            device->finish(deadline);
            if (const Tick last = std::exchange(awaited[id], 0);
                !device->queue.lost() && !device->queue.reached(last)) {
                std::fprintf(stderr,
                             "kernlet: the process is exiting with unfinished work on %s, whose "
                             "results are lost. Call wait() first.\n",
                             id.c_str());
            }
            devices.push_back(device);
        }
        return devices;
    }

  private:
    static std::map<std::string, Tick> last_batches() {
        std::map<std::string, Tick> batches;
        const std::lock_guard lock(instance().mutex_);
        for (const auto& [id, device] : instance().open_) {
            batches[id] = device->queue.last();
        }
        return batches;
    }

    static Registry& instance() {
        static Registry& registry = *new Registry; // Handles may outlive static objects.
        return registry;
    }

    static bool is_native(const Candidate& candidate) {
        return candidate.kind != DeviceKind::software;
    }

    static void close_all() {
        if (!process::abandoned()) {
            for (const auto& device : settle()) {
                device->completion_thread.stop();
            }
            process::phase = process::Phase::exiting;
        }
    }

    // Loads no driver past the first that has a good device.
    Candidate best() {
        std::string reasons;
        std::optional<Candidate> imitation;
        for (const backend::Driver& driver : backend::drivers()) {
            const Offer& found = offer(driver);
            if (found.devices.empty()) {
                reasons += fmt::format("\n{}: {}", driver.name, found.why_none);
            } else if (is_native(found.devices.front())) {
                return found.devices.front();
            } else if (!imitation) {
                imitation = found.devices.front();
            }
        }
        if (!imitation) {
            throw DeviceError(fmt::format("No device works here.{}", reasons));
        }
        return *imitation;
    }

    Candidate named(std::string_view id) {
        const std::string_view name = id.substr(0, id.find(':'));
        for (const backend::Driver& driver : backend::drivers()) {
            if (name != driver.name) {
                continue;
            }
            const Offer& found = offer(driver);
            if (found.devices.empty()) {
                throw DeviceError(
                    fmt::format("There is no device '{}' here. {}", id, found.why_none));
            }
            for (const Candidate& candidate : found.devices) {
                if (id == name || id == fmt::format("{}:{}", name, candidate.index)) {
                    return candidate;
                }
            }
        }
        throw DeviceError(fmt::format("There is no device '{}'. The devices here are: {}.", id,
                                      fmt::join(ids(), ", ")));
    }

    std::mutex mutex_;
    std::map<const backend::Driver*, Offer> offers_;
    std::map<std::string, std::shared_ptr<DeviceState>> open_;
};

// A static object that a compiler or driver makes after its device was opened is destroyed before
// `close_all` runs.
[[gnu::constructor]] void settle_first_at_exit() {
    platform::first_at_exit([] {
        if (!process::abandoned()) {
            Registry::settle();
        }
    });
}

} // namespace

std::shared_ptr<DeviceState> open_device(std::string_view id) {
    return Registry::with([&](Registry& registry) { return registry.open(registry.choose(id)); });
}

} // namespace runtime

using runtime::Registry;

std::vector<std::string> devices() {
    return Registry::with([](Registry& registry) { return registry.ids(); });
}

std::map<std::string, std::string> missing_backends() {
    return Registry::with([](Registry& registry) {
        std::map<std::string, std::string> missing;
        for (const backend::Driver& driver : backend::drivers()) {
            if (const runtime::Offer& offer = registry.offer(driver); offer.devices.empty()) {
                missing.emplace(driver.name, offer.why_none);
            }
        }
        return missing;
    });
}

} // namespace kernlet
