#include "compiler/read/msl/kernels.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

using Source = Parameter::Source;

/// The attribute that gives the index of such a binding. Each has its own table of indices.
std::string_view table_of(BindingKind kind) {
    switch (kind) {
    case BindingKind::texture: return "texture";
    case BindingKind::sampler: return "sampler";
    case BindingKind::threadgroup: return "threadgroup";
    default: return "buffer";
    }
}

/// What the words of a parameter's type make it, looking through a few aliases.
std::optional<BindingKind> kind_of(const Module& module, Range type, int aliases_left = 4) {
    const Tokens& tokens = module.tokens;
    const Declaration* alias = nullptr;
    for (std::size_t i = type.begin; i < type.end; i = tokens.next(i)) {
        const Token& token = tokens[i];
        const bool image =
            token.owner == Token::Owner::library && token.text.starts_with("texture");
        if (token.is_any({"device", "constant", "threadgroup"})) {
            return token.is("device")     ? BindingKind::storage
                   : token.is("constant") ? BindingKind::uniform
                                          : BindingKind::threadgroup;
        }
        if ((token.is("sampler") && token.may_be_librarys()) || (image && tokens[i + 1].is("<"))) {
            return image ? BindingKind::texture : BindingKind::sampler;
        }
        if (token.is("array") && token.may_be_librarys() && tokens[i + 1].is("<")) {
            const auto item = kind_of(module, {i + 2, type.end}, aliases_left);
            return item == BindingKind::texture || item == BindingKind::sampler ? item
                                                                                : std::nullopt;
        }
        const auto found = module.find(token.text);
        if (!alias && !found.empty() && found[0]->kind == Declaration::Kind::alias) {
            alias = found[0];
        }
    }
    return alias && aliases_left > 0 && alias->range.end - alias->head < 256
               ? kind_of(module, {alias->head, alias->range.end}, aliases_left - 1)
               : std::nullopt;
}

class Reader {
  public:
    Reader(const Module& module, Constants& constants)
        : module_(module), tokens_(module.tokens), constants_(constants) {}

    Signature read(const Declaration& definition) {

        const Range list = tokens_.inside(definition.parameters);
        for (const Range range : tokens_.split(list)) {
            if (tokens_.spelling(range) != "void") {
                signature_.parameters.push_back(
                    read_parameter(range, declarator_name(tokens_, range)));
            }
        }
        assign_indices();
        sort_bindings();
        return std::move(signature_);
    }

  private:
    struct Place {
        std::size_t token;
        bool has_index;
    };

    std::uint32_t index_of(const Attribute& attribute) {
        const std::int64_t index = constants_.evaluate(attribute);
        constexpr std::int64_t count = 1 << 16;
        if (index < 0 || index >= count) {
            throw tokens_.error(attribute,
                                fmt::format("the index {} is not from 0 to {}", index, count - 1));
        }
        return index;
    }

    Parameter read_parameter(Range range, std::size_t name) {
        const Attribute* condition = tokens_.attribute(range, "function_constant");
        const bool used = !condition || constants_.evaluate(*condition) != 0;
        if (const Attribute* builtin = builtin_attribute(tokens_, range)) {
            return {.source = Source::builtin, .builtin = builtin->name};
        }
        const BindingKind kind = read_kind(range, name);
        const Attribute* index = tokens_.attribute(range, table_of(kind));
        const std::size_t position = signature_.bindings.size();
        signature_.bindings.push_back({.name = name == none ? fmt::format("arg{}", position)
                                                            : std::string(tokens_[name].text),
                                       .kind = kind,
                                       .index = index ? index_of(*index) : 0,
                                       .used = used});
        places_.push_back({range.begin, index != nullptr});
        return {used ? Source::binding : Source::nothing, position};
    }

