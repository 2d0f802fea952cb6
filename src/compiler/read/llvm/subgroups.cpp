// The intrinsics among the 32 lanes of a SIMD group, which may be one of several in a subgroup.

#include <algorithm>

#include <fmt/format.h>

#include "compiler/interface.hpp"
#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;
using spirv::literal;

constexpr std::uint32_t simd_lanes = 32;

/// For integers, and for floats.
const std::unordered_map<std::string_view, std::pair<Op, Op>> combiners{
    {"sum", {OpGroupNonUniformIAdd, OpGroupNonUniformFAdd}},
    {"product", {OpGroupNonUniformIMul, OpGroupNonUniformFMul}},
    {"min", {OpGroupNonUniformUMin, OpGroupNonUniformFMin}},
    {"max", {OpGroupNonUniformUMax, OpGroupNonUniformFMax}},
    {"and", {OpGroupNonUniformBitwiseAnd, OpNop}},
    {"or", {OpGroupNonUniformBitwiseOr, OpNop}},
    {"xor", {OpGroupNonUniformBitwiseXor, OpNop}}};

class Lanes {
  public:
    explicit Lanes(Importer& self)
        : self_(self), draft_(self.draft), clusters_(require_simd_groups(self, {})) {}

    Id ballot(Id vote) {
        const Id all = run(CapabilityGroupNonUniformBallot, OpGroupNonUniformBallot,
                           self_.module.vector_type(draft_.word, 4), {vote});
        return of_own_cluster([&](std::uint32_t cluster, Id) {
            return draft_.pure(OpCompositeExtract, draft_.word, {all, literal(cluster)});
        });
    }

    Id shuffle(Id value, Id lane) {
        lane = draft_.apply(OpBitwiseOr, draft_.with(OpUMod, lane, simd_lanes),
                            draft_.with(OpIMul, cluster(), simd_lanes));
        return run(CapabilityGroupNonUniformShuffle, OpGroupNonUniformShuffle, draft_[value].type,
                   {value, lane});
    }

    Id combine(std::pair<Op, Op> ops, GroupOperation kind, Id value) {
        const Id type = draft_[value].type;
        return of_own_cluster([&](std::uint32_t, Id guard) {
            return run(CapabilityGroupNonUniformArithmetic,
                       type == draft_.single ? ops.second : ops.first, type, {literal(kind), value},
                       guard);
        });
    }

  private:
    Id cluster() {
        return clusters_ == 1
                   ? draft_.uint(0)
                   : draft_.with(OpUDiv, read_builtin(self_, BuiltInSubgroupLocalInvocationId),
                                 simd_lanes);
    }

    template <class Make> Id of_own_cluster(Make make) {
        Id result = 0;
        for (std::uint32_t i = 0; i < clusters_; ++i) {
            const Id is_own = draft_.compare(OpIEqual, cluster(), draft_.uint(i));
            const Id one = make(i, is_own);
            result = i == 0 ? one : draft_.select(is_own, one, result);
        }
        return result;
    }

    /// Within a block the same lanes are active, so the result can be reused there.
    Id run(Capability capability, Op op, Id type, spirv::Operands operands, Id guard = 0) {
        self_.module.require(CapabilityGroupNonUniform);
        self_.module.require(capability);
        operands.insert(operands.begin(), draft_.uint(ScopeSubgroup));
        spirv::Words key{op, guard};
        key.insert(key.end(), operands.begin(), operands.end());
        return draft_.reuse(key, true, [&] { return draft_.add(op, type, operands, guard); });
    }

    Importer& self_;
    Draft& draft_;
    const std::uint32_t clusters_;
};

} // namespace

std::uint32_t require_simd_groups(Importer& self, std::string_view what) {
    const Environment& environment = self.environment;
    const Limits& limits = environment.limits;
    const auto sizes = subgroup_sizes_for(self.program.group_size.value(), environment);
    self.program.knows_of_groups = true;
    if (environment.is_any) {
        Draft& draft = self.draft;
        self.module.require(CapabilityGroupNonUniform);
        const Id more = draft.with(OpISub, read_builtin(self, BuiltInSubgroupSize), simd_lanes);
        self.report(execution::FaultKind::assertion,
                    draft.compare(OpULessThan, draft.uint(simd_lanes), more),
                    "a subgroup has 32 or 64 threads");
        return 2;
    }
    if (std::ranges::count(sizes, simd_lanes) != 0) {
        self.program.subgroup_size = simd_lanes;
        return 1;
    }
    if (limits.min_subgroup_size < simd_lanes) {
        self.refuse(
            fmt::format("{} needs SIMD groups of 32 threads, but {} gives this kernel subgroups of "
                        "{}. Use {}the device \"cpu\".",
                        what.empty() ? fmt::format("'{}'", name_in(self.library_call).first)
                                     : std::string(what),
                        environment.device, limits.min_subgroup_size,
                        limits.max_subgroup_size >= simd_lanes ? "smaller groups, or " : ""));
    }
    return limits.max_subgroup_size / simd_lanes;
}

Id shuffle(Importer& self, Id value, Id lane) { return Lanes(self).shuffle(value, lane); }

std::optional<Id> call_subgroup(Importer& self, const Intrinsic& call) {
    const std::string_view name = call.name;
    if (name == "ballot") {
        return Lanes(self).ballot(call[0]);
    }
    if (name == "shuffle") {
        return shuffle(self, call[0], call[1]);
    }
    if (name.starts_with("reduce_") || name.starts_with("scan_")) {
        return Lanes(self).combine(
            combiners.at(name.substr(name.find('_') + 1)),
            name[0] == 'r' ? GroupOperationReduce : GroupOperationExclusiveScan, call[0]);
    }
    return std::nullopt;
}

} // namespace kernlet::compiler::llvm
