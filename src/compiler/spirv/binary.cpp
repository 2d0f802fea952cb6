// A Module from SPIR-V's words, and back.

#include "compiler/debugging.hpp"
#include "compiler/spirv/module.hpp"

#include <algorithm>
#include <spirv-tools/libspirv.hpp>

namespace kernlet::compiler::spirv {
namespace {

bool is_id(spv_operand_type_t type) {
    return type == SPV_OPERAND_TYPE_ID || type == SPV_OPERAND_TYPE_TYPE_ID ||
           type == SPV_OPERAND_TYPE_SCOPE_ID || type == SPV_OPERAND_TYPE_MEMORY_SEMANTICS_ID;
}

Instruction instruction_of(const spv_parsed_instruction_t& parsed) {
    Instruction instruction{spv::Op(parsed.opcode), parsed.type_id, parsed.result_id};
    const std::size_t first = 1 + (parsed.type_id ? 1 : 0) + (parsed.result_id ? 1 : 0);
    for (const auto& operand : std::span(parsed.operands, parsed.num_operands)) {
        for (std::size_t at = operand.offset;
             at >= first && at < std::size_t{operand.offset} + operand.num_words; ++at) {
            instruction.operands.push_back(is_id(operand.type) ? Operand(parsed.words[at])
                                                               : literal(parsed.words[at]));
        }
    }
    return instruction;
}

} // namespace

class Module::Reader {
  public:
    explicit Reader(Module& module) : module_(module) {}

    static spv_result_t take(void* reader, const spv_parsed_instruction_t* parsed) noexcept {
        try {
            static_cast<Reader*>(reader)->place(instruction_of(*parsed));
        } catch (const std::exception&) {
            return SPV_ERROR_OUT_OF_MEMORY;
        }
        return SPV_SUCCESS;
    }

  private:
    void place(Instruction instruction) {
        if (take_annotation(instruction)) {
            return;
        }
        if (instruction.type != 0) {
            module_.types_[instruction.result] = instruction.type;
        }
        instruction.line = line_;
        switch (instruction.op) {
        case spv::OpCapability: module_.capabilities.insert(instruction[0]); break;
        case spv::OpExtension:
            // These allow only what `take_annotation` drops.
            if (const std::string name = instruction.text(0);
                !name.starts_with("SPV_GOOGLE_") &&
                name != "SPV_KHR_relaxed_extended_instruction") {
                module_.extensions.insert(name);
            }
            break;
        case spv::OpMemoryModel: module_.memory_model = instruction; break;
        case spv::OpEntryPoint: module_.entry_points.push_back(instruction); break;
        case spv::OpExecutionMode:
        case spv::OpExecutionModeId: module_.execution_modes.push_back(instruction); break;
        case spv::OpFunction:
            function_ = &module_.functions[instruction.result];
            function_->head = instruction;
            break;
        case spv::OpFunctionParameter: function_->parameters.push_back(instruction); break;
        case spv::OpFunctionEnd:
            function_ = nullptr;
            line_ = 0;
            break;
        default:
            if (function_) {
                function_->code.push_back(std::move(instruction));
            } else {
                module_.append(std::move(instruction));
            }
        }
    }

    /// Names, decorations and debug information. Says whether it was one of those.
    bool take_annotation(const Instruction& each) {
        const auto rest = [&](std::size_t first) {
            return Operands(each.operands.begin() + first, each.operands.end());
        };
        switch (each.op) {
        case spv::OpName: module_.names_[{each[0], whole}] = each.text(1); break;
        case spv::OpMemberName: module_.names_[{each[0], each[1]}] = each.text(2); break;
        case spv::OpDecorate: module_.decorate(each[0], spv::Decoration(each[1]), rest(2)); break;
        case spv::OpMemberDecorate:
            module_.decorate(each[0], spv::Decoration(each[2]), rest(3), each[1]);
            break;
        case spv::OpGroupDecorate:
            for (const Id target : rest(1)) {
                module_.copy_decorations(each[0], target);
            }
            break;
        case spv::OpGroupMemberDecorate:
            for (std::size_t i = 1; i < each.operands.size(); i += 2) {
                decorate_member(each[0], each[i], each[i + 1]);
            }
            break;
        case spv::OpLine: line_ = each[1]; break;
        case spv::OpExtInst:
        case spv::OpExtInstWithForwardRefsKHR: return take_debug_information(each);
        // The three decorations are hints and reflection for other tools.
        case spv::OpDecorateId:
        case spv::OpDecorateString:
        case spv::OpMemberDecorateString:
        case spv::OpDecorationGroup:
        case spv::OpNop:
        case spv::OpNoLine:
        case spv::OpSource:
        case spv::OpSourceContinued:
        case spv::OpSourceExtension:
        case spv::OpModuleProcessed: break;
        default: return false;
        }
        return true;
    }

