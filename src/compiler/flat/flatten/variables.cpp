// Which region each variable becomes, and what it holds at first.

#include "compiler/flat/flatten/flattener.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::flat {

Pointer Flattener::new_region(Region region, Id type) {
    region.size = region.kind >= Region::Kind::group ? layouts.of(type).size : 0;
    // Copies of large values come on top of the variables, which have a limit of their own.
    if (region.kind == Region::Kind::thread &&
        (thread_memory_ += region.size) > 4 * input_limits::thread_memory) {
        throw module.error(
            fmt::format("a thread's own variables and copies of them are past the limit of {} KiB. "
                        "Pass large arrays by pointer, or use a storage buffer.",
                        4 * input_limits::thread_memory >> 10));
    }
    code.code.regions.push_back(std::move(region));
    return {.region = std::uint32_t(code.code.regions.size() - 1),
            .type = type,
            .index = code.uint(0),
            .inner = code.uint(0)};
}

Pointer Flattener::temporary(std::uint64_t key, Id type) {
    if (!temporaries_.contains(key)) {
        temporaries_[key] = new_region({.name = module.name(key)}, type);
    }
    return temporaries_[key];
}

Pointer Flattener::table_of(Id constant) {
    const Id type = module.type_of(constant);
    if (module.definition(constant).op != spv::OpConstantComposite) {
        return {Pointer::zeros, type};
    }
    if (!tables_.contains(constant)) {
        const std::uint64_t size = layouts.of(type).size;
        if ((table_memory_ += size) > input_limits::constant_memory) {
            throw module.error(fmt::format(
                "its constant arrays are past the limit of {} MiB. Use a storage buffer.",
                input_limits::constant_memory >> 20));
        }
        tables_[constant] = new_region(
            {.kind = Region::Kind::table, .writable = false, .bytes = std::string(size, '\0')},
            type);
        write_constant(constant, tables_[constant]);
    }
    return tables_[constant];
}

void Flattener::write_constant(Id constant, const Pointer& at) {
    const Instruction& declared = module.definition(constant);
    if (declared.op == spv::OpConstantComposite) {
        for (std::uint32_t i = 0; i < declared.operands.size(); ++i) {
            write_constant(declared[i], step(at, i));
        }
    } else if (std::uint64_t bits = module.constant_bits(constant).value_or(0); bits != 0) {
        bits = declared.op == spv::OpConstantTrue ? 0xFF : bits;
        const std::size_t size = layouts.of(declared.type).size;
        code.code.regions[at.region].bytes.replace(at.offset, size,
                                                   reinterpret_cast<const char*>(&bits), size);
    }
}

/// Compilers index a constant array by storing it in a variable, which each thread would then fill.
void Flattener::find_tables() {
    std::unordered_map<Id, Id> roots;
    std::set<Id> changed;
    const auto write = [&](Id variable, Id value) {
        const Instruction* given = module.global(value);
        if (!given || (given->op != spv::OpConstantComposite && given->op != spv::OpConstantNull) ||
            constant_variables_.try_emplace(variable, value).first->second != value) {
            changed.insert(variable);
        }
    };
    const auto look_at = [&](const Instruction& each) {
        if (each.op == spv::OpVariable) {
            if (each[0] != spv::StorageClassWorkgroup &&
                module.definition(module.pointee_of(each.result)).op == spv::OpTypeArray) {
                roots[each.result] = each.result;
                if (each.operands.size() > 1) {
                    write(each.result, each[1]);
                }
            }
            return;
        }
        for (const spirv::Operand& operand : each.operands) {
            const auto root = operand.is_id ? roots.find(operand) : roots.end();
            if (root == roots.end() || each.op == spv::OpLoad) {
                continue;
            }
            if (const Id variable = root->second; spirv::is_access_chain(each.op)) {
                roots[each.result] = variable;
            } else if (each.op == spv::OpStore && each[0] == variable) {
                write(variable, each[1]);
            } else {
                changed.insert(variable);
            }
        }
    };
    std::ranges::for_each(module.globals, look_at);
    for (const auto& [id, function] : module.functions) {
        std::ranges::for_each(function.code, look_at);
    }
    std::erase_if(constant_variables_,
                  [&](const auto& each) { return changed.contains(each.first); });
}

