// A kernel's start and end, and the regions of its bindings and globals.

#include <algorithm>

#include <fmt/format.h>

#include "compiler/debugging.hpp"
#include "compiler/read/llvm/importer.hpp"
#include "core/extent.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::llvm {
namespace {

using spirv::literal;

bool calls_any(const Unit& unit, std::initializer_list<std::string_view> intrinsics) {
    return std::ranges::any_of(unit.globals, [&](const Global& each) {
        const auto name = name_in(each.symbol);
        return name.second == "intrinsic" &&
               std::ranges::any_of(intrinsics, [&](std::string_view start) {
                   return name.first.starts_with(start);
               });
    });
}

/// Declares what the module's types need, and Metal's rules for floats.
void require_types(spirv::Module& module, const Environment& environment) {
    std::set<std::uint32_t> float_widths;
    for (const spirv::Instruction& each : module.globals) {
        const bool is_brain = each.op == spv::OpTypeFloat && each.operands.size() > 1;
        if (each.op == spv::OpTypeInt && each[0] != 32) {
            module.require(each[0] == 8    ? spv::CapabilityInt8
                           : each[0] == 16 ? spv::CapabilityInt16
                                           : spv::CapabilityInt64);
        } else if (is_brain) {
            module.require(spv::CapabilityBFloat16TypeKHR);
            module.extensions.insert("SPV_KHR_bfloat16");
        } else if (each.op == spv::OpTypeFloat && float_widths.insert(each[0]).second &&
                   each[0] != 32) {
            module.require(each[0] == 16 ? spv::CapabilityFloat16 : spv::CapabilityFloat64);
        }
    }
    const auto ask = [&](const char* feature, spv::Capability capability, spv::ExecutionMode mode) {
        for (const std::uint32_t width : float_widths) {
            if (environment.features.contains(feature)) {
                module.require(capability);
                module.execution_modes.push_back(
                    {spv::OpExecutionMode, 0, 0, {module.entry(), literal(mode), literal(width)}});
            }
        }
    };
    ask("float_controls", spv::CapabilitySignedZeroInfNanPreserve,
        spv::ExecutionModeSignedZeroInfNanPreserve);
    ask("float_controls", spv::CapabilityRoundingModeRTE, spv::ExecutionModeRoundingModeRTE);
    ask("subnormals", spv::CapabilityDenormPreserve, spv::ExecutionModeDenormPreserve);
}

} // namespace

Importer::Importer(const Unit& unit, const Form& form, const Environment& environment,
                   const Checks& checks, Program& program, spirv::Module& module)
    : unit(unit), form(form), environment(environment), checks(checks), program(program),
      module(module), draft(module), is_vulkan(environment.target == Target::spirv),
      global_regions_(unit.globals.size()) {
    add_region({});
    program.knows_of_groups = false;
    has_addresses = program.own_addresses.has_value();
    // On Vulkan, matrices need a memory model in which these would need more.
    has_atomics = calls_any(unit, {"atomic", "fence"});
    has_tensor_cores = llvm::has_tensor_cores(environment) && calls_any(unit, {"multiply_tiles"}) &&
                       !(is_vulkan && has_atomics);
    // A Vulkan driver may start a new subgroup at each row.
    has_one_row = has_tensor_cores ||
                  (is_vulkan && calls_any(unit, {"lane", "ballot", "shuffle", "reduce", "scan"}));
    const std::uint64_t threads = round_up(volume(form.group_size), has_tensor_cores ? 32 : 1);
    program.group_size = has_one_row ? Extent{threads, 1, 1} : form.group_size;
}

std::uint32_t Importer::add_region(Region region) {
    const auto id = std::uint32_t(regions.size());
    region.start = Pointer{.region = id, .extent = region.size};
    regions.push_back(std::move(region));
    return id;
}

std::uint32_t Importer::region_of(std::uint32_t global) {
    const Global& it = unit.globals[global];
    if (global_regions_[global] == 0) {
        const auto kind = !it.type         ? Region::Kind::function
                          : it.is_shared   ? Region::Kind::group
                          : it.is_constant ? Region::Kind::table
                                           : Region::Kind::thread;
        global_regions_[global] =
            add_region({kind, it.name, it.type ? it.type->size : 0, it.type, &it});
    }
    return global_regions_[global];
}

Value Importer::value_of(const Operand& operand, const Frame* frame) {
    if (operand.slot != none) {
        const Value& value = frame->slots[operand.slot];
        // See `operate`.
        const bool is_half = operand.type && operand.type->kind == Kind::half;
        return is_half ? convert_real(draft.type_of(*operand.type), value.id) : value;
    }
    const bool is_pointer = !operand.type || operand.type->kind == Kind::pointer;
    if (operand.global == none) {
        return !is_pointer
                   ? Value(draft.constant(draft.type_of(*operand.type),
                                          operand.bits & (~0ULL >> (64 - operand.type->bits))))
               : operand.bits == 0 ? regions[0].start
                                   : Pointer{.offset = {std::int64_t(operand.bits)}};
    }
    const Region& region = regions[region_of(operand.global)];
    Pointer pointer = *region.start.pointer;
    pointer.offset.constant = std::int64_t(operand.bits);
    pointer.extent -= std::min(operand.bits, pointer.extent);
    return is_pointer ? Value(std::move(pointer))
                      : draft.convert(draft.type_of(*operand.type), address_of(pointer));
}

