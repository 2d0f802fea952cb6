#include "flat_text.hpp"

#include "compiler/flat/print.hpp"
#include "compiler/flat/validate.hpp"

#include <bit>
#include <deque>
#include <map>
#include <regex>

namespace kernlet::compiler::flat {
namespace {

class Parser {
  public:
    Code run(const std::string& text) {
        static const std::regex token(R"("[^"]*"|[\w.]+|\S)");
        code_.group_size = {64, 1, 1};
        code_.calls.resize(1);
        std::istringstream lines(text);
        for (std::string line; std::getline(lines, line);) {
            words_.assign(std::sregex_token_iterator(line.begin(), line.end(), token), {});
            if (!words_.empty()) {
                read_line();
            }
        }
        find_dominators();
        return std::move(code_);
    }

  private:
    std::string take() {
        std::string word = words_.at(0);
        words_.pop_front();
        return word;
    }
    bool accept(std::string_view word) {
        return !words_.empty() && words_[0] == word && (take(), true);
    }
    std::uint64_t option(std::string_view key, std::uint64_t usual) {
        return accept(key) && accept("=") ? std::stoull(take()) : usual;
    }
    std::uint32_t take_number() { return std::stoul(take().substr(1)); }
    Type take_type() {
        const std::string word = take();
        auto type = Type::boolean;
        while (!word.starts_with(name_of(type))) {
            type = Type(int(type) + 1);
        }
        return type;
    }
    static Op op_named(std::string_view name) {
        const auto row = std::ranges::find(operations(), name, &Operation::name);
        return row != operations().end() ? row->op : throw std::invalid_argument(std::string(name));
    }

    Value value_named(const std::string& word) {
        const auto [known, is_new] = values_.try_emplace(word, code_.nodes.size());
        if (!is_new) {
            return known->second;
        }
        Node& node = code_.nodes.emplace_back(Node{.type = Type::u32});
        if (word == "true" || word == "false") {
            node = {.type = Type::boolean, .bits = word == "true"};
        } else if (std::isdigit(word[0]) && word.back() == 'f') {
            node = {.type = Type::f32, .bits = std::bit_cast<std::uint32_t>(std::stof(word))};
        } else if (std::isdigit(word[0])) {
            node = {.type = word.back() == 'q' ? Type::u64 : Type::u32, .bits = std::stoull(word)};
        } else if (word[0] != 'v') {
            for (node.op = Op::input; input_name(node.which) != word; ++node.which) {
            }
        }
        return known->second;
    }
    std::vector<Value> take_values() {
        std::vector<Value> values;
        while (!words_.empty() && words_[0] != "if" && words_[0] != ")") {
            values.push_back(value_named(take()));
            accept(",");
        }
        return values;
    }

    void read_line() {
        static const std::regex region(R"(r\d+)"), block(R"(b\d+)");
        if (accept("kernel")) {
            code_.group_size[0] = option("group", 64);
            code_.lanes = option("lanes", 1);
            code_.registers = option("registers", 0);
        } else if (std::regex_match(words_[0], region)) {
            read_region();
        } else if (std::regex_match(words_[0], block)) {
            Block& made = code_.blocks.emplace_back();
            for (take(); accept("(") || accept(",");) {
                made.parameters.push_back(value_named(take()));
                accept(":");
                code_.nodes[made.parameters.back()] = {
                    .op = Op::parameter, .type = take_type(), .block = last_block()};
            }
        } else if (words_[0] == "jump" || words_[0] == "branch" || words_[0] == "barrier") {
            read_edges(code_.blocks.back());
        } else {
            read_node();
        }
    }
    BlockId last_block() const { return std::max<std::size_t>(code_.blocks.size(), 1) - 1; }

    void read_region() {
        static const std::vector<std::string> kinds{"buffer",   "texture", "sampler", "launch",
                                                    "anywhere", "group",   "thread",  "table"};
        const std::uint32_t id = take_number();
        accept(":");
        code_.regions.resize(id + 1);
        code_.regions[id] = {.kind = Region::Kind(std::ranges::find(kinds, take()) - kinds.begin()),
                             .binding = id,
                             .size = option("size", 0),
                             .writable = !accept("read_only")};
    }

    void read_edges(Block& block) {
        block.barrier = words_[0] == "barrier";
        if (take() == "branch") {
            block.condition = value_named(take());
        }
        while (accept(",") || !words_.empty()) {
            Edge& edge = block.edges.emplace_back(Edge{take_number()});
            if (accept("(")) {
                edge.arguments = take_values();
                accept(")");
            }
        }
    }

    void read_access(Node& node) {
        Access& access = node.access;
        access.region = take_number();
        std::array<std::string, 2> index{"0", "0"};
        for (accept("["); !accept("]"); accept("+")) {
            const std::string word = take();
            if (accept("*")) {
                index[0] = word;
                access.stride = std::stoull(take());
            } else if (std::isdigit(word[0])) {
                access.offset = std::stoull(word);
            } else {
                index[1] = word;
            }
        }
        if (node.op != Op::length) {
            node.in.insert(node.in.end(), {value_named(index[0]), value_named(index[1])});
            access.bytes = option("bytes", 4);
            access.alignment = option("align", access.bytes);
            access.step = option("step", 0);
            access.is_volatile = option("volatile", 0);
        }
    }

    void read_node() {
        Node node{.block = last_block()};
        const bool is_named = words_.size() > 1 && words_[1] == ":";
        const Value value = value_named(is_named ? take() : 'v' + std::to_string(-++unnamed_));
        if (accept(":")) {
            node.type = take_type();
            accept("=");
        }
        const std::string name = take();
        const std::size_t dot = name.find('.');
        node.op = op_named(name.substr(0, dot));
        node.combiner = dot == name.npos ? Op::copy : op_named(name.substr(dot + 1));
        node.in.resize(is_guarded(node.op));
        if (has_address(node.op) || node.op == Op::length) {
            read_access(node);
        } else if (names_region(node.op)) {
            node.access.region = take_number();
        }
        node.which = option("which", 0);
        node.count = option("count", 1);
        std::ranges::copy(take_values(), std::back_inserter(node.in));
        if (is_guarded(node.op)) {
            node.in[0] = value_named(accept("if") ? take() : "true");
        }
        if (!is_ambient(node.op)) {
            code_.blocks.back().nodes.push_back(value);
        }
        code_.nodes[value] = std::move(node);
    }

    void find_dominators() {
        std::vector<bool> is_reached(code_.blocks.size());
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            for (const Edge& edge : code_.blocks[id].edges) {
                if (edge.to <= id || edge.to >= code_.blocks.size()) {
                    continue;
                }
                BlockId shared = id;
                while (is_reached[edge.to] &&
                       !code_.dominates(shared, code_.blocks[edge.to].dominator)) {
                    shared = code_.blocks[shared].dominator;
                }
                code_.blocks[edge.to].dominator = shared;
                is_reached[edge.to] = true;
            }
        }
    }

    Code code_;
    std::deque<std::string> words_;
    std::map<std::string, Value> values_;
    int unnamed_ = 0;
};

testing::AssertionResult verdict(const Code& code, bool fits, const std::string& wanted) {
    const std::string fault = first_fault(code);
    return testing::AssertionResult(fits && fault.empty()) << fault << "\nWanted:\n"
                                                           << wanted << "\nFound:\n"
                                                           << print(code);
}

} // namespace

Code parse(const std::string& text) { return Parser().run(text); }

testing::AssertionResult is(const Code& code, const std::string& text) {
    const std::string wanted = print(parse(text));
    return verdict(code, print(code) == wanted, wanted);
}

testing::AssertionResult holds(const Code& code, const std::string& pattern, int times) {
    const std::string text = print(code);
    const std::regex expression(pattern);
    const auto found =
        std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
    return verdict(code, found == times, std::to_string(times) + " of " + pattern);
}

} // namespace kernlet::compiler::flat
