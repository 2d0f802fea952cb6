#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/tensor_transfer.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// A pointer as a variable and the indices that lead from it.
struct Path {
    Id root = 0;
    Operands indices;
};

/// How one parameter of a copy gets its pointer: the path, with 0 for each part that the caller
/// passes. With no root and no indices, the parameter stays as it is.
struct Recipe {
    Path path;
    /// The types of the parts that are passed.
    std::vector<Id> passed;
};

class Specializer {
  public:
    explicit Specializer(Module& module) : module_(module), originals_(module.functions) {}

    void run() {
        for (visit(module_.entry()); !pending_.empty();) {
            const Id next = pending_.back();
            pending_.pop_back();
            redirect_calls(module_.functions.at(next));
        }
        std::erase_if(module_.functions,
                      [&](const auto& each) { return !visited_.contains(each.first); });
    }

  private:
    void visit(Id function) {
        if (visited_.insert(function).second) {
            pending_.push_back(function);
        }
    }

    void redirect_calls(Function& function) {
        std::unordered_map<Id, Path> paths;
        const auto path_of = [&](Id id) { return paths.contains(id) ? paths[id] : Path{id}; };
        for (Instruction& each : function.code) {
            if (is_access_chain(each.op) || each.op == spv::OpCopyObject) {
                Path path = path_of(each[0]);
                path.indices.insert(path.indices.end(), each.operands.begin() + 1,
                                    each.operands.end());
                paths[each.result] = std::move(path);
            } else if (each.op == spv::OpFunctionCall) {
                Operands arguments{each[0]};
                std::vector<Recipe> recipes;
                for (const Id argument : std::span(each.operands).subspan(1)) {
                    recipes.push_back(pass(argument, path_of(argument), arguments));
                }
                arguments[0] = copy_for(each[0], recipes);
                visit(arguments[0]);
                each.operands = std::move(arguments);
            } else if (const Id called = element_function(each)) {
                visit(called);
            }
        }
    }

    /// Appends what the caller passes for this argument.
    Recipe pass(Id argument, const Path& path, Operands& arguments) const {
        const bool is_pointer =
            module_.definition(module_.type_of(argument)).op == spv::OpTypePointer;
        const auto storage = is_pointer ? module_.storage_of(argument) : spv::StorageClassMax;
        const Instruction* global = module_.global(path.root);
        const bool own =
            storage == spv::StorageClassFunction || storage == spv::StorageClassPrivate;
        const bool shared = global && global->op == spv::OpVariable && !own &&
                            storage != spv::StorageClassUniformConstant;
        if (!shared && (!own || path.indices.empty())) {
            arguments.emplace_back(argument);
            return {};
        }
        Recipe recipe;
        const auto passed = [&](Id part) {
            arguments.emplace_back(part);
            recipe.passed.push_back(module_.type_of(part));
            return Id{0};
        };
        recipe.path.root = global ? path.root : passed(path.root);
        Id type = module_.pointee_of(path.root);
        for (const Id index : path.indices) {
            const bool member = module_.definition(type).op == spv::OpTypeStruct;
            recipe.path.indices.emplace_back(member ? index : passed(index));
            type = module_.part_of(type, member ? module_.integer(index) : 0);
        }
        return recipe;
    }

    static bool is_plain(const Recipe& recipe) {
        return recipe.path.root == 0 && recipe.path.indices.empty();
    }

    Id copy_for(Id original, const std::vector<Recipe>& recipes) {
        if (std::ranges::all_of(recipes, is_plain)) {
            return original;
        }
        std::vector<Words> key{{original}};
        for (const auto& [path, passed] : recipes) {
            key.emplace_back(path.indices.begin(), path.indices.end()).push_back(path.root);
            key.push_back(passed);
        }
        Id& copy = copies_[key];
        return copy ? copy : copy = make_copy(originals_.at(original), recipes);
    }

    Id make_copy(const Function& original, const std::vector<Recipe>& recipes) {
        if ((copied_ += original.code.size()) > input_limits::instructions) {
            throw module_.error(
                fmt::format("with a copy of each function for each pointer that it takes, the "
                            "shader is past the limit of {} instructions",
                            input_limits::instructions));
        }
        Function copy = with_new_ids(original);
        Operands signature{copy.head.type};
        const auto parameter = [&](Instruction declared) {
            signature.emplace_back(declared.type);
            return copy.parameters.emplace_back(std::move(declared)).result;
        };
        std::vector<Instruction> chains;
        std::unordered_map<Id, Id> roots;
        const auto old_parameters = std::exchange(copy.parameters, {});
        for (std::size_t i = 0; i < recipes.size(); ++i) {
            const Instruction& old = old_parameters.at(i);
            if (is_plain(recipes[i])) {
                parameter(old);
                continue;
            }
            Operands parts = recipes[i].path.indices;
            parts.insert(parts.begin(), recipes[i].path.root);
            auto type = recipes[i].passed.begin();
            for (Operand& part : parts) {
                if (part == 0) {
                    part = parameter({spv::OpFunctionParameter, *type, module_.new_id(*type)});
                    ++type;
                }
            }
            module_.remove_decorations(old.result);
            if (parts.size() == 1) {
                roots[old.result] = parts[0];
            } else {
                chains.push_back({spv::OpAccessChain, old.type, old.result, parts});
            }
        }
        rename(copy, roots);
        const auto start = std::ranges::find_if(copy.code, [](const Instruction& each) {
            return each.op != spv::OpLabel && each.op != spv::OpVariable;
        });
        copy.code.insert(start, chains.begin(), chains.end());
        copy.head.operands[1] = module_.type(spv::OpTypeFunction, signature);
        const Id id = copy.head.result;
        module_.functions[id] = std::move(copy);
        return id;
    }

    Function with_new_ids(Function function) {
        std::unordered_map<Id, Id> renamed;
        const auto renew = [&](Instruction& each) {
            if (const Id old = each.result; old != 0) {
                each.result = renamed[old] = module_.new_id(each.type);
                module_.copy_decorations(old, each.result);
                if (const std::string name = module_.name(old); !name.empty()) {
                    module_.set_name(each.result, name);
                }
            }
        };
        renew(function.head);
        std::ranges::for_each(function.parameters, renew);
        std::ranges::for_each(function.code, renew);
        rename(function, renamed);
        return function;
    }

    static void rename(Function& function, const std::unordered_map<Id, Id>& renamed) {
        for (Instruction& each : function.code) {
            for (Operand& operand : each.operands) {
                if (const auto found = renamed.find(operand);
                    operand.is_id && found != renamed.end()) {
                    operand = found->second;
                }
            }
        }
    }

    Module& module_;
    const std::map<Id, Function> originals_;
    std::map<std::vector<Words>, Id> copies_;
    std::set<Id> visited_;
    std::vector<Id> pending_;
    std::size_t copied_ = 0;
};

} // namespace

void specialize_pointer_parameters(Module& module) { Specializer(module).run(); }

} // namespace kernlet::compiler::passes
