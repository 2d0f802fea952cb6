// What surrounds a kernel's body: its block of parameters, its memory and its entry point.

#include "compiler/emit/body.hpp"
#include "compiler/emit/emit.hpp"
#include "compiler/emit/interior.hpp"
#include "compiler/emit/library.hpp"
#include "compiler/flat/passes/passes.hpp"
#include "compiler/type_builder.hpp"
#include "core/round_up.hpp"
#include "core/text.hpp"
#include "metal_library/contract.hpp"

#include <cstring>

namespace kernlet::compiler::emit {
namespace {

/// The most that CUDA allows for variables that are declared `__shared__`.
constexpr std::uint64_t declared_group_memory = 48 << 10;
/// With more of their own, threads on cpu keep it off the stack.
constexpr std::uint64_t stack_memory = 64 << 10;
/// Past this many accesses in a kernel, a compiler spends its time on the branches of their guards.
constexpr std::size_t many_accesses = 100;

class KernelWriter {
  public:
    KernelWriter(const Code& code, const Facts& facts, const Lanes& lanes, const Program& program,
                 Sites& sites, Target target, std::optional<Interior> interior)
        : code_(code), facts_(facts), program_(program), sites_(sites),
          interior_(std::move(interior)), cuda_(target == Target::cuda),
          speller_(code, lanes, target), watcher_(speller_, program, sites),
          frames_(speller_, sites), alignments_(code.regions.size()) {
        speller_.avoids_branches = !cuda_ && facts.accesses > many_accesses;
        for (const Node& node : code.nodes) {
            if (node.op == Op::length || has_address(node.op) || is_image(node.op)) {
                const std::uint8_t needed = cuda_ ? node.access.alignment : node.access.bytes;
                alignments_[node.access.region] =
                    std::max({alignments_[node.access.region], needed, std::uint8_t{1}});
            }
            if (is_image(node.op) && has(node.op, Operation::numbered)) {
                alignments_[node.which] = std::max<std::uint8_t>(alignments_[node.which], 1);
            }
        }
    }

    std::string write() {
        const Body body = write_body(speller_, watcher_, frames_);
        const std::string slots = lay_out_slots();
        for (std::uint32_t region = 0; region < code_.regions.size(); ++region) {
            if (alignments_[region] != 0) {
                declare(region);
            }
        }
        declare_lengths();
        const Extent& size = speller_.lanes.group_size;
        return concat("#define KERNLET_CUDA ", cuda_, "\n#define KERNLET_CPU ", !cuda_,
                      "\n#define KERNLET_LANES ", speller_.lanes.count,
                      "\n#define KERNLET_GROUP_SIZE ", join(size),
                      "\n#define KERNLET_OWN_GROUP_MEMORY ",
                      lays_out_group_memory() ? group_memory_ : 0, '\n',
                      library_for(speller_, facts_, interior_.has_value()), watcher_.declarations(),
                      "#line 1 \"generated\"\nnamespace kernlet::flat {\n\n", tables_,
                      "struct State {\n    u32 resume;\n", body.kept, state_, "};\n\n",
                      frames_.definitions(), interior_ ? write_interior(*interior_) : "",
                      "static KERNLET_INLINE bool run(const Place& at",
                      cuda_ ? "" : ", Mask m, State& s", parameters_, length_parameters(code_),
                      ") {\n", locals_, body.statements, "}\n\n", slots, entry_point(), "\n}\n");
    }

  private:
    std::string write_interior(const Interior& interior) const {
        Speller speller(interior.code, speller_.lanes, Target::cpu);
        speller.avoids_branches = speller_.avoids_branches;
        Watcher watcher(speller, program_, sites_);
        Frames frames(speller, sites_);
        return concat("static KERNLET_INLINE u64 reach(const Place& at, u64 count, u32* given",
                      parameters_, length_parameters(interior.tested), ") {\n", interior.reach,
                      "}\n\nstatic KERNLET_INLINE bool run_interior(const Place& at, Mask m, "
                      "State& s, const u32* given",
                      parameters_, length_parameters(interior.code), ") {\n", locals_,
                      write_body(speller, watcher, frames).statements, "}\n\n");
    }

    bool lays_out_group_memory() const {
        std::uint64_t total = 0;
        for (const Region& region : code_.regions) {
            total += region.kind == Region::Kind::group ? round_up(region.size, 16) : 0;
        }
        return !cuda_ || total > declared_group_memory;
    }
    bool has_state() const {
        return !cuda_ &&
               (facts_.barriers || facts_.thread_memory * speller_.lanes.count > stack_memory);
    }

