#pragma once

#include "core/program.hpp"
#include "runtime/kernel/reports.hpp"
#include "runtime/kernel/shape_binding.hpp"
#include "runtime/queue/work.hpp"

#include <kernlet/kernel.hpp>

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <vector>

#include <atomic>
#include <list>
#include <mutex>

namespace kernlet::runtime {

/// A kernel's code for the launches of one form. Most kernels have only one.
struct Compiled {
    compiler::Form form;
    std::unique_ptr<backend::Pipeline> pipeline;
    /// As in Program. The group may have another shape than the form's.
    std::string code;
    Extent group_size{};
    std::optional<std::uint32_t> address_table, own_addresses;
    std::map<std::uint32_t, std::uint32_t> unwritten_maps;
    /// The positions of the bindings that are `is_addressed`.
    std::vector<std::uint32_t> addressed;
    /// Set for code that prints or makes checks.
    const Reports::Sender* sender = nullptr;
};

/// A compiled kernel, and the plan that its launches follow.
class KernelState : public Tracked {
  public:
    KernelState(std::shared_ptr<DeviceState> owner, Source kernel_source,
                KernelOptions kernel_options);
    ~KernelState() override;

    bool is_ordered_by_queue() const override { return false; }
    bool is_msl() const { return options.language == Language::msl; }
    bool has_forms() const { return bool(specialize_); }
    /// For a kernel with forms. It compiles on first need.
    const Compiled& compiled_for(const compiler::Form& form);
    /// That of the last launch. Before the first, a kernel with forms has none.
    const Compiled* last_compiled() const { return last_.load(std::memory_order_acquire); }
    /// As Kernel::code.
    std::string code() const;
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
    compiler::Includes includes;
    /// The blocks of Binding::within come last, and are not among `bindings`.
    std::vector<compiler::Binding> declared;
    std::vector<Binding> bindings;
    /// One for each binding; null for most.
    std::vector<std::unique_ptr<ShapeBinding>> shape_bindings;
    std::optional<Extent> group_size;
    std::uint64_t max_group_threads = 0;
    bool has_arrays = false;
    /// As in Program.
    bool knows_of_groups = true;
    std::uint64_t own_group_memory = 0;

  private:
    const Compiled& add(compiler::Program program, compiler::Form form);

    std::function<compiler::Program(const compiler::Form&)> specialize_;
    compiler::Form usual_form_;
    std::mutex mutex_;
    std::list<Compiled> compiled_;
    std::atomic<const Compiled*> last_ = nullptr;
};

} // namespace kernlet::runtime