void Flattener::fill_with_garbage(const Pointer& place) {
    const std::uint64_t parts = layouts.of(place.type).parts;
    if (!is_large(place.type)) {
        store(place, garbage(place.type, place.region), code.boolean(true));
    } else if (module.definition(place.type).op == spv::OpTypeArray) {
        code.repeat(parts, [&](Term index) { fill_with_garbage(step(place, index)); });
    } else {
        for (std::uint32_t i = 0; i < parts; ++i) {
            fill_with_garbage(step(place, code.uint(i)));
        }
    }
}

void Flattener::declare_local(const Instruction& variable) {
    if (constant_variables_.contains(variable.result)) {
        return define(variable, table_of(constant_variables_[variable.result]));
    }
    const Id type = module.pointee_of(variable.result);
    const Pointer place = temporary(variable.result, type);
    define(variable, place);
    if (variable.operands.size() > 1) {
        store(place, item(variable[1]), code.boolean(true));
    } else if (marks_unwritten &&
               (language != Language::msl || !module.name(variable.result).empty())) {
        fill_with_garbage(place);
    } else if (!is_large(type)) {
        // Calls share their variables, and none should seem to need what the last one left.
        store(place, zeros(type), code.boolean(true));
    }
}

void Flattener::declare_shared(const Instruction& variable) {
    const Id type = module.pointee_of(variable.result);
    auto& regions = code.code.regions;
    const auto first = std::ranges::find(regions, Region::Kind::group, &Region::kind);
    Pointer place{.type = type,
                  .index = code.uint(0),
                  .inner = code.uint(0),
                  .storage = spv::StorageClassWorkgroup};
    // If one variable is a block then all are, and they start at the same address.
    if (first != regions.end() && module.decoration(type, spv::DecorationBlock)) {
        first->size = std::max(first->size, layouts.of(type).size);
        place.region = first - regions.begin();
    } else {
        place.region =
            new_region({.kind = Region::Kind::group, .name = module.name(variable.result)}, type)
                .region;
    }
    define(variable, place);
}

void Flattener::declare_binding(const Instruction& variable, const Program& program) {
    const bool pushed = variable[0] == spv::StorageClassPushConstant;
    const auto binding = std::ranges::find_if(program.bindings, [&](const Binding& each) {
        return pushed
                   ? each.kind == BindingKind::push_constant && !each.within
                   : each.kind != BindingKind::push_constant &&
                         each.group ==
                             module.decoration(variable.result, spv::DecorationDescriptorSet)
                                 .value_or(0) &&
                         each.index == module.decoration(variable.result, spv::DecorationBinding);
    });
    if (binding == program.bindings.end()) {
        throw module.error(
            fmt::format("the variable '{}' has no binding", module.name(variable.result)));
    }
    // Several variables may look at one binding.
    const auto region_for = [&](std::uint32_t position) {
        const Binding& declared = program.bindings.at(position);
        auto& regions = code.code.regions;
        const auto known = std::ranges::find_if(regions, [&](const Region& each) {
            return each.kind <= Region::Kind::sampler && each.binding == position;
        });
        if (known != regions.end()) {
            return std::uint32_t(known - regions.begin());
        }
        const auto kind = declared.kind == BindingKind::texture   ? Region::Kind::texture
                          : declared.kind == BindingKind::sampler ? Region::Kind::sampler
                                                                  : Region::Kind::buffer;
        return new_region(
                   {kind, position, 0, declared.writable || declared.overlaps, declared.name}, 0)
            .region;
    };
    const auto position = std::uint32_t(binding - program.bindings.begin());
    const Id id = variable.result;
    // A launch checks the buffer's size against the first of its variables only.
    const std::uint64_t size = layouts.of(module.pointee_of(id)).size;
    if (size > checked_sizes_.try_emplace(position, size).first->second) {
        return define(variable,
                      Terms{code.uint(region_for(position)), code.constant(Type::u64, 0)});
    }
    define(variable,
           Pointer{.region = region_for(position),
                   .type = module.pointee_of(id),
                   .index = code.uint(0),
                   .inner = code.uint(0),
                   .which = code.uint(binding->texture.combined ? region_for(position + 1) : 0),
                   .storage = spv::StorageClass(variable[0]),
                   .is_volatile = module.decoration(id, spv::DecorationCoherent) ||
                                  module.decoration(id, spv::DecorationVolatile)});
}

