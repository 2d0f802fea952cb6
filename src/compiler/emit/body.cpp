#include "compiler/emit/body.hpp"

#include "compiler/emit/counted_loops.hpp"
#include "core/text.hpp"

namespace kernlet::compiler::emit {
namespace {

class Writer {
  public:
    Writer(Speller& speller, Watcher& watcher, Frames& frames)
        : spell_(speller), watcher_(watcher), frames_(frames),
          counted_(find_counted_loops(speller)), code_(speller.code),
          flows_(speller.divergence.flows), first_write_(code_.nodes.size()),
          is_kept_(code_.nodes.size()) {}

    Body write() {
        write_blocks();
        // Only now is it known what each barrier has to keep.
        if (find_kept()) {
            write_blocks();
        }
        Body body;
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            const Node& node = code_[value];
            if (!is_ambient(node.op) && node.type != Type::none) {
                const std::string declaration = concat(spell_.declared_type(value), " v", value);
                body.statements +=
                    concat("    ", declaration, is_assigned_often(value) ? "{};\n" : ";\n");
                body.kept += is_kept_[value] ? concat("    ", declaration, ";\n") : "";
            }
        }
        std::string resume;
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            if (flows_[id].collects) {
                body.statements += concat("    Mask w", id, "{};\n");
                body.kept += kept_masks_.contains(id) ? concat("    Mask w", id, ";\n") : "";
            }
            resume += suspends(id) ? concat("    case ", id + 1, ": goto resume", id, ";\n") : "";
        }
        if (!resume.empty()) {
            body.kept += spell_.lanes.count > 1 ? "    Mask m;\n" : "";
            body.statements += concat("    switch (s.resume) {\n", resume, "    }\n");
        }
        body.statements += watcher_.begin() + text_;
        return body;
    }

  private:
    bool suspends(BlockId id) const {
        return code_.blocks[id].barrier && spell_.target == Target::cpu;
    }
    bool is_assigned_often(Value value) const {
        return code_[value].op == Op::parameter || code_[value].op == Op::hold;
    }

