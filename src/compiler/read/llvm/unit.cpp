// Reads the text of LLVM IR.

#include "compiler/read/llvm/unit.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <sstream>
#include <unordered_map>

#include <fmt/format.h>

#include "compiler/read/source/source_text.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::llvm {
namespace {

using Kind = Type::Kind;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

/// The words of one line. Commas count as spaces.
class Words {
  public:
    explicit Words(std::string_view line) : rest_(line) { take(); }

    std::string_view peek() const { return next_; }
    std::string_view take() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" ,\n"), rest_.size()));
        std::size_t end = rest_.find_first_of(" ,\n()[]{}<>=\"");
        if (end < rest_.size() && rest_[end] == '"') {
            end = rest_.find('"', end + 1) + 1;
        }
        const std::string_view word = rest_.substr(0, std::max<std::size_t>(end, 1));
        rest_.remove_prefix(word.size());
        return std::exchange(next_, word);
    }
    bool accept(std::string_view word) { return next_ == word && !take().empty(); }
    /// Goes on after a word, or else at the end. Says whether it was there.
    bool find(std::string_view word) {
        while (!next_.empty() && next_ != word) {
            take();
        }
        return accept(word);
    }
    std::uint64_t number() {
        const std::string_view word = take();
        std::int64_t value = 0;
        std::from_chars(word.data(), word.data() + word.size(), value);
        return value;
    }

  private:
    std::string_view rest_, next_;
};

/// The reference that follows a mark such as `!dbg`.
std::string_view attached(std::string_view line, std::string_view mark) {
    const std::size_t at = line.rfind(mark);
    return at == line.npos ? "" : line.substr(at + mark.size() + 1);
}

} // namespace

const Type* Type::leaf_at(std::uint64_t offset) const {
    if (offset >= size) {
        return nullptr;
    }
    if (kind == Kind::array) {
        return parts[0]->leaf_at(offset % parts[0]->size);
    }
    if (kind == Kind::record) {
        const std::size_t member = std::ranges::upper_bound(offsets, offset) - offsets.begin() - 1;
        return parts[member]->leaf_at(offset - offsets[member]);
    }
    return offset == 0 ? this : nullptr;
}

class Unit::Parser {
  public:
    Parser(Unit& unit, std::string_view user_file) : unit_(unit), user_file_(user_file) {}

    void run() {
        std::string_view rest = unit_.text_;
        rest = rest.substr(0, rest.find("\n!0 = "));
        std::vector<std::pair<Global*, std::string_view>> definitions;
        while (!rest.empty()) {
            std::string_view line = take_line(rest);
            Words words(line);
            if (line.starts_with('%')) {
                records_[words.peek()] = line.substr(line.find(" = type ") + 8);
            } else if (line.starts_with('@')) {
                definitions.emplace_back(&unit_.globals[global(words.peek())], line);
            } else if (words.accept("define")) {
                while (!words.peek().starts_with('@')) {
                    words.take();
                }
                const std::size_t length = rest.find("\n}\n");
                line = {line.data(), rest.data() + length};
                rest.remove_prefix(length);
                definitions.emplace_back(&unit_.globals[global(words.peek())], line);
            }
        }
        for (const auto& [global, text] : definitions) {
            line_ = 0;
            text.starts_with('@') ? read_variable(*global, text) : read_function(*global, text);
        }
    }

  private:
    [[noreturn]] void refuse(std::string_view word) const {
        const std::string what = word == "<"        ? "clang's own vectors. Write vec<T, N> instead"
                                 : word == "{"      ? "pointers to methods"
                                 : word == "double" ? "double, which Metal lacks"
                                                    : fmt::format("what LLVM calls '{}'", word);
        throw Refusal{"a kernel cannot use " + what, line_};
    }

    std::uint32_t global(std::string_view symbol) {
        symbol.remove_prefix(1);
        const auto [place, is_new] = unit_.symbols_.try_emplace(symbol, unit_.globals.size());
        if (is_new) {
            unit_.globals.push_back({symbol});
        }
        return place->second;
    }

