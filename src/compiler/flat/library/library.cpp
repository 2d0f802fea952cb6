#include "compiler/flat/library/library.hpp"

#include "compiler/flat/passes/passes.hpp"

namespace kernlet::compiler::flat {

Terms Library::call(std::string_view name, Term guard, const Terms& operands, const Body& body,
                    std::uint32_t vectors) {
    std::string key(name);
    key += '_';
    for (const Term& operand : operands) {
        key += "-bwqfd"[std::size_t(operand.type())];
    }
    if (!functions_.contains(key)) {
        Code code(
            {.name = key, .calls = {{}}, .lanes = vectors != 0 ? guard.builder->code.lanes : 1});
        Builder builder(code);
        Terms arguments;
        for (const Term& operand : operands) {
            arguments.push_back(builder.add({.op = Op::argument,
                                             .type = operand.type(),
                                             .which = std::uint32_t(arguments.size())}));
            code.arguments.push_back({operand.type(), (vectors >> code.arguments.size() & 1) != 0});
        }
        const Terms results = body(arguments);
        builder.add(Op::result, Type::none, results);
        for (const Term& result : results) {
            code.results.push_back({result.type(), vectors != 0});
        }
        simplify(code);
        functions_[key] = std::make_shared<const Code>(std::move(code));
    }
    const std::shared_ptr<const Code>& callee = functions_[key];
    Node node{.op = Op::call,
              .type = callee->results.empty() ? Type::none : callee->results[0].type,
              .in = values_of(operands),
              .count = std::max<std::uint32_t>(callee->results.size(), 1),
              .callee = callee};
    node.in.insert(node.in.begin(), guard.value);
    return guard.builder->add_several(std::move(node));
}

} // namespace kernlet::compiler::flat
