#include "compiler/interface.hpp"

#include "compiler/exact_number.hpp"
#include "compiler/type_builder.hpp"
#include "core/extent.hpp"
#include "core/input_limits.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

namespace kernlet::compiler {
namespace {

auto slot_of(const Binding& binding) {
    return std::tuple(binding.kind == BindingKind::push_constant, binding.group, binding.index);
}

std::string default_name(const Binding& binding) {
    if (binding.kind == BindingKind::push_constant) {
        return "push_constants";
    }
    return binding.group == 0 ? fmt::format("binding{}", binding.index)
                              : fmt::format("group{}_binding{}", binding.group, binding.index);
}

bool is_modest(const Type& type, std::size_t depth, std::size_t& members) {
    members += type.members.size();
    return depth <= input_limits::type_depth && members <= input_limits::type_members &&
           (!type.element || is_modest(*type.element, depth + 1, members)) &&
           std::ranges::all_of(type.members, [&](const Member& member) {
               return is_modest(*member.type, depth + 1, members);
           });
}

std::string label_of(const DeclaredConstant& constant) {
    if (!constant.id) {
        return constant.name;
    }
    return constant.name.empty() ? fmt::to_string(*constant.id)
                                 : fmt::format("{} (id {})", constant.name, *constant.id);
}

ExactNumber number_of(const Constant& value) {
    return std::visit(
        []<class T>(const T& given) {
            if constexpr (std::is_arithmetic_v<T>) {
                return ExactNumber(given);
            } else {
                return ExactNumber(NAN);
            }
        },
        value);
}

/// The bits of `number` as a `scalar`, if that holds it. A float may round it.
std::optional<std::uint64_t> bits_of(const ExactNumber& number, Scalar scalar) {
    const auto if_finite = [](double rounded, std::uint64_t bits) {
        return std::isfinite(rounded) ? std::optional(bits) : std::nullopt;
    };
    const double wide = number.wide;
    const float single = number.single;
    switch (scalar) {
    case Scalar::float16: return if_finite(float(Float16(wide)), Float16(wide).bits);
    case Scalar::bfloat16: return if_finite(float(BFloat16(wide)), BFloat16(wide).bits);
    case Scalar::float32: return if_finite(single, std::bit_cast<std::uint32_t>(single));
    case Scalar::float64: return if_finite(wide, std::bit_cast<std::uint64_t>(wide));
    default: break;
    }
    const bool is_signed = scalar >= Scalar::int8 && scalar <= Scalar::int64;
    const int width = scalar == Scalar::boolean ? 1 : static_cast<int>(size_of(scalar)) * 8;
    const ExactNumber::Whole end = ExactNumber::Whole{1} << (width - int{is_signed});
    if (!number.is_whole_between(is_signed ? -end : 0, end - 1)) {
        return std::nullopt;
    }
    return static_cast<std::uint64_t>(*number.whole);
}

} // namespace

std::string choose_entry(const std::vector<std::string>& names, const std::string& wanted,
                         std::string_view file) {
    if (names.empty()) {
        throw CompileError(fmt::format("{}: there is no compute entry point", file));
    }
    if (wanted.empty() && names.size() > 1) {
        throw CompileError(fmt::format("{}: there are {} entry points. Pass one as entry: {}", file,
                                       names.size(), fmt::join(names, ", ")));
    }
    if (!wanted.empty() && std::ranges::find(names, wanted) == names.end()) {
        throw CompileError(fmt::format("{}: there is no compute entry point '{}'. It has: {}", file,
                                       wanted, fmt::join(names, ", ")));
    }
    return wanted.empty() ? names.front() : wanted;
}

std::vector<Binding> arrange_bindings(std::vector<Binding> variables, std::string_view file) {
    std::ranges::stable_sort(variables, {}, [](const Binding& variable) {
        return std::pair(slot_of(variable), !variable.used);
    });
    std::vector<Binding> bindings;
    for (Binding& variable : variables) {
        if (bindings.empty() || slot_of(bindings.back()) != slot_of(variable)) {
            bindings.push_back(std::move(variable));
        } else if (variable.used && variable.writable) {
            // SPIR-V may look at one buffer through several variables.
            bindings.back().writable = true;
        }
    }
    std::set<std::string> taken;
    for (auto binding = bindings.begin(); binding != bindings.end(); ++binding) {
        if (binding->name.empty() || taken.contains(binding->name)) {
            binding->name = default_name(*binding);
        }
        while (!taken.insert(binding->name).second) {
            binding->name += '_';
        }
        if (std::size_t members = 0; binding->type && !is_modest(*binding->type, 0, members)) {
            throw CompileError(fmt::format(
                "{}: the type of '{}' is past the limit of {} levels or {} members", file,
                binding->name, input_limits::type_depth, input_limits::type_members));
        }
        if (binding->texture.combined) {
            const Binding sampler{.name = binding->name + "_sampler",
                                  .kind = BindingKind::sampler,
                                  .group = binding->group,
                                  .index = binding->index,
                                  .used = binding->used,
                                  .count = binding->count};
            binding = bindings.insert(binding + 1, sampler) - 1;
        }
    }
    return bindings;
}

void add_elements(std::vector<Binding>& bindings, const Form& form) {
    const std::uint32_t group = free_group(bindings);
    for (const Element element : elements_of(bindings, form)) {
        Binding binding = bindings[element.array];
        const bool is_combined = bindings.back().element && bindings.back().texture.combined;
        binding.name += fmt::format("[{}]", element.index);
        binding.group = group;
        binding.index = bindings.size() - (is_combined ? 1 : 0);
        binding.used =
            is_combined ? bindings.back().used : !form.arguments[bindings.size()].is_null;
        binding.count.reset();
        binding.element = element;
        bindings.push_back(std::move(binding));
    }
    for (Binding& binding : bindings) {
        binding.used &= !binding.count;
    }
}

void add_usual_lists(std::span<const Binding> bindings, Form& form) {
    form.arguments.resize(bindings.size());
    const std::vector<Form::Argument> usual = form.arguments;
    for (std::size_t i = 0; i < bindings.size(); ++i) {
        if (const auto count = bindings[i].count) {
            form.arguments[i].number = std::clamp(*count, 1U, 16U);
        }
    }
    for (const Element element : elements_of(bindings, form)) {
        form.arguments.push_back(usual[element.array]);
    }
}

std::uint32_t free_group(std::span<const Binding> bindings) {
    std::uint32_t group = 0;
    while (std::ranges::count(bindings, group, &Binding::group) > 0) {
        ++group;
    }
    return group;
}

void unwrap_block(Binding& binding) {
    if (!binding.type || binding.type->kind != Type::Kind::structure) {
        return;
    }
    const TypeRef block = binding.type;
    const bool single = block->members.size() == 1 && block->members[0].offset == 0;
    const bool anonymous = binding.name.empty();
    if (single && (anonymous || block->name == "struct" || is_runtime_sized(*block))) {
        binding.type = block->members[0].type;
    }
    if (anonymous && single && block->members[0].name != "member0") {
        binding.name = block->members[0].name;
    } else if (anonymous && block->name != "struct") {
        binding.name = block->name;
    }
}

void set_format(Binding& binding, std::string_view format, std::string_view file) {
    const auto formats = texture_formats();
    const auto found = std::ranges::find(formats, format, &TextureFormat::name);
    if (found != formats.end()) {
        binding.texture.format = &*found;
    } else if (binding.used) {
        throw CompileError(fmt::format("{}: '{}' has the format {}, which kernlet does not offer",
                                       file, binding.name, format));
    }
}

std::vector<SetConstant> set_constants(const std::vector<DeclaredConstant>& declared,
                                       const KernelOptions& options, std::string_view file) {
    std::vector<SetConstant> result;
    std::set<const DeclaredConstant*> seen;
    for (const auto& given : options.constants) {
        const std::string& key = given.first;
        const auto found = std::ranges::find_if(declared, [&](const DeclaredConstant& constant) {
            return (!key.empty() && constant.name == key) ||
                   (constant.id && fmt::to_string(*constant.id) == key);
        });
        if (found == declared.end()) {
            std::vector<std::string> labels(declared.size());
            std::ranges::transform(declared, labels.begin(), label_of);
            throw CompileError(fmt::format("{}: there is no constant '{}'. It has{}{}", file, key,
                                           labels.empty() ? " none." : ": ",
                                           fmt::join(labels, ", ")));
        }
        const std::string subject = fmt::format("{}: the constant {}", file, label_of(*found));
        if (!seen.insert(&*found).second) {
            throw CompileError(subject + " is set twice, by name and by id");
        }
        const ExactNumber number = number_of(given.second);
        const auto bits = bits_of(number, found->scalar);
        if (!bits) {
            const bool is_list = std::holds_alternative<std::vector<double>>(given.second);
            throw CompileError(fmt::format("{} is one finite {}, which cannot hold {}", subject,
                                           name_of(found->scalar),
                                           is_list        ? "a list"
                                           : number.whole ? fmt::format("{}", *number.whole)
                                                          : fmt::format("{:.9g}", number.wide)));
        }
        result.push_back({*found, number.wide, *bits});
    }
    return result;
}

void check_group(const Extent& size, std::uint64_t memory, const Environment& environment,
                 std::string_view file) {
    const Limits& limits = environment.limits;
    bool fits = true;
    for (std::size_t axis = 0; axis < size.size(); ++axis) {
        fits = fits && size[axis] > 0 && size[axis] <= limits.max_group_size[axis];
    }
    if (!fits || volume(size) > limits.max_group_threads) {
        throw CompileError(fmt::format("{}: the workgroup size is {}, but {} allows from 1 to {} "
                                       "threads (max_group_threads) within {} (max_group_size)",
                                       file, fmt::join(size, " x "), environment.device,
                                       limits.max_group_threads,
                                       fmt::join(limits.max_group_size, " x ")));
    }
    if (memory > limits.max_group_memory) {
        throw CompileError(fmt::format(
            "{}: the workgroup variables take {} bytes, but {} allows {} (max_group_memory)", file,
            memory, environment.device, limits.max_group_memory));
    }
}

std::vector<std::uint32_t> subgroup_sizes_for(const Extent& group_size,
                                              const Environment& environment) {
    const Limits& limits = environment.limits;
    const std::uint64_t threads = volume(group_size);
    std::vector<std::uint32_t> sizes;
    for (std::uint64_t size = limits.min_subgroup_size;
         size != 0 && size <= limits.max_subgroup_size; size *= 2) {
        if (limits.min_subgroup_size == limits.max_subgroup_size ||
            threads <= size * environment.most_sized_subgroups) {
            sizes.push_back(size);
        }
    }
    return sizes;
}

void check_subgroup_size(std::uint32_t wanted, const Extent& group_size,
                         const Environment& environment, std::string_view file) {
    const auto sizes = subgroup_sizes_for(group_size, environment);
    if (wanted == 0 || std::ranges::count(sizes, wanted) != 0) {
        return;
    }
    const Limits& limits = environment.limits;
    throw CompileError(fmt::format(
        "{}: {} cannot give this kernel subgroups of {} threads. {}{}", file, environment.device,
        wanted,
        !sizes.empty() ? fmt::format("Its sizes are: {}.", fmt::join(sizes, ", "))
                       : fmt::format("Its driver picks a size from {} to {}.",
                                     limits.min_subgroup_size, limits.max_subgroup_size),
        environment.most_sized_subgroups != 0 && wanted >= limits.min_subgroup_size &&
                wanted <= limits.max_subgroup_size && std::has_single_bit(wanted)
            ? fmt::format(" That size needs a group of at most {} threads.",
                          wanted * environment.most_sized_subgroups)
            : ""));
}

} // namespace kernlet::compiler