    const Type* record(Words& words, bool packed) {
        Type type{Kind::record};
        while (!words.accept("}")) {
            const Type* part = type.parts.emplace_back(read_type(words));
            const std::uint64_t alignment = packed ? 1 : part->alignment;
            type.size = type.offsets.emplace_back(round_up(type.size, alignment)) + part->size;
            type.alignment = std::max(type.alignment, alignment);
        }
        words.accept(packed ? ">" : "");
        type.size = round_up(type.size, type.alignment);
        return &unit_.types_.emplace_back(std::move(type));
    }

    Type scalar(std::string_view word) const {
        if (word.size() > 1 && word[0] == 'i' && is_digit(word[1])) {
            const auto bits = unsigned(Words(word.substr(1)).number());
            const unsigned size = std::bit_ceil((bits + 7) / 8);
            return bits <= 64 ? Type{Kind::integer, bits, size, size}
                              : throw Refusal{"a kernel cannot use integers, or runs of "
                                              "bit-fields, of more than 64 bits",
                                              line_};
        }
        if (!is_among(word, {"void", "half", "bfloat", "float", "ptr"})) {
            refuse(word);
        }
        return word == "ptr"     ? Type{Kind::pointer, 64, 8, 8}
               : word == "float" ? Type{Kind::single, 32, 4, 4}
               : word == "void"  ? Type{}
                                 : Type{word == "half" ? Kind::half : Kind::brain, 16, 2, 2};
    }

    const Type* read_type(Words& words) {
        const std::string_view word = words.take();
        if (word == "{" || (word == "<" && words.accept("{"))) {
            return record(words, word == "<");
        }
        if (word == "[") {
            const std::uint64_t length = words.number();
            words.take();
            const Type* element = read_type(words);
            words.take();
            return &unit_.types_.emplace_back(Type{
                Kind::array, 0, length * element->size, element->alignment, length, {element}});
        }
        if (words.accept("addrspace")) {
            words.find(")");
        }
        const Type*& known = named_types_[word];
        if (!known && word.starts_with('%')) {
            Words body(records_.at(word));
            known = body.peek() == "opaque" ? &unit_.types_.emplace_back() : read_type(body);
        }
        return known ? known : known = &unit_.types_.emplace_back(scalar(word));
    }

    static std::uint64_t bits_of(std::string_view word, const Type& type) {
        const char* const end = word.data() + word.size();
        std::uint64_t bits = 0;
        if (word.starts_with("0x")) {
            std::from_chars(word.data() + (type.bits == 16 ? 3 : 2), end, bits, 16);
        } else if (type.kind == Kind::single) {
            double value = 0;
            // Before macOS 26, from_chars takes no double.
            std::istringstream text{std::string(word)};
            text.imbue(std::locale::classic());
            text >> value;
            bits = std::bit_cast<std::uint64_t>(value);
        } else {
            return Words(word).number();
        }
        if (type.kind != Kind::single) {
            return bits;
        }
        // A float is written as a double. Converting a NaN could change its bits.
        const auto value = std::bit_cast<double>(bits);
        return value == value ? std::bit_cast<std::uint32_t>(float(value))
                              : (bits >> 32 & 0xff800000) | (bits >> 29 & 0x7fffff);
    }

    /// Skips the attributes before it.
    Operand read_value(Words& words, const Type* type, std::uint32_t* alignment = nullptr) {
        for (;;) {
            const std::string_view word = words.take();
            if (word.starts_with('%')) {
                return {type, slot(word)};
            }
            if (word.starts_with('@')) {
                return {type, none, global(word)};
            }
            if (word.empty() || is_digit(word[0]) || word[0] == '-') {
                return {.type = type, .bits = bits_of(word, *type)};
            }
            if (is_among(word, {"true", "false", "null", "undef", "poison", "zeroinitializer"})) {
                return {.type = type, .bits = word == "true"};
            }
            if (is_among(word, {"getelementptr", "ptrtoint", "inttoptr", "addrspacecast"})) {
                return read_expression(words, word, type);
            }
            if (is_among(word, {"{", "[", "<", "add", "sub", "trunc", "blockaddress"})) {
                refuse(word);
            }
            if (word == "align") {
                const std::uint64_t promised = words.number();
                alignment ? void(*alignment = promised) : void();
            } else if (words.peek() == "(") {
                words.find(")");
            }
        }
    }