    /// Notes which values each barrier lies within the life of. Says whether there is any barrier.
    bool find_kept() {
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            first_write_[value] =
                code_[value].op == Op::hold ? code_[value].which : code_[value].block;
        }
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            for (const Edge& edge : code_.blocks[id].edges) {
                // Lanes that wait for a block have left their arguments there already.
                for (const Value parameter : code_.blocks[edge.to].parameters) {
                    const BlockId earliest = flows_[edge.to].collects ? id : no_block;
                    first_write_[parameter] = std::min(first_write_[parameter], earliest);
                }
            }
            if (suspends(id)) {
                kept_[id];
            }
        }
        const Loops& loops = spell_.loops;
        for (Value value = 1; value < code_.nodes.size() && !kept_.empty(); ++value) {
            if (is_ambient(code_[value].op)) {
                continue;
            }
            BlockId first = first_write_[value];
            for (BlockId loop = loops.innermost[first];
                 loop != no_block && code_[value].op == Op::parameter &&
                 !loops.contains(loop, code_[value].block);
                 loop = loops.outer[loop]) {
                first = loop;
            }
            for (auto barrier = kept_.lower_bound(first);
                 barrier != kept_.end() && barrier->first < spell_.last_use[value]; ++barrier) {
                barrier->second.push_back(value);
                is_kept_[value] = true;
            }
        }
        return !kept_.empty();
    }

    template <class... Parts> void line(const Parts&... parts) {
        text_ += concat("    ", parts..., '\n');
    }

    /// The second form of a counted loop has labels of its own.
    std::string label(BlockId id) const { return concat(id < second_form_end_ ? 'c' : 'b', id); }

    void write_blocks() {
        text_.clear();
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            if (const auto loop = counted_.find(id); loop != counted_.end()) {
                spell_.settled = loop->second.settled;
                second_form_end_ = loop->second.latch + 1;
                for (BlockId inner = id; inner < second_form_end_; ++inner) {
                    write_block(inner);
                }
                spell_.settled.clear();
                second_form_end_ = 0;
            }
            write_block(id);
        }
    }

    void write_block(BlockId id) {
        const Block& block = code_.blocks[id];
        spell_.block = id;
        text_ += label(id) + ":\n";
        if (flows_[id].collects) {
            line("m = w", id, "; w", id, " = Mask{};");
        }
        if (flows_[id].tested) {
            line("if (!any(m)) goto ", label(flows_[id].next()), ';');
        }
        const std::size_t start = text_.size();
        for (const Value value : block.nodes) {
            line(frames_.place_of(value), watcher_.statement(value),
                 is_kept_[value] && !is_assigned_often(value)
                     ? concat(" s.v", value, " = v", value, ';')
                     : "");
        }
        text_.replace(start, text_.npos, frames_.enclose(id, text_.substr(start)));
        if (block.barrier) {
            write_barrier(id);
        }
        write_branch(id);
    }

    void write_barrier(BlockId id) {
        if (!suspends(id)) {
            return line("group_barrier();");
        }
        std::string save, restore;
        const auto keep = [&](const std::string& name, bool saved_already) {
            save += saved_already ? "" : concat("s.", name, " = ", name, "; ");
            restore += concat(' ', name, " = s.", name, ';');
        };
        for (const Value value : kept_[id]) {
            keep(concat('v', value), !is_assigned_often(value));
        }
        for (const auto& [target, source] : flows_[id].waiting) {
            kept_masks_.insert(target);
            keep(concat('w', target), false);
        }
        if (spell_.lanes.count > 1) {
            keep("m", false);
        }
        line(watcher_.arrive(id), save, "s.resume = ", id + 1, "; return true;");
        text_ += concat("resume", id, ":\n   ", restore, watcher_.leave(), '\n');
    }

    /// Sends the lanes in `mask` along an edge.
    std::string send(BlockId from, const Edge& edge, const std::string& mask) {
        const auto& parameters = code_.blocks[edge.to].parameters;
        std::string values, assignments;
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            std::string value = spell_.as_held_by(parameters[i], edge.arguments[i]);
            if (flows_[from].waiting.contains(edge.to)) {
                value = concat("select(", mask, ", ", value, ", v", parameters[i], ')');
            }
            // A header's parameters may be each other's arguments.
            if (edge.to <= from && code_[edge.arguments[i]].block == edge.to &&
                code_[edge.arguments[i]].op == Op::parameter) {
                values += concat("const auto n", i, " = ", value, "; ");
                value = concat('n', i);
            }
            assignments += concat('v', parameters[i], " = ", value, "; ");
        }
        if (flows_[edge.to].collects) {
            assignments += concat('w', edge.to, " = w", edge.to, " | ", mask, "; ");
        } else if (mask != "m") {
            assignments += concat("m = ", mask, "; ");
        }
        return values.empty() ? assignments : concat("{ ", values, assignments, "} ");
    }

    std::string jump(BlockId from, const Edge& edge) {
        std::string text = send(from, edge, "m");
        if (const auto loop = counted_.find(edge.to); loop != counted_.end() && from < edge.to) {
            text += concat("{ ", loop->second.first_round, "if (KERNLET_LIKELY(", loop->second.test,
                           ")) goto c", edge.to, "; } ");
        }
        return concat(text, "goto ", label(flows_[from].next(edge.to)), ';');
    }

    void write_branch(BlockId id) {
        const Block& block = code_.blocks[id];
        if (block.edges.size() < 2) {
            return line(block.edges.empty() ? watcher_.end() + "return false;"
                                            : jump(id, block.edges[0]));
        }
        const std::string condition = spell_.name(block.condition);
        if (!spell_.shape(block.condition).varying) {
            line("if (", condition, ") { ", jump(id, block.edges[0]), " }");
            return line(jump(id, block.edges[1]));
        }
        // The earlier target comes last, since it may take over `m`.
        const std::size_t first = block.edges[0].to < block.edges[1].to ? 0 : 1;
        const Edge &early = block.edges[first], &late = block.edges[1 - first];
        const std::string masks[] = {"(m & c)", "(m & ~c)"};
        line("{ const Mask c = ", condition, "; ", send(id, late, masks[1 - first]),
             send(id, early, masks[first]), '}');
        if (early.to <= id) {
            line("if (any(m)) goto ", label(early.to), ';');
        }
        line("goto ", label(flows_[id].next(early.to <= id ? late.to : early.to)), ';');
    }

    Speller& spell_;
    Watcher& watcher_;
    Frames& frames_;
    const CountedLoops counted_;
    const Code& code_;
    const std::vector<Flow>& flows_;
    std::string text_;
    /// While the second form of a loop is written, the block after its latch.
    BlockId second_form_end_ = 0;
    std::vector<BlockId> first_write_;
    /// For each block that ends in a barrier, the values that live over it.
    std::map<BlockId, std::vector<Value>> kept_;
    std::vector<bool> is_kept_;
    std::set<BlockId> kept_masks_;
};

} // namespace

Body write_body(Speller& speller, Watcher& watcher, Frames& frames) {
    return Writer(speller, watcher, frames).write();
}

} // namespace kernlet::compiler::emit
