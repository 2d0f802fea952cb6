#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// Whether a kernel may count on the lockstep of a subgroup in a way that no check would report.
bool hides_need_of_lockstep(const Code& code, const Facts& facts, const Checks& checks) {
    const bool is_reported =
        checks.race && std::ranges::none_of(code.nodes, [&](const Node& node) {
            return node.op == Op::atomic_load && code.region_of(node).kind == Region::Kind::group;
        });
    if (!facts.may_need_lockstep || is_reported) {
        return false;
    }
    Code held = code;
    hold_loop_values(held);
    return !may_spin(held);
}

} // namespace

void lower_for_cpu(Code& code, Program& program, Sites& sites, const Environment& host,
                   Stages& stages) {
    code.is_limited = false;
    if (sites.checks.follows_values()) {
        stages.run("follow_unwritten", follow_unwritten, code, program, sites);
        stages.run("simplify", simplify, code, std::set<BlockId>());
    }
    Facts facts(code);
    lay_out_launch(code, program, Target::cpu);

    // Under `debug`, accesses keep their order, and threads run one at a time where they can.
    const bool debugs = sites.checks.any();
    facts.subgroups |= debugs && hides_need_of_lockstep(code, facts, sites.checks);
    if (sites.checks.watched()) {
        stages.run("watch_threads", watch_threads, code, program, sites, facts.subgroups);
    } else if (!debugs) {
        stages.run("hoist_loads", hoist_loads, code);
    }
    Lanes lanes{.group_size = code.group_size};
    if (facts.subgroups || !debugs) {
        Code held = code;
        hold_loop_values(held);
        lanes = choose_lanes(held, facts, host);
    }
    std::optional<Interior> interior =
        lanes.rows ? find_interior(code, lanes, stages) : std::nullopt;

    Library library(Target::cpu);
    const auto lower_form = [&](Code& form, const Lanes& used) {
        stages.run("expand_library", expand_library, form, library, program, host);
        if (!debugs) {
            stages.run("count_loops", count_loops, form, used);
        }
        if (used.count > 1) {
            stages.run("run_across_lanes", run_across_lanes, form, used, library);
            stages.run("choose_accesses", choose_accesses, form, library, host);
        }
    };
    lower_form(code, lanes);
    if (interior) {
        Lanes whole = lanes;
        whole.are_whole = true;
        lower_form(interior->code, whole);
        expand_library(interior->reach, library, program, host);
    }

    if (facts.barriers && lanes.group_vectors() > 1) {
        stages.run("split_at_barriers", split_at_barriers, code, lanes.group_vectors());
    }
    stages.run("loop_over_row", loop_over_row, code, lanes, interior);
    stages.run("read_launch", read_launch, code, program, false);
    stages.run("branch_on_guards", branch_on_guards, code);
    stages.run("cut_into_parts", cut_into_parts, code, Target::cpu);
    program.runs_rows = lanes.rows;
}

} // namespace kernlet::compiler::flat
