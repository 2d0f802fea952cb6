#include "compiler/read/msl/wrapper.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::compiler::msl {
namespace {

using Source = Parameter::Source;

bool is_buffer(BindingKind kind) { return kind <= BindingKind::push_constant; }

std::string type_of(std::size_t parameter) {
    return fmt::format("Kernel::parameter<{}>", parameter);
}

/// Whether a buffer may be read as a wider type than its parameter has.
bool casts_buffers(const Rewrite& rewrite) {
    const Tokens& tokens = rewrite.tokens;
    bool found = false;
    rewrite.for_each_token([&](std::size_t i) {
        if (!found && is_address_space(tokens, i) && tokens[i].is_any({"device", "constant"})) {
            const std::size_t end = type_around(tokens, i).end;
            found = tokens[end].is_any({"*", "&"}) && tokens[end + 1].is_any({")", ">"});
        }
    });
    return found;
}

class Wrapper {
  public:
    Wrapper(const Rewrite& rewrite, const Signature& signature)
        : signature_(signature), least_alignment_(casts_buffers(rewrite) ? 16 : 1),
          slots_(signature.bindings.size(), "ex::UnusedSlot"),
          received_(signature.bindings.size(), "ex::Unused"), layouts_(signature.bindings.size()) {
        for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
            arguments_.push_back(argument(i));
            describe(i);
        }
        std::erase(layouts_, "");
    }

    std::string text(const Declaration& entry, const std::string& prologue) const {
        std::string text =
            fmt::format("namespace ex = kernlet::execution; namespace kl = kernlet::msl::__kl; "
                        "struct Entry {{ using Kernel = kernlet::msl::{}__kernel; using Slots = "
                        "ex::Slots<{}>; static KERNLET_INLINE void run(const ex::Thread& thread",
                        entry.scope, fmt::join(slots_, ", "));
        for (std::size_t i = 0; i < received_.size(); ++i) {
            text += fmt::format(", {} a{}", received_[i], i);
        }
        return fmt::format(
            "{}) {{ {}Kernel::call({}); }} using Layouts = kl::layout_table<{}>; }}; "
            "KERNLET_ENTRY(Entry) KERNLET_LAYOUT_TABLE(Entry::Layouts::make())\n",
            text, prologue, fmt::join(arguments_, ", "), fmt::join(layouts_, ", "));
    }

  private:
    std::string argument(std::size_t i) {
        const Parameter& parameter = signature_.parameters[i];
        switch (parameter.source) {
        case Source::binding: return bind(i);
        case Source::builtin:
            return fmt::format("kl::builtin_value<{}>(thread.{})", type_of(i), parameter.builtin);
        default: return fmt::format("kl::absent<{}>()", type_of(i));
        }
    }

    std::string bind(std::size_t i) {
        const Parameter& parameter = signature_.parameters[i];
        const Binding& binding = signature_.bindings[parameter.binding];
        std::string& slot = slots_[parameter.binding];
        std::string& received = received_[parameter.binding];
        if (binding.kind == BindingKind::texture || binding.kind == BindingKind::sampler) {
            const bool texture = binding.kind == BindingKind::texture;
            slot = texture ? "ex::TextureSlot" : "ex::SamplerSlot";
            received = texture ? "const ex::Texture&" : "ex::Sampler";
            return fmt::format("kl::value_of<{}>(a{})", type_of(i), parameter.binding);
        }
        received = "ex::Buffer";
        slot = binding.kind == BindingKind::threadgroup
                   ? "ex::GroupMemorySlot"
                   : fmt::format("kl::buffer_slot<{}, {:d}, {:d}, {}>::type", type_of(i),
                                 binding.kind == BindingKind::uniform, !parameter.address_taken,
                                 least_alignment_);
        return fmt::format("kl::target<{}>::at({}(a{}), thread.fault, {})", type_of(i),
                           binding.kind == BindingKind::threadgroup ? "kl::in_group_memory" : "",
                           parameter.binding, parameter.binding);
    }

    void describe(std::size_t i) {
        const std::size_t position = signature_.parameters[i].binding;
        if (position == none) {
            return;
        }
        const BindingKind kind = signature_.bindings[position].kind;
        if (is_buffer(kind) || kind == BindingKind::texture) {
            layouts_[position] =
                fmt::format("{}{}>", is_buffer(kind) ? "kl::buffer_layout<" : "kl::texture_layout<",
                            type_of(i));
        }
    }

    const Signature& signature_;
    /// A load that is not aligned to its width ends a CUDA context.
    int least_alignment_;
    /// These three have one entry for each binding.
    std::vector<std::string> slots_, received_, layouts_;
    std::vector<std::string> arguments_;
};

} // namespace

void expose_kernel(Tokens& tokens, const Declaration& entry, bool for_debugger) {
    std::size_t name = entry.name;
    const std::size_t end = entry.specifiers().end;
    if (entry.kind == Declaration::Kind::instantiation) {
        while (tokens[name - 1].is("::")) {
            name -= is_global_scope(tokens, name - 1) ? 1 : 2;
        }
        // `template R f<A>(P);` becomes `typedef R __signature(P);`, which picks the overload. The
        // name moves behind it, so the parameters must move before it.
        tokens.replace(entry.head, "typedef");
        tokens.insert_before(
            name,
            fmt::format("__signature{}; using __kernel = __kl::kernel_function<__signature, &",
                        tokens.edited({end, entry.range.end - 1})));
        tokens.erase({end, entry.range.end - 1});
        tokens.replace(entry.range.end - 1, ">;");
        return;
    }
    // Under its own name it might overload a function of the user's or of the library.
    const auto hidden_by_name = [&](const Token& token) {
        return token.is(tokens[name].text) && token.owner != Token::Owner::local;
    };
    const bool set_apart =
        for_debugger && !entry.is_template() && tokens[entry.head].is_any({"kernel", "void"}) &&
        std::ranges::none_of(tokens[{name + 1, entry.range.end}], hidden_by_name);
    if (!entry.is_template() && !set_apart) {
        tokens.replace(name, "__entry_point");
    }
    const std::string function = tokens.edited({name, end});
    tokens.insert_after(entry.range.end - 1,
                        fmt::format("using __kernel = __kl::kernel_function<decltype({}), &{}>;",
                                    function, function));
    if (set_apart) {
        tokens.wrap(entry.range, "namespace __entry {", "} using __entry::__kernel;");
    }
}

std::string write_wrapper(const Rewrite& rewrite, const Declaration& entry,
                          const Signature& signature, const std::string& prologue) {
    return Wrapper(rewrite, signature).text(entry, prologue);
}

} // namespace kernlet::compiler::msl
