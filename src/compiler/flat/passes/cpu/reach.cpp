#include "compiler/flat/passes/cpu/interior.hpp"

#include <map>

namespace kernlet::compiler::flat {
namespace {

/// For how many threads, from the first, a test of a rising value holds; and what it gives.
std::pair<Term, Term> threads_that_pass(const Test& test, Term value, Term limit) {
    const Term start = convert(Type::u64, value, test.is_signed),
               end = convert(Type::u64, limit, test.is_signed);
    const Term none = like(start, 0), wraps_at = like(start, test.is_signed ? 0x1p31 : 0x1p32);
    const auto within = [&](Term distance) {
        const Term threads =
            test.step == 0 ? like(start, 0x1p32) : (distance + (test.step - 1)) / test.step;
        return select(less_signed(none, distance), threads, none);
    };
    const auto until = [&](Term stop) {
        return within(apply(Op::minimum_signed, stop, wraps_at) - start);
    };
    switch (test.relation) {
    case Test::all_below: return {until(end), {}};
    case Test::none_above: return {until(end + 1), {}};
    case Test::all_above: return {select(less_signed(end, start), until(wraps_at), none), {}};
    case Test::none_below: return {select(less_signed(start, end), none, until(wraps_at)), {}};
    case Test::never_equal: return {within(convert(Type::u64, limit - value)), {}};
    default:
        const Term is_usual = (!is_negative(start)) & less_signed(none, end);
        const Term quotient = value / select(is_usual, limit, like(limit, 1));
        return {select(is_usual, until((convert(Type::u64, quotient) + 1) * end), none),
                test.relation == Test::one_quotient ? quotient : quotient * limit};
    }
}

} // namespace

Code write_reach(const Code& code, const std::vector<Test>& tests) {
    Code reach{Outline(code)};
    reach.name = "reach";
    reach.arguments = {{Type::u64}};
    Builder to(reach);
    std::map<Value, Term> copies;
    const auto need = [&](const auto& self, Value value) -> Term {
        if (!copies.contains(value)) {
            Node node = code[value];
            for (Value& in : node.in) {
                in = self(self, in).value;
            }
            copies[value] = to.add(std::move(node));
        }
        return copies[value];
    };

    Term count = to.add({.op = Op::argument, .type = Type::u64});
    Terms results{count}, failure(1 + std::ranges::count_if(tests, &Test::given), to.uint(0));
    failure[0] = like(count, 0);
    Label done;
    const auto give_up_if = [&](Term fails) {
        Label next;
        to.branch(fails, done, failure, next, {});
        to.place(next);
    };
    for (const Test& test : tests) {
        Term given = need(need, test.value);
        if (test.relation != Test::level) {
            Term threads;
            std::tie(threads, given) = threads_that_pass(test, given, need(need, test.limit));
            count = minimum(count, threads);
            give_up_if(is_zero(count));
        } else if (test.given == 0) {
            give_up_if(given ^ need(need, test.limit));
        }
        if (test.given != 0) {
            copies[test.given] = given;
            results.push_back(given);
        }
    }
    results[0] = count;
    to.jump(done, results);
    to.add(Op::result, Type::none, to.place(done));
    simplify(reach);
    return reach;
}

} // namespace kernlet::compiler::flat