    /// The table that tells the host where each binding's argument goes.
    std::string lay_out_slots() {
        for (const Binding& binding : program_.bindings) {
            const bool one_value =
                binding.type && !binding.writable && !is_runtime_sized(*binding.type);
            slots_.push_back(!binding.used ? execution::SlotLayout{0, 1, 0}
                             : binding.kind == BindingKind::texture
                                 ? execution::SlotLayout{sizeof(execution::Texture), 1, 0}
                             : binding.kind == BindingKind::sampler
                                 ? execution::SlotLayout{sizeof(execution::Sampler), 1, 0}
                                 : execution::buffer_slot(1, one_value ? binding.type->size : 0));
        }
        for (std::uint32_t region = 0; region < code_.regions.size(); ++region) {
            if (code_.regions[region].kind == Region::Kind::buffer) {
                slots_[code_.regions[region].binding].alignment =
                    std::max<std::uint8_t>(alignments_[region], 1);
            }
        }
        slots_.push_back({0, 1, 0});
        execution::place_slots(slots_.data(), slots_.size());
        std::string words = concat(slots_.size() * 3);
        for (const auto& [offset, alignment, capacity] : slots_) {
            words += concat(", ", offset, ", ", alignment, ", ", capacity);
        }
        return concat("KERNLET_EXPORT const u64 kernlet_slots[] = {", words, "};\n");
    }

    void pass(const std::string& parameter, const std::string& argument) {
        parameters_ += ", " + parameter;
        arguments_ += ", " + argument;
    }

    void declare_buffer(std::uint32_t id) {
        const Region& region = code_.regions[id];
        const execution::SlotLayout& slot = slots_[region.binding];
        // Other threads' writes show across a barrier or a fence, which `restrict` would deny.
        const bool unaliased =
            !region.writable || !(facts_.barriers || facts_.subgroups || facts_.shares_buffers);
        prologue_ += concat("    const Argument<", slot.capacity, ", ", slot.alignment, "> a", id,
                            "(slot<Buffer>(block, ", slot.offset, "));\n");
        pass(
            concat(region.writable ? "" : "const ", "u8* ", unaliased ? "__restrict__ r" : "r", id),
            concat('a', id, ".data()"));
    }

    void declare(std::uint32_t id) {
        const Region& region = code_.regions[id];
        const auto array = [&](std::uint64_t size) {
            return concat("u8 r", id, '[', std::max<std::uint64_t>(size, 1),
                          "] __attribute__((aligned(", cuda_ ? 16 : 64, ")));\n");
        };
        switch (region.kind) {
        case Region::Kind::launch:
        case Region::Kind::anywhere: return;
        case Region::Kind::buffer: return declare_buffer(id);
        case Region::Kind::texture: {
            const auto texture = program_.bindings[region.binding].texture;
            constexpr std::string_view channels[] = {"f32", "u32", "i32"};
            const std::string type =
                concat("Image<", channels[int(texture.sample)], ", ", int(texture.dimension), '>');
            return pass(concat("const ", type, "& r", id),
                        concat("slot<", type, ">(block, ", slots_[region.binding].offset, ')'));
        }
        case Region::Kind::sampler:
            return pass(concat("Sampler r", id),
                        concat("slot<Sampler>(block, ", slots_[region.binding].offset, ')'));
        case Region::Kind::group:
            if (!lays_out_group_memory()) {
                locals_ += "    __shared__ " + array(region.size);
            } else if (cuda_) {
                locals_ +=
                    concat("    u8* const r", id, " = group_memory + ", group_memory_, ";\n");
            } else {
                pass(concat("u8* __restrict__ r", id), concat("share.scratch + ", group_memory_));
            }
            group_memory_ += round_up(region.size, cuda_ ? 16 : 64);
            return;
        case Region::Kind::thread:
            (has_state() ? state_ : locals_) += "    " + array(region.size * speller_.lanes.count);
            locals_ += has_state() ? concat("    u8* const r", id, " = s.r", id, ";\n") : "";
            return;
        case Region::Kind::table: {
            std::vector<std::uint32_t> words(region.size / 4 + 1);
            std::memcpy(words.data(), region.bytes.data(), region.size);
            tables_ += concat("alignas(16) static KERNLET_CONSTANT const u32 r", id, "[] = {",
                              join(words), "};\n\n");
        }
        }
    }

