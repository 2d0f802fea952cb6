#include "runtime/kernel/recent_kernels.hpp"

#include "compiler/read/source/preprocess.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/kernel/cache_folder.hpp"
#include "runtime/kernel/kernel_state.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace kernlet::runtime {
namespace {

constexpr std::size_t kept_kernels = 256;

/// Stands for all that a compile reads, but for included files on disk.
std::string key_of(const Source& source, const KernelOptions& options) {
    // By name, so that a new member does not compile until it is part of the key.
    const auto& [code, binary, path, includes] = source;
    const auto& [entry, language, constants, defines, include_dirs, checked, label, exact, debug,
                 subgroup_size] = options;
    const auto& [all_checks, checks, allow_out_of_bounds] = debug;

    std::string key =
        fmt::format("{} {} {} {} {} {} {}", binary, language ? name_of(*language) : "", checked,
                    exact ? int(*exact) : 2, subgroup_size, all_checks, allow_out_of_bounds);
    const auto add = [&](char kind, std::string_view text) {
        fmt::format_to(std::back_inserter(key), " {}{}:{}", kind, text.size(), text);
    };
    add('s', digest(code));
    add('p', platform::to_text(path));
    add('e', entry);
    add('l', label);
    for (const auto& [name, text] : includes) {
        add('i', name);
        add('=', digest(text));
    }
    for (const auto& [name, constant] : constants) {
        add('c', name);
        add(char('A' + constant.index()),
            std::visit([](const auto& value) { return fmt::format("{}", value); }, constant));
    }
    for (const auto& [name, text] : defines) {
        add('d', name);
        add('=', text);
    }
    for (const std::filesystem::path& folder : include_dirs) {
        add('f', platform::to_text(folder));
    }
    for (const std::string& check : checks) {
        add('k', check);
    }
    for (const char* name : {"KERNLET_DEBUG", "KERNLET_CHECK", "KERNLET_DUMP", "KERNLET_CLANG",
                             "KERNLET_SLANG", "KERNLET_CACHE_DIR", "KERNLET_CACHE_BYTES"}) {
        add('v', platform::variable(name));
    }
    return key;
}

} // namespace

std::shared_ptr<RecentKernels::Slot> RecentKernels::slot_for(const std::string& key) {
    decltype(slots_)::node_type dropped; // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Slot>& slot = slots_[key];
    if (!slot) {
        slot = std::make_shared<Slot>();
    }
    slot->last_request = ++requests_;
    if (slots_.size() > kept_kernels) {
        dropped = slots_.extract(std::ranges::min_element(
            slots_, {}, [](const auto& each) { return each.second->last_request; }));
    }
    return slot;
}

std::shared_ptr<KernelState> RecentKernels::get(const std::shared_ptr<DeviceState>& device,
                                                const Source& source,
                                                const KernelOptions& options) {
    device->queue.check();
    const std::shared_ptr<Slot> slot = slot_for(key_of(source, options));
    const process::Blocking blocking;
    const std::lock_guard lock(slot->mutex);
    if (!slot->kernel || !compiler::are_unchanged(slot->kernel->includes, source)) {
        slot->kernel = std::make_shared<KernelState>(device, source, options);
    }
    return slot->kernel;
}

void RecentKernels::clear() {
    decltype(slots_) dropped; // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    dropped.swap(slots_);
}

} // namespace kernlet::runtime