    Operand read_operand(Words& words, std::uint32_t* alignment = nullptr) {
        const Type* type = read_type(words);
        return read_value(words, type, alignment);
    }

    Operand read_expression(Words& words, std::string_view kind, const Type* type) {
        words.find("(");
        Instruction address;
        if (kind == "getelementptr") {
            read_address(words, address);
        } else {
            address.operands = {read_operand(words)};
        }
        words.find(")");
        Operand result = address.operands[0];
        for (std::size_t i = 0; i < address.steps.size(); ++i) {
            result.bits +=
                address.steps[i].offset + address.steps[i].stride * address.operands[i + 1].bits;
        }
        result.type = type;
        return result;
    }

    void read_address(Words& words, Instruction& each) {
        each.type = read_type(words);
        each.operands = {read_operand(words)};
        while (words.peek().starts_with('i')) {
            const Operand& index = each.operands.emplace_back(read_operand(words));
            const Type& whole = *each.type;
            if (each.steps.empty()) {
                each.steps.push_back({whole.size});
            } else if (whole.kind == Kind::array) {
                each.type = whole.parts[0];
                each.steps.push_back({each.type->size, 0, whole.length});
            } else {
                each.type = whole.parts.at(index.bits);
                each.steps.push_back({0, whole.offsets[index.bits]});
            }
        }
    }

    void read_constant(Words& words, const Type& type, Global& global, std::uint64_t offset) {
        const auto write = [&](std::string_view bytes) {
            global.bytes.resize(offset);
            global.bytes += bytes;
        };
        if (words.accept("zeroinitializer") || words.accept("undef") || words.accept("poison")) {
            return;
        }
        if (const std::string_view word = words.peek(); word.starts_with("c\"")) {
            return write(unescaped(words.take().substr(2, word.size() - 3)));
        }
        if (type.kind < Kind::array) {
            const Operand value = read_value(words, &type);
            return value.global != none
                       ? void(global.addresses[offset] = value)
                       : write({reinterpret_cast<const char*>(&value.bits), type.stored_size()});
        }
        const bool packed = words.accept("<"), is_array = type.kind == Kind::array;
        words.take();
        for (std::size_t i = 0; i < (is_array ? type.length : type.parts.size()); ++i) {
            const Type& part = *read_type(words);
            read_constant(words, part, global,
                          offset + (is_array ? i * part.size : type.offsets[i]));
        }
        words.take();
        words.accept(packed ? ">" : "");
    }

    void read_variable(Global& global, std::string_view line) {
        if (global.symbol.starts_with("llvm.") && global.symbol != "llvm.global_ctors") {
            return;
        }
        Words words(line);
        bool is_defined = true;
        while (!is_among(words.peek(), {"global", "constant", "alias", ""})) {
            is_defined &= words.take() != "external";
        }
        if (words.peek() == "alias") {
            refuse("alias");
        }
        global.is_constant = words.take() == "constant";
        global.is_shared = line.find(", section \"threadgroup\"") != line.npos;
        const Metadata& metadata = unit_.metadata;
        global.name = metadata.follow(metadata[attached(line, "!dbg")], "var").name();
        if (is_defined) {
            global.type = read_type(words);
            read_constant(words, *global.type, global, 0);
        }
        if (global.symbol == "llvm.global_ctors") {
            for (const auto& [offset, address] : global.addresses) {
                if (offset % global.type->parts[0]->size == 8) {
                    unit_.constructors.push_back(address.global);
                }
            }
        }
    }

    std::uint32_t slot(std::string_view name) {
        return slots_.try_emplace(name, slots_.size()).first->second;
    }

    std::uint32_t label(Words& words) {
        words.accept("label");
        return labels_.at(words.take().substr(1));
    }

