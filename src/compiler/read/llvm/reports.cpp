// The intrinsics that print and assert, and those that ask what is known.

#include "compiler/debugging.hpp"
#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

std::string string_at(Importer& self, const Pointer& at) {
    const Region& region = self.regions[at.region];
    if (at.which != 0 || !at.offset.terms.empty() || region.kind != Region::Kind::table) {
        self.refuse("a format, and a string to print, must be a string literal");
    }
    const std::string& bytes = region.global->bytes;
    return bytes.c_str() + std::min<std::uint64_t>(at.offset.constant, bytes.size());
}

void mark_early_return(Importer& self) {
    const Id mark = self.draft.reuse({spv::OpReturn}, false, [&] {
        const Id variable = self.module.add_variable(spv::StorageClassWorkgroup, self.draft.word);
        self.module.set_name(variable, early_return_mark);
        return variable;
    });
    self.draft.add(spv::OpStore, 0, {mark, self.draft.uint(1)});
}

} // namespace

std::optional<Id> call_report(Importer& self, const Intrinsic& call) {
    Draft& draft = self.draft;
    if (call.name == "require") {
        self.report(execution::FaultKind::assertion, draft.negated(call[0]),
                    string_at(self, call.pointer(1)));
    } else if (call.name == "insist") {
        if (draft.known(call[0]) != 1) {
            self.refuse(string_at(self, call.pointer(1)));
        }
    } else if (call.name == "upper_bound") {
        return draft.uint(draft.signed_range(call[0]).high);
    } else if (call.name == "is_zero") {
        return draft.truth(draft.known(call[0]) == 0);
    } else if (call.name == "leave") {
        self.checks.barrier ? mark_early_return(self) : void();
    } else if (call.name == "put_string") {
        self.printed.emplace_back(self.module.find_or_declare(
            spv::OpString, 0, spirv::text_operands(string_at(self, call.pointer(0)))));
    } else if (call.name == "put_lane") {
        self.printed_lanes.emplace_back(call[0]);
    } else if (call.name == "end_argument") {
        const spirv::Operands lanes = std::exchange(self.printed_lanes, {});
        self.printed.emplace_back(
            lanes.size() == 1
                ? Id{lanes[0]}
                : draft.pure(spv::OpCompositeConstruct,
                             self.module.vector_type(draft[lanes[0]].type, lanes.size()), lanes));
    } else if (call.name == "print") {
        self.extended("NonSemantic.DebugPrintf", self.nothing(), 1,
                      std::exchange(self.printed, {}));
    } else {
        return std::nullopt;
    }
    return 0;
}

} // namespace kernlet::compiler::llvm