    BindingKind read_kind(Range range, std::size_t name) const {
        for (const Attribute& attribute : tokens_.attributes(range)) {
            if (!Token{attribute.name}.is_any({"buffer", "texture", "sampler", "threadgroup",
                                               "unused", "function_constant", "maybe_unused"})) {
                throw tokens_.error(
                    attribute,
                    fmt::format("[[{}]] is not supported on a kernel's parameter", attribute.name));
            }
        }
        if (const auto kind = kind_of(module_, {range.begin, std::min(name, range.end)})) {
            return *kind;
        }
        if (tokens_.find(range, {"tensor"}) != none) {
            throw tokens_.error(range.begin,
                                "a tensor that the host binds is not supported. Take a "
                                "pointer, and make a tensor_inline of it.");
        }
        const bool resources = tokens_.find(range, {"array_ref"}) != none;
        throw tokens_.error(range.begin,
                            resources
                                ? "array_ref is not supported. Write array<T, N>."
                                : fmt::format("the parameter '{}' is not supported. A kernel takes "
                                              "device, constant or threadgroup pointers and "
                                              "references, textures, samplers and built-in values.",
                                              tokens_.spelling(range)));
    }

    /// Gives each binding without an index the first that is free.
    void assign_indices() {
        std::map<std::string_view, std::map<std::uint32_t, const Binding*>> taken;
        for (std::size_t i = 0; i < places_.size(); ++i) {
            const Binding& binding = signature_.bindings[i];
            if (!places_[i].has_index) {
                continue;
            }
            const Binding*& holder = taken[table_of(binding.kind)][binding.index];
            if (holder && holder->used && binding.used) {
                throw tokens_.error(places_[i].token,
                                    fmt::format("'{}' and '{}' both have [[{}({})]]", holder->name,
                                                binding.name, table_of(binding.kind),
                                                binding.index));
            }
            holder = holder && holder->used ? holder : &binding;
        }
        std::map<std::string_view, std::uint32_t> next;
        for (std::size_t i = 0; i < places_.size(); ++i) {
            Binding& binding = signature_.bindings[i];
            const std::string_view table = table_of(binding.kind);
            if (!places_[i].has_index) {
                while (taken[table].contains(next[table])) {
                    ++next[table];
                }
                binding.index = next[table]++;
            }
        }
    }

    /// Buffers, textures, samplers, then threadgroup memory. Of those that share an index only one
    /// stays, the used one if there is any, so that a function constant shifts no argument.
    void sort_bindings() {
        const auto slot = [&](std::size_t i) {
            const Binding& binding = signature_.bindings[i];
            return std::pair(std::max(binding.kind, BindingKind::uniform), binding.index);
        };
        std::map<std::pair<BindingKind, std::uint32_t>, std::size_t> chosen;
        for (std::size_t i = 0; i < places_.size(); ++i) {
            if (!chosen.contains(slot(i)) || signature_.bindings[i].used) {
                chosen[slot(i)] = i;
            }
        }
        std::vector<Binding> sorted;
        std::vector<std::size_t> positions(places_.size(), none);
        for (const auto& [place, i] : chosen) {
            positions[i] = sorted.size();
            sorted.push_back(signature_.bindings[i]);
        }
        signature_.bindings = std::move(sorted);
        for (Parameter& parameter : signature_.parameters) {
            parameter.binding = parameter.binding == none ? none : positions[parameter.binding];
        }
    }

    const Module& module_;
    const Tokens& tokens_;
    Constants& constants_;
    Signature signature_;
    /// One for each binding, in the order of the parameters.
    std::vector<Place> places_;
};

} // namespace

Signature read_signature(const Module& module, const Declaration& definition,
                         Constants& constants) {
    return Reader(module, constants).read(definition);
}

const Attribute* builtin_attribute(const Tokens& tokens, Range range) {
    static const Names builtins = {"thread_position_in_grid",
                                   "thread_position_in_threadgroup",
                                   "threadgroup_position_in_grid",
                                   "threads_per_grid",
                                   "threads_per_threadgroup",
                                   "threadgroups_per_grid",
                                   "dispatch_threads_per_threadgroup",
                                   "grid_origin",
                                   "grid_size",
                                   "thread_index_in_threadgroup",
                                   "thread_index_in_simdgroup",
                                   "thread_index_in_quadgroup",
                                   "simdgroup_index_in_threadgroup",
                                   "quadgroup_index_in_threadgroup",
                                   "simdgroups_per_threadgroup",
                                   "quadgroups_per_threadgroup",
                                   "dispatch_simdgroups_per_threadgroup",
                                   "dispatch_quadgroups_per_threadgroup",
                                   "threads_per_simdgroup",
                                   "thread_execution_width"};
    for (const Attribute& attribute : tokens.attributes(range)) {
        if (builtins.contains(attribute.name)) {
            return &attribute;
        }
    }
    return nullptr;
}

} // namespace kernlet::compiler::msl
