#pragma once

#include "core/reflection.hpp"
#include "runtime/kernel/reports.hpp"
#include "runtime/queue/work.hpp"

#include <kernlet/kernel.hpp>

#include <fmt/format.h>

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

    /// Throws an ArgumentError that names this kernel. Out of line, to keep a launch's code short.
    template <class... Values>
    [[noreturn, gnu::noinline]] void fail(fmt::format_string<Values...> text,
                                          Values&&... values) const {
        throw ArgumentError(fmt::format("{}: {}", options.label,
                                        fmt::format(text, std::forward<Values>(values)...)));
    }
    /// The same for one binding. The text follows "'x' is array<f32>, but ".
    template <class... Values>
    [[noreturn, gnu::noinline]] void
    fail_at(std::size_t position, fmt::format_string<Values...> text, Values&&... values) const {
        fail("'{}' is {}, but {}", bindings[position].name, bindings[position].type,
             fmt::format(text, std::forward<Values>(values)...));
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
