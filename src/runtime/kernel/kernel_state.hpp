#pragma once

#include "core/reflection.hpp"
#include "core/text.hpp"
#include "runtime/kernel/reports.hpp"
#include "runtime/queue/work.hpp"

#include <kernlet/kernel.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace kernlet::runtime {

/// A compiled kernel, and the plan that its launches follow.
class KernelState : public Tracked {
  public:
    KernelState(std::shared_ptr<DeviceState> owner, Source kernel_source,
                KernelOptions kernel_options);
    ~KernelState() override;

    bool is_msl() const { return options.language == Language::msl; }
    /// The position of the binding `name`.
    std::size_t position_of(std::string_view name) const;

    /// Throws an ArgumentError that names this kernel.
    template <class... Parts> [[noreturn]] void fail(const Parts&... parts) const {
        throw ArgumentError(concat(options.label, ": ", parts...));
    }
    /// The same for one binding. The parts follow "'x' is array<f32>, but ".
    template <class... Parts>
    [[noreturn]] void fail_at(std::size_t position, const Parts&... parts) const {
        fail("'", bindings[position].name, "' is ", bindings[position].type, ", but ", parts...);
    }
    std::string binding_names() const;

    Source source;
    KernelOptions options;
    std::vector<compiler::Binding> declared;
    std::vector<Binding> bindings;
    std::optional<Extent> group_size;
    std::uint64_t max_group_threads = 0;
    std::unique_ptr<backend::Pipeline> pipeline;
    /// As Program::code.
    std::string code;
    /// Set for a kernel that prints or makes checks.
    const Reports::Sender* sender = nullptr;
};

} // namespace kernlet::runtime
