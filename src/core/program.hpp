#pragma once

#include "core/reflection.hpp"

#include <kernlet/limits.hpp>
#include <kernlet/source.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler {

struct Sites;

/// The form of code that a back end compiles.
enum class Target : std::uint8_t { spirv, cuda, cpu };

inline bool runs(Target target, Language language) {
    return language != Language::msl || target != Target::spirv;
}

/// The compilers behind a target whose faults kernlet works round.
enum class Driver : std::uint8_t { other, nvidia, mesa_software };

/// The device that a shader is translated for.
struct Environment {
    Target target = Target::spirv;
    /// Its id, for errors.
    std::string device;
    Features features;
    Limits limits;
    /// The newest SPIR-V that it reads, as in a module's header: 0x00010300 is 1.3.
    std::uint32_t spirv_version = 0;
    /// On cpu, the size of the processor's vectors.
    std::uint32_t vector_bytes = 16;
    /// On cpu, whether it has instructions between halves and floats.
    bool converts_halves = true;
    /// On cuda, the compute capability: 90 is 9.0.
    std::uint32_t capability = 0;
    std::vector<MatrixShape> matrix_shapes{};
    Driver driver = Driver::other;
    /// Where subgroups have several sizes, how many a group may have and still choose one.
    std::uint32_t most_sized_subgroups = 0;
};

/// Where a binding's argument lies in a launch on cuda or cpu, as execution::SlotLayout.
struct Slot {
    std::uint64_t offset = 0, alignment = 1, capacity = 0;
};

/// One entry point, ready for a back end. `entry` and `code` decide all that it does, so with the
/// compiler's identity they are the key of the kernel cache.
struct Program {
    /// The language that the user wrote.
    Language language = Language::wgsl;
    std::string entry;
    /// Every declared binding, in positional order.
    std::vector<Binding> bindings;
    /// Empty where the source leaves it to the launch.
    std::optional<Extent> group_size;
    /// The source's own cap on the threads in a group; 0 for none.
    std::uint64_t max_group_threads = 0;
    /// Whether `code` tests its indices and reports to Launch::fault.
    bool checked = false;
    /// The size that its subgroups must have, which the device can promise; 0 for any.
    std::uint32_t subgroup_size = 0;
    /// Whether `code` loads or stores cooperative matrices.
    bool has_matrices = false;
    /// Whether `code` reads Launch::wanted, as it does for `exact` and for some checks.
    bool reads_wanted = false;
    /// Set if `code` prints or makes checks: what the numbers in its reports stand for.
    std::shared_ptr<const Sites> sites;

    /// A SPIR-V module with its constants set, PTX, LLVM IR, or for MSL one C++ translation unit.
    std::string code;
    /// For PTX and LLVM IR: one for each binding, and a last whose `offset` is the launch's size.
    std::vector<Slot> slots;
    /// For those two, the bytes that the back end gives a group for its variables.
    std::uint64_t group_memory = 0;
    /// For LLVM IR, whether its function runs a row of threads rather than one of groups.
    bool runs_rows = false;
    /// For PTX, whether it waits for the last launch itself, and so may start before that has
    /// ended.
    bool waits_for_last = false;
    /// For PTX, whether the kernel is long, and cut into functions that should compile apart.
    bool has_parts = false;
    /// For PTX, gives the form whose blocks each run many groups.
    std::function<std::string()> looping_form;
    /// The text of each included file, by path: enough for Source::includes to stand in for them.
    std::map<std::string, std::string> includes;

    /// For MSL: completes `bindings` from the constant table that the compiler worked out
    /// (Pipeline::layout_table). Empty if they are complete already.
    std::function<void(std::vector<Binding>&, std::span<const std::uint64_t>)> read_layouts;
    /// Throws the CompileError for a compiler's log, in terms of the user's source.
    std::function<void(std::string_view log)> explain_failure;
};

} // namespace kernlet::compiler