    void decorate_member(Id group, Id type, std::uint32_t member) {
        auto& all = module_.decorations_;
        for (auto each = all.lower_bound({{group, whole}, 0});
             each != all.end() && each->first.first.first == group; ++each) {
            all[{{type, member}, each->first.second}] = each->second;
        }
    }

    bool take_debug_information(const Instruction& each) {
        constexpr std::uint32_t debug_line = 103;
        const std::string set = module_.set_of(each);
        if (set == "NonSemantic.Shader.DebugInfo.100" && each[1] == debug_line) {
            line_ = module_.constant_bits(each[3]).value_or(0);
        }
        return (set.starts_with("NonSemantic.") && set != "NonSemantic.DebugPrintf" &&
                set != check_set) ||
               set.find("DebugInfo") != std::string::npos;
    }

    Module& module_;
    Function* function_ = nullptr;
    std::uint32_t line_ = 0;
};

Module::Module(std::span<const std::uint32_t> words, std::string file) : file_(std::move(file)) {
    const spvtools::Context context(SPV_ENV_UNIVERSAL_1_6);
    Reader reader(*this);
    if (spvBinaryParse(context.CContext(), &reader, words.data(), words.size(), nullptr,
                       Reader::take, nullptr) != SPV_SUCCESS) {
        throw error("cannot read the SPIR-V");
    }
    version = words[1];
    bound_ = words[3];
}

class Module::Writer {
  public:
    explicit Writer(const Module& module) : module_(module) {}

    Words write() {
        words_ = {spv::MagicNumber, module_.version, 0, module_.bound_, 0};
        for (const std::uint32_t capability : module_.capabilities) {
            add({spv::OpCapability, 0, 0, {capability}});
        }
        for (const std::string& extension : module_.extensions) {
            add({spv::OpExtension, 0, 0, text_operands(extension)});
        }
        add_globals([](spv::Op op) { return op == spv::OpExtInstImport; });
        add(module_.memory_model);
        for (const Instruction& entry : module_.entry_points) {
            add_entry(entry);
        }
        for (const Instruction& mode : module_.execution_modes) {
            add(mode);
        }
        add_globals([](spv::Op op) { return op == spv::OpString; });

        // Only what follows the annotations tells which of them still have a target.
        const std::size_t annotations = words_.size();
        add_globals([](spv::Op op) { return op != spv::OpExtInstImport && op != spv::OpString; });
        for (const auto& [id, function] : module_.functions) {
            add_function(function);
        }
        const std::size_t end = words_.size();
        add_annotations();
        std::rotate(words_.begin() + annotations, words_.begin() + end, words_.end());
        return std::move(words_);
    }

  private:
    void add(const Instruction& each) {
        const std::size_t start = words_.size();
        words_.push_back(each.op);
        for (const Id id : {each.type, each.result}) {
            if (id != 0) {
                words_.push_back(id);
            }
        }
        words_.insert(words_.end(), each.operands.begin(), each.operands.end());
        if (words_.size() - start > spv::OpCodeMask) {
            throw module_.too_many_parts();
        }
        words_[start] |= (words_.size() - start) << spv::WordCountShift;
        defined_.insert(each.result);
    }

    void add_globals(bool (*wanted)(spv::Op)) {
        for (const Instruction& each : module_.globals) {
            if (wanted(each.op)) {
                add(each);
            }
        }
    }

    void add_entry(Instruction entry) {
        entry.operands.resize(2 + text_operands(entry.text(2)).size(), 0);
        for (const Id id : module_.reached_from(entry[1])) {
            const Instruction* each = module_.global(id);
            // From SPIR-V 1.4 an entry point lists all its variables, and before that its inputs.
            if (each && each->op == spv::OpVariable &&
                (module_.version >= 0x10400 || (*each)[0] == spv::StorageClassInput)) {
                entry.operands.emplace_back(id);
            }
        }
        add(entry);
    }

    void add_function(const Function& function) {
        add(function.head);
        for (const Instruction& each : function.parameters) {
            add(each);
        }
        for (const Instruction& each : function.code) {
            add(each);
        }
        add({spv::OpFunctionEnd});
    }

    void annotate(Member target, spv::Op for_whole, spv::Op for_member, const Operands& rest) {
        if (defined_.contains(target.first)) {
            Instruction each = target.second == whole
                                   ? Instruction{for_whole, 0, 0, {target.first}}
                                   : Instruction{for_member, 0, 0, {target.first, target.second}};
            each.operands.insert(each.operands.end(), rest.begin(), rest.end());
            add(each);
        }
    }

    void add_annotations() {
        for (const auto& [target, name] : module_.names_) {
            annotate(target, spv::OpName, spv::OpMemberName, text_operands(name));
        }
        for (auto [key, operands] : module_.decorations_) {
            operands.insert(operands.begin(), key.second);
            annotate(key.first, spv::OpDecorate, spv::OpMemberDecorate, operands);
        }
    }

    const Module& module_;
    Words words_;
    std::set<Id> defined_;
};

Words Module::words() const { return Writer(*this).write(); }

} // namespace kernlet::compiler::spirv