    void read_call(Words& words, Instruction& each) {
        while (is_among(words.peek(), {"spir_func", "noundef", "signext", "zeroext", "nonnull",
                                       "align", "dereferenceable", "nofpclass", "range"})) {
            const std::string_view attribute = words.take();
            attribute == "align" ? void(words.take())
            : words.accept("(")  ? void(words.find(")"))
                                 : void();
        }
        each.type = read_type(words);
        if (words.peek() == "(") {
            refuse("...");
        }
        each.operands = {read_value(words, nullptr)};
        for (words.take(); !words.accept(")");) {
            each.operands.push_back(read_operand(words, &each.alignments.emplace_back(1)));
        }
    }

    void read_branch(Words& words, Instruction& each) {
        if (words.peek() == "label") {
            each.blocks = {label(words)};
            return;
        }
        const Operand selector = each.operands.emplace_back(read_operand(words));
        each.blocks = {label(words)};
        if (each.name == "br") {
            each.blocks.insert(each.blocks.begin(), label(words));
            each.operands.push_back({.type = selector.type, .bits = 1});
            return;
        }
        for (words.take(); !words.accept("]");) {
            each.operands.push_back(read_operand(words));
            each.blocks.push_back(label(words));
        }
    }

    Instruction read_instruction(Words& words) {
        Instruction each{.line = line_};
        if (words.peek().starts_with('%')) {
            each.result = slot(words.take());
            words.take();
        }
        const std::string_view name = each.name = words.take();
        while (is_among(words.peek(), {"nsw", "nuw", "nusw", "inbounds", "exact", "volatile"})) {
            each.is_volatile |= words.take() == "volatile";
        }
        const auto two_operands = [&](Opcode op) {
            each.op = op;
            each.type = each.operands.emplace_back(read_operand(words)).type;
            if (name != "fneg") {
                each.operands.push_back(read_value(words, each.type));
            }
        };
        if ((name == "load" || name == "store") && words.peek() != "atomic") {
            each.op = name == "load" ? Opcode::load : Opcode::store;
            each.type = name == "load" ? read_type(words)
                                       : each.operands.emplace_back(read_operand(words)).type;
            each.operands.insert(each.operands.begin(), read_operand(words));
            each.alignment = words.find("align") ? words.number() : 1;
        } else if (name == "alloca") {
            each.op = Opcode::alloca;
            each.type = read_type(words);
        } else if (name == "getelementptr") {
            each.op = Opcode::getelementptr;
            read_address(words, each);
        } else if (name == "call") {
            each.op = Opcode::call;
            read_call(words, each);
        } else if (name == "br" || name == "switch") {
            each.op = Opcode::branch;
            read_branch(words, each);
        } else if (name == "ret") {
            each.op = Opcode::ret;
            if (!words.accept("void")) {
                each.operands = {read_operand(words)};
            }
        } else if (name == "phi") {
            each.op = Opcode::phi;
            for (each.type = read_type(words); words.accept("["); words.take()) {
                each.operands.push_back(read_value(words, each.type));
                each.blocks.push_back(label(words));
            }
        } else if (name == "select") {
            each.op = Opcode::select;
            each.operands = {read_operand(words), read_operand(words), read_operand(words)};
            each.type = each.operands[1].type;
        } else if (name == "icmp" || name == "fcmp") {
            each.name = words.take();
            two_operands(name == "icmp" ? Opcode::icmp : Opcode::fcmp);
        } else if (is_among(name, {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl",
                                   "lshr", "ashr", "and", "or", "xor"})) {
            two_operands(Opcode::integer);
        } else if (is_among(name, {"fadd", "fsub", "fmul", "fdiv", "fneg"})) {
            two_operands(Opcode::real);
        } else if (is_among(name, {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi",
                                   "uitofp", "sitofp", "ptrtoint", "inttoptr", "bitcast"})) {
            each.op = Opcode::cast;
            const Type* from = read_type(words);
            // clang gives this name to a bfloat on its way to a half, where an operator mixes them.
            each.name = words.peek().starts_with("%fpext") ? "mix" : name;
            each.operands = {read_value(words, from)};
            words.take();
            each.type = read_type(words);
        } else if (name != "unreachable") {
            refuse(name);
        }
        if (each.op != Opcode::alloca && each.op != Opcode::getelementptr && each.type &&
            each.type->kind >= Kind::array) {
            throw Refusal{"a kernel cannot use pointers to methods, or C's complex numbers", line_};
        }
        return each;
    }