Terms Flattener::builtin(std::uint32_t which) {
    const auto input = [&](unsigned first) { return code.input(first); };
    const auto axes = [&](Input first) {
        Terms values{input(first), input(first + 1), input(first + 2)};
        for (std::size_t axis = 0; first == local_id && axis < 3; ++axis) {
            values[axis] = group_size[axis] == 1 ? code.uint(0) : values[axis];
        }
        return values;
    };
    const std::uint64_t threads = volume(group_size);
    const Term index = threads == 1 ? code.uint(0) : input(local_index);
    const auto lane = [&] { return index & (subgroup_size - 1); };
    const auto lanes = [&](Term bits) {
        return Terms{bits, code.uint(0), code.uint(0), code.uint(0)};
    };
    switch (which) {
    case spv::BuiltInGlobalInvocationId: return axes(global_id);
    case spv::BuiltInLocalInvocationId: return axes(local_id);
    case spv::BuiltInWorkgroupId: return axes(group_id);
    case spv::BuiltInNumWorkgroups: return axes(group_count);
    case spv::BuiltInWorkgroupSize:
        return {code.uint(group_size[0]), code.uint(group_size[1]), code.uint(group_size[2])};
    case spv::BuiltInLocalInvocationIndex: return {index};
    case spv::BuiltInSubgroupSize: return {code.uint(subgroup_size)};
    case spv::BuiltInSubgroupLocalInvocationId: return {lane()};
    case spv::BuiltInSubgroupId: return {index / subgroup_size};
    case spv::BuiltInNumSubgroups:
        return {code.uint((threads + subgroup_size - 1) / subgroup_size)};
    case spv::BuiltInSubgroupEqMask: return lanes(1 << lane());
    case spv::BuiltInSubgroupGeMask: return lanes(-1 << lane());
    case spv::BuiltInSubgroupGtMask: return lanes(-2 << lane());
    case spv::BuiltInSubgroupLeMask: return lanes(~(-2 << lane()));
    case spv::BuiltInSubgroupLtMask: return lanes(~(-1 << lane()));
    case spv::BuiltInDeviceIndex: return {code.uint(0)};
    default:
        throw module.error(fmt::format(
            "the shader reads SPIR-V's built-in number {}, which cuda and cpu lack", which));
    }
}

void Flattener::declare_globals(const Program& program) {
    find_tables();
    const Id last_thread = passes::find_last_wanted_thread(module);
    for (const Instruction& each : module.globals) {
        if (each.op != spv::OpVariable) {
            continue;
        }
        if (each[0] == spv::StorageClassWorkgroup) {
            declare_shared(each);
        } else if (each[0] != spv::StorageClassPrivate && each[0] != spv::StorageClassInput) {
            declare_binding(each, program);
        } else {
            declare_local(each);
        }
        if (const auto which = module.decoration(each.result, spv::DecorationBuiltIn)) {
            store(pointer(each.result), builtin(*which), code.boolean(true));
        }
    }
    for (std::uint32_t axis = 0; last_thread != 0 && axis < 3; ++axis) {
        store(step(pointer(last_thread), axis), Terms{code.input(last_wanted + axis)},
              code.boolean(true));
    }
}

} // namespace kernlet::compiler::flat
