// The calls of NonSemantic.DebugPrintf, which are also how an assertion arrives.

#include "compiler/debugging.hpp"
#include "compiler/spirv/passes/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// The text of an OpString, or nothing for any other id.
std::optional<std::string> string_of(const Module& module, Id id) {
    const Instruction* string = module.global(id);
    return string && string->op == spv::OpString ? std::optional(string->text(0)) : std::nullopt;
}

/// The type of an argument, which is void for what is no value.
const Instruction& type_of(Module& module, Id argument) {
    const Instruction* global = module.global(argument);
    return module.definition(global && global->type == 0 ? module.type(spv::OpTypeVoid)
                                                         : module.type_of(argument));
}

void append_number(Builder& code, Id value, Operands& words) {
    Module& module = code.module;
    const Instruction& type = module.definition(module.type_of(value));
    const Id uint = module.uint_type();
    if (type.op == spv::OpTypeBool) {
        value = code.uint(spv::OpSelect, {value, module.constant(1), module.constant(0)});
    } else if (type[0] == 64) {
        const Id halves = code.value(spv::OpBitcast, module.vector_type(uint, 2), {value});
        words.emplace_back(code.uint(spv::OpCompositeExtract, {halves, literal(0)}));
        value = code.uint(spv::OpCompositeExtract, {halves, literal(1)});
    } else if (type[0] < 32 && type.op == spv::OpTypeFloat) {
        value = code.value(spv::OpFConvert, module.type(spv::OpTypeFloat, {literal(32)}), {value});
    } else if (type[0] < 32) {
        value = code.uint(type[1] != 0 ? spv::OpSConvert : spv::OpUConvert, {value});
    }
    words.emplace_back(code.as(uint, value));
}

void append_argument(Builder& code, PrintFormat::Conversion& conversion, Id argument,
                     Operands& words) {
    Module& module = code.module;
    if (const auto string = string_of(module, argument); string && conversion.letter == 's') {
        conversion.string = *string;
        return;
    }
    const Instruction& type = type_of(module, argument);
    const bool is_vector = type.op == spv::OpTypeVector;
    const Instruction& number = is_vector ? module.definition(type[0]) : type;
    const bool fits = conversion.takes_float()
                          ? number.op == spv::OpTypeFloat
                          : number.op == spv::OpTypeInt || number.op == spv::OpTypeBool;
    if (!fits || conversion.letter == 's' || conversion.lanes != (is_vector ? type[1] : 1)) {
        throw CompileError(
            fmt::format("'{}' in the format takes {}", conversion.spelling, conversion.wants()));
    }
    conversion.wide = number.op != spv::OpTypeBool && number[0] == 64;
    for (std::uint32_t lane = 0; lane < conversion.lanes; ++lane) {
        append_number(code,
                      is_vector ? code.value(spv::OpCompositeExtract, number.result,
                                             {argument, literal(lane)})
                                : argument,
                      words);
    }
}

/// Throws a CompileError with no place in it.
void lower_call(Channel& channel, Builder& code, const Instruction& call) {
    Module& module = code.module;
    auto text = call.operands.size() > 2 ? string_of(module, call[2]) : std::nullopt;
    if (!text) {
        throw CompileError("the format must be a string literal");
    }
    const auto arguments = std::span(call.operands).subspan(3);
    if (*text == assertion_format && !arguments.empty()) {
        if (arguments.size() > 1 || type_of(module, arguments[0]).op != spv::OpTypeBool) {
            throw CompileError("debugAssert takes one bool");
        }
        if (channel.sites.checks.assertion) {
            channel.fail_if(code, code.test(spv::OpLogicalNot, {arguments[0]}),
                            execution::FaultKind::assertion);
        }
        return;
    }
    // naga leaves escapes as they are written.
    if (channel.program.language == Language::wgsl) {
        text = string_value('"' + *text + '"');
    }
    PrintFormat format(*text, arguments.size());
    Operands words;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        append_argument(code, format.conversions[i], arguments[i], words);
    }
    channel.print(code, std::move(format), std::move(words));
}

} // namespace

void lower_printing(Channel& channel) {
    Module& module = channel.module;
    const auto is_the_set = [](const Instruction& each) {
        return each.op == spv::OpExtInstImport && each.text(0) == "NonSemantic.DebugPrintf";
    };
    module.extensions.erase("SPV_KHR_non_semantic_info");
    if (std::ranges::none_of(module.globals, is_the_set)) {
        return;
    }
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op != spv::OpExtInst || !is_the_set(module.definition(each[0]))) {
            return code.keep(std::move(each));
        }
        try {
            lower_call(channel, code, each);
        } catch (const CompileError& error) {
            const auto [file, line, quotation] = channel.sites.place_of(each.line);
            throw CompileError(fmt::format("{}{}: {}{}", file.empty() ? module.file() : file,
                                           line == 0 ? "" : fmt::format(":{}", line), error.what(),
                                           quotation),
                               line);
        }
    });
    std::erase_if(module.globals, [&](const Instruction& each) {
        return is_the_set(each) || each.op == spv::OpString;
    });
    module.index_globals();
}

} // namespace kernlet::compiler::passes
