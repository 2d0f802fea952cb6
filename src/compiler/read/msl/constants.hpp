#pragma once

#include "compiler/read/msl/module.hpp"

#include <map>

namespace kernlet::compiler::msl {

/// A file's function constants with the values given for them, and the integer expressions in its
/// attributes, which decide the bindings and so cannot wait for the compiler.
class Constants {
  public:
    /// Throws CompileError for a value that names no constant or does not fit its type.
    Constants(Module& module, const std::map<std::string, Constant>& given);

    /// The value of an attribute's argument. Throws CompileError if it cannot be worked out.
    std::int64_t evaluate(const Attribute& attribute);
    /// The values of a list of arguments, or nothing if they cannot be worked out.
    std::vector<std::int64_t> try_evaluate(const Attribute& attribute);

    /// Writes the values into the code. Throws CompileError if one that is used has none.
    void apply(const Selection& selection);

  private:
    class Parser;

    struct FunctionConstant {
        std::size_t name = none;
        std::int64_t id = 0;
        const Constant* value = nullptr;
    };
    /// A variable or enumerator: the value of `expression`, or 0 if it is empty, plus `offset`.
    struct Definition {
        Range expression;
        std::int64_t offset = 0;
        bool ambiguous = false;
        std::optional<std::int64_t> value;
    };

    void define(const std::string& name, Definition definition);
    void define_enumerators(const Declaration& enumeration);
    void assign(const std::string& key, const Constant& value);
    std::optional<std::int64_t> value_of(const std::string& name, int depth);
    void require_value(const FunctionConstant& constant) const;

    Module& module_;
    std::map<std::string, FunctionConstant, std::less<>> function_constants_;
    std::map<std::string, Definition, std::less<>> definitions_;
    /// Those that the source asks is_function_constant_defined about, and so may leave unset.
    Names optional_;
};

} // namespace kernlet::compiler::msl