    void declare_lengths() {
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (const Node& node = code_[value]; node.op == Op::length) {
                const auto& [region, bytes, alignment, is_volatile, offset, stride, step] =
                    node.access;
                prologue_ += concat("    const u32 v", value, " = a", region, ".length<", offset,
                                    "ull, ", stride, "ull>();\n");
            }
        }
    }

    static std::string length_parameters(const Code& form) {
        std::string text;
        for (Value value = 1; value < form.nodes.size(); ++value) {
            text += form[value].op == Op::length ? concat(", u32 v", value) : "";
        }
        return text;
    }

    /// Each form of the kernel has its own numbers for the lengths.
    std::string arguments_for(const Code& form) const {
        std::string text = arguments_;
        for (const Node& length : form.nodes) {
            const auto is_same = [&](const Node& node) {
                return node.op == Op::length && node.access == length.access;
            };
            if (length.op == Op::length) {
                text +=
                    concat(", v", std::ranges::find_if(code_.nodes, is_same) - code_.nodes.begin());
            }
        }
        return text;
    }

    std::string entry_point() const {
        if (cuda_) {
            return concat(
                "KERNLET_EXPORT const u64 kernlet_block[] = {2, KERNLET_OWN_GROUP_MEMORY, 0};\n"
                "using Block = Many<u8, ",
                slots_.back().offset,
                ", 16>;\n\n"
                "extern \"C\" __global__ void __launch_bounds__(group_threads) kernlet_main(const "
                "__grid_constant__ Block whole) {\n"
                "    const Grid& block = (const Grid&)whole;\n    take_over(block);\n",
                prologue_, "    KERNLET_EACH_GROUP(block, ", facts_.barriers || facts_.subgroups,
                ", run(place(block, groups, group)", arguments_for(code_), "))\n}\n");
        }
        const std::string states = !has_state() ? "0" : facts_.barriers ? "vectors_per_group" : "1";
        std::string launcher = speller_.lanes.rows ? "run_rows"
                               : facts_.barriers   ? "run_groups_with_barriers"
                                                   : "run_groups";
        std::string forms = concat(",\n        [&](const Place& at, Mask m, State& s) "
                                   "KERNLET_ALWAYS { return run(at, m, s",
                                   arguments_for(code_), "); }");
        if (interior_) {
            launcher = concat("run_rows_with_interior<", interior_->given, '>');
            forms += concat(
                ",\n        [&](const Place& at, State& s, const u32* given) KERNLET_ALWAYS { "
                "run_interior(at, ~Mask{}, s, given",
                arguments_for(interior_->code),
                "); },\n        [&](const Place& at, u64 count, u32* given) KERNLET_ALWAYS { "
                "return reach(at, count, given",
                arguments_for(interior_->tested), "); }");
        }
        return concat(
            "KERNLET_EXPORT const u64 kernlet_scratch[] = {1, ", group_memory_, " + ", states,
            " * sizeof(State)};\n\n"
            "KERNLET_EXPORT void kernlet_main(const Share& share) {\n    const Grid& block = "
            "*share.block;\n",
            prologue_, "    ", launcher, "(share, (State*)(share.scratch + ", group_memory_, ')',
            forms, ");\n}\n");
    }

    const Code& code_;
    const Facts& facts_;
    const Program& program_;
    Sites& sites_;
    std::optional<Interior> interior_;
    bool cuda_;
    Speller speller_;
    Watcher watcher_;
    Frames frames_;
    /// For each region, what its accesses need; 0 if it has none.
    std::vector<std::uint8_t> alignments_;
    std::vector<execution::SlotLayout> slots_;
    std::uint64_t group_memory_ = 0;
    std::string tables_, state_, locals_, parameters_, arguments_, prologue_;
};

} // namespace

std::string write_kernel(Code code, const Program& program, Sites& sites,
                         const Environment& environment) {
    const Facts facts(code);
    Lanes lanes{.group_size = code.group_size};
    // Under `debug`, accesses keep their order, and threads run one at a time where they can.
    if (environment.target == Target::cpu && !sites.checks.any()) {
        hoist_loads(code);
    }
    std::optional<Interior> interior;
    if (environment.target == Target::cpu && (facts.subgroups || !sites.checks.any())) {
        Code plain = code;
        hold_loop_values(code);
        lanes = choose_lanes(code, facts, lanes.group_size, environment);
        if (lanes.rows) {
            interior = find_interior(std::move(plain), lanes);
        }
    }
    return KernelWriter(code, facts, lanes, program, sites, environment.target, std::move(interior))
        .write();
}

} // namespace kernlet::compiler::emit
