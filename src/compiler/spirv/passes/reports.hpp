#pragma once

#include "compiler/spirv/builder.hpp"
#include "core/execution.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

/// Printing, and the checks that every device can make.
namespace kernlet::compiler::passes {

/// Makes the checks "bounds", "assert" and "nan" that `sites` asks for, and turns printing calls
/// into writes to the ring. Whatever `sites` asks for, it reports what a Vulkan driver would get
/// wrong in silence. It may add hidden bindings to `program`. It reads the guards of
/// `check_bounds`, and comes after `silence_surplus_threads` and before `zero_group_memory`.
void add_reports(spirv::Module& module, Program& program, Sites& sites,
                 const Environment& environment);

/// Adds an instruction of `check_set`, for a pass that comes before `add_reports`.
void add_check(spirv::Builder& code, execution::FaultKind kind, spirv::Id failed,
               std::string_view text, spirv::Id index, spirv::Id length);

/// Adds such a check to each integer division and shift.
void check_undefined(spirv::Module& module);

/// Adds the stores to `early_return_mark`. It comes after `zero_group_memory`.
void mark_early_returns(spirv::Module& module);

/// A module's end of the channel that core/execution.hpp describes.
///
/// A thread keeps its first fault in variables of its own, and sends it when it ends. So a check
/// costs a few selections, and adds no branch to the user's code.
class Channel {
  public:
    /// The halves of a bad index, and the length that it is outside of. An id of 0 stands for zero.
    struct Index {
        spirv::Id low, high, length;
    };

    Channel(spirv::Module& module, Program& program, Sites& sites, Target target)
        : module(module), program(program), sites(sites), target_(target) {}

    /// Keeps a fault on the builder's line, where `condition` holds.
    void fail_if(spirv::Builder& code, spirv::Id condition, execution::FaultKind kind,
                 std::string text = {}, Index index = {});
    /// Sends one record, whose values are these uints.
    void print(spirv::Builder& code, PrintFormat format, spirv::Operands words);
    /// Has each thread send the fault that it has kept.
    void send_faults();

    spirv::Module& module;
    Program& program;
    Sites& sites;

  private:
    spirv::Id add_buffer(std::string name, std::uint32_t bytes);
    spirv::Id fault_field(spirv::Builder& code, std::size_t offset);
    spirv::Id scope();
    void write_fault_sender(spirv::Builder& code);
    void write_record_sender(spirv::Builder& code);

    Target target_;
    spirv::Id fault_ = 0, ring_ = 0;
    /// The variables of a kept fault. The first holds its site and its kind.
    spirv::Id kept_ = 0;
    Index kept_index_{};
    /// The function for each length of record.
    std::map<std::size_t, spirv::Id> record_senders_;
};

// The parts of `add_reports`.

/// A bool, and the value that it has when a selection takes one of its operands.
struct Choice {
    spirv::Id condition;
    bool value;
};
using ChosenReads = std::unordered_map<spirv::Id, Choice>;

/// Finds the loads that serve only one operand of a selection, and moves them after its condition.
/// WGSL has no `?:`, so correct shaders write `select(0, x[i], i < n)`, which reads in either case.
ChosenReads sink_chosen_reads(spirv::Module& module);
/// Checks indices and stored values, and guards the reads whose values no selection takes.
void check_accesses(Channel& channel);
/// Keeps the faults that the instructions of `check_set` report.
void lower_checks(Channel& channel);
void lower_printing(Channel& channel);
/// Leaves out a load or store of a cooperative matrix that is not aligned as Vulkan demands.
void check_matrix_alignment(Channel& channel);
void report_cut_loops(Channel& channel);

} // namespace kernlet::compiler::passes