    /// Notes the name and the first block of a variable.
    void read_declaration(Function& function, Words& words) {
        words.find("ptr");
        const auto variable =
            std::ranges::find(function.variables, slot(words.take()), &Variable::slot);
        if (variable != function.variables.end()) {
            variable->name = unit_.metadata[words.take()].name();
            variable->first = function.blocks.size() - 1;
        }
    }

    /// A block's label is the first word of a line that has no indent.
    void find_labels(std::string_view body) {
        labels_.clear();
        while (!body.empty()) {
            if (const std::string_view line = take_line(body); !line.empty() && line[0] != ' ') {
                labels_.emplace(line.substr(0, line.find(':')), labels_.size());
            }
        }
    }

    void read_function(Global& global, std::string_view text) {
        const Metadata& metadata = unit_.metadata;
        Function& function = global.function.emplace();
        const std::string_view head = take_line(text);
        const Metadata::Node& description = metadata[attached(head, "!dbg")];
        function.description = &description;
        if (metadata.follow(description, "file").field("filename") == user_file_ &&
            description.field("flags").find("Artificial") == text.npos) {
            function.name = description.name();
            line_ = description.number("line");
        }
        slots_.clear();
        find_labels(text);
        const std::size_t name = head.find('@');
        Words result(head.substr(head.rfind(' ', name - 2)));
        function.signature = {result.peek() == "}" ? &unit_.types_.emplace_back()
                                                   : read_type(result)};
        Words parameters(head.substr(name));
        for (parameters.find("("); !parameters.accept(")"); ++function.parameters) {
            parameters.peek() == "..."
                ? refuse("...")
                : function.signature.push_back(read_operand(parameters).type);
        }
        while (!text.empty()) {
            std::string_view line = take_line(text);
            if (line.ends_with('[')) {
                const std::size_t length = text.find('\n', text.find("  ]"));
                line = {line.data(), text.data() + std::min(length, text.size())};
                text.remove_prefix(std::min(length, text.size()));
            }
            Words words(line);
            if (words.peek() == "#dbg_declare") {
                read_declaration(function, words);
            } else if (!line.empty() && line[0] != ' ') {
                function.blocks.emplace_back();
            } else if (!line.empty() && !words.peek().starts_with('#')) {
                const auto& place = metadata[function.name.empty() ? "" : attached(line, "!dbg")];
                line_ = place.number("line") != 0 ? place.number("line") : line_;
                add(function, read_instruction(words), metadata[attached(line, "!llvm.loop")]);
            }
        }
        function.slots = slots_.size();
        prepare(function, unit_.symbols_.at(global.symbol));
    }

    void add(Function& function, Instruction each, const Metadata::Node& loop) const {
        if (each.op == Opcode::alloca) {
            return function.variables.push_back({each.result, each.type});
        }
        for (const Metadata::Node* hint : unit_.metadata.entries(loop)) {
            if (hint->is("!{!\"llvm.loop.unroll.") && !hint->is("!{!\"llvm.loop.unroll.disable")) {
                function.blocks.at(std::ranges::min(each.blocks)).asks_to_unroll = true;
            }
        }
        function.blocks.back().instructions.push_back(std::move(each));
    }

    Unit& unit_;
    const std::string user_file_;
    std::unordered_map<std::string_view, std::string_view> records_;
    std::unordered_map<std::string_view, const Type*> named_types_;
    // Of the function that is being read.
    std::unordered_map<std::string_view, std::uint32_t> slots_, labels_;
    std::uint32_t line_ = 0;
};

Unit::Unit(std::string text, std::string_view user_file) : text_(std::move(text)), metadata(text_) {
    Parser(*this, fmt::format("\"{}\"", user_file)).run();
}

} // namespace kernlet::compiler::llvm