Value Importer::bind(std::uint32_t position) {
    Binding& binding = program.bindings[position];
    const Form::Argument& argument = form.arguments[position];
    Region region{.kind = Region::Kind::resource, .name = binding.name, .binding = position};
    region.skew = argument.skew;
    region.is_null = (!binding.used && !binding.count) || argument.is_null;
    if (binding.kind == BindingKind::threadgroup) {
        region.kind = Region::Kind::group;
        region.size = argument.number;
    } else if (binding.type) {
        region.kind = Region::Kind::buffer;
        // A launch checks that an argument holds what a reference refers to.
        region.size = region.is_null ? 0 : binding.type->size;
    }
    return regions[add_region(std::move(region))].start;
}

Value Importer::element_of(const Pointer& array, std::uint64_t index) {
    const auto found = std::ranges::find_if(regions, [&](const Region& each) {
        const auto element =
            each.binding != none ? program.bindings[each.binding].element : std::nullopt;
        return element && element->array == regions[array.region].binding &&
               element->index == index;
    });
    return found == regions.end() ? regions[0].start : found->start;
}

Id Importer::set_named(const char* name) {
    return module.find_or_declare(spv::OpExtInstImport, 0, spirv::text_operands(name));
}

Id Importer::extended(const char* set, Id type, std::uint32_t instruction,
                      spirv::Operands operands) {
    operands.insert(operands.begin(), {set_named(set), literal(instruction)});
    return type == nothing() ? draft.add(spv::OpExtInst, type, std::move(operands))
                             : draft.pure(spv::OpExtInst, type, std::move(operands));
}

void Importer::report(execution::FaultKind kind, Id failed, const std::string& text, Id index,
                      Id length, Id value) {
    if (draft.known(failed) == 0) {
        return;
    }
    // A thread keeps only its first fault, so the same test need not come twice.
    const spirv::Words key{spv::OpNop, failed, draft.known(failed) ? draft.line : 0, value};
    const Id made = draft.reuse(key, false, [&] {
        return extended(check_set, nothing(), std::uint32_t(kind),
                        {failed,
                         module.find_or_declare(spv::OpString, 0, spirv::text_operands(text)),
                         index != 0 ? index : draft.uint(0), length != 0 ? length : draft.uint(0)});
    });
    if (value != 0) {
        reported_values[made] = value;
    }
}

void Importer::run() {
    draft.cut();
    if (has_tensor_cores && is_vulkan) {
        check_order_of_elements(*this);
    }
    std::vector<Value> arguments;
    for (std::uint32_t binding = 0; binding < program.bindings.size(); ++binding) {
        if (Value start = bind(binding);
            !program.bindings[binding].element && binding != program.own_addresses) {
            arguments.push_back(std::move(start));
        }
    }
    // Each thread has its own copy of a global that is computed.
    const Global* entry = nullptr;
    for (std::uint32_t id = 0; id < unit.globals.size(); ++id) {
        const Global& each = unit.globals[id];
        entry = each.symbol == entry_symbol ? &each : entry;
        if (each.type && !each.is_constant && !each.is_shared &&
            !each.symbol.starts_with("llvm.")) {
            Region& region = regions[region_of(id)];
            region.position = stack.size();
            stack.push_back(region_of(id));
            state.emplace_back();
            const Value first =
                regions[add_region({Region::Kind::table, "", region.size, each.type, &each})].start;
            const Manner manner{std::uint32_t(each.type->alignment)};
            copy(*region.start.pointer, manner, first, manner,
                 draft.constant(draft.wide, region.size));
        }
    }
    for (const std::uint32_t constructor : unit.constructors) {
        call(unit.globals[constructor], {}, nullptr);
    }
    call(*entry, std::move(arguments), nullptr);
}

spirv::Module import(const Unit& unit, const Form& form, const Environment& environment,
                     const Checks& checks, const std::string& file, Program& program) {
    constexpr std::uint32_t version = 0x10500;
    spirv::Module module(std::array<std::uint32_t, 5>{spv::MagicNumber, version, 0, 1, 0}, file);
    module.require(spv::CapabilityShader);
    module.memory_model = {
        spv::OpMemoryModel,
        0,
        0,
        {literal(spv::AddressingModelLogical), literal(spv::MemoryModelGLSL450)}};
    Importer importer(unit, form, environment, checks, program, module);
    importer.run();

    const Id id = module.new_id(importer.nothing());
    spirv::Function& function = module.functions[id];
    function.head = {spv::OpFunction,
                     importer.nothing(),
                     id,
                     {literal(spv::FunctionControlMaskNone),
                      module.type(spv::OpTypeFunction, {importer.nothing()})}};
    spirv::Operands entry = spirv::text_operands(program.entry);
    entry.insert(entry.begin(), {literal(spv::ExecutionModelGLCompute), id});
    module.entry_points.push_back({spv::OpEntryPoint, 0, 0, std::move(entry)});
    const auto [x, y, z] = program.group_size.value();
    module.execution_modes.push_back(
        {spv::OpExecutionMode,
         0,
         0,
         {id, literal(spv::ExecutionModeLocalSize), literal(x), literal(y), literal(z)}});

    structure(importer.draft, function);
    remove_dead_code(module, false, importer.reported_values);
    if (!checks.any()) {
        thin_lane_barriers(importer.draft, function);
    }
    if (environment.target == Target::cpu && !checks.race) {
        let_all_read_first(importer.draft, function);
    }
    join_products(importer, function);
    merge_loads(importer, function);
    remove_dead_code(module);
    if (importer.has_tensor_cores && !checks.any() && module.tile_layouts.empty()) {
        spread_over_banks(importer, function);
    }
    declare_variables(importer, function);
    remove_dead_code(module, true);
    define_element_functions(importer);
    require_types(module, environment);
    return module;
}

} // namespace kernlet::compiler::llvm
