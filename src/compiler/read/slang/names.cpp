// Hides what Slang wraps round the user's declarations.

#include "compiler/read/slang/slang.hpp"

#include <algorithm>

namespace kernlet::compiler::slang {
namespace {

// No name of the user's has a dot.
constexpr std::string_view loose_block = "kernlet.uniforms";

} // namespace

void restore_names(spirv::Module& module) {
    for (const spirv::Instruction& each : module.globals) {
        const std::string whole = module.name(each.result);
        std::string_view name = whole;
        const auto drop_start = [&](std::string_view start) {
            name.remove_prefix(name.starts_with(start) ? start.size() : 0);
        };
        if (each.op == spv::OpVariable && !name.empty()) {
            const bool is_loose = name == "entryPointParams" || name == "globalParams";
            drop_start("entryPointParams.");
            drop_start("globalParams.");
            std::string plain(name);
            std::ranges::replace(plain, '.', '_');
            module.set_name(each.result, is_loose ? std::string(loose_block) + whole : plain);
        } else if (each.op == spv::OpTypeStruct && module.name(each.result, 0) == "__member0") {
            module.set_name(each.result, "", 0);
        } else if (each.op == spv::OpTypeStruct && !name.starts_with('_')) {
            drop_start("SLANG_ParameterGroup_");
            for (const std::string_view layout :
                 {"_std140", "_std430", "_natural", "_default", "_c"}) {
                if (name.ends_with(layout)) {
                    module.set_name(each.result, name.substr(0, name.size() - layout.size()));
                }
            }
        }
    }
}

void take_blocks_apart(std::vector<Binding>& bindings) {
    const auto loose =
        std::stable_partition(bindings.begin(), bindings.end(), [](const Binding& each) {
            return !each.name.starts_with(loose_block);
        });
    const std::vector<Binding> blocks(loose, bindings.end());
    bindings.erase(loose, bindings.end());
    const std::size_t first = bindings.size();
    for (std::uint32_t i = 0; const Binding& block : blocks) {
        for (const Member& member : block.type->members) {
            std::string name = member.name;
            while (std::ranges::count(bindings, name, &Binding::name) != 0) {
                name += '_';
            }
            bindings.push_back({.name = std::move(name),
                                .kind = BindingKind::push_constant,
                                .used = false,
                                .within = {{i, std::uint32_t(member.offset)}},
                                .type = member.type});
        }
        ++i;
    }
    for (Binding& member : std::span(bindings).subspan(first)) {
        member.within.value().block += bindings.size();
    }
    bindings.insert(bindings.end(), blocks.begin(), blocks.end());
}

} // namespace kernlet::compiler::slang
