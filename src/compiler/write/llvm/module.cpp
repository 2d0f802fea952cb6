// What surrounds the functions' blocks: their parameters, and their memory.

#include "compiler/flat/print.hpp"
#include "compiler/write/llvm/function.hpp"
#include "compiler/write/write.hpp"
#include "core/execution.hpp"
#include "core/round_up.hpp"

namespace kernlet::compiler::write {
namespace llvm {
namespace {

/// With more of their own, threads keep it off the stack.
constexpr std::uint64_t stack_memory = 64 << 10;

class ModuleWriter {
  public:
    explicit ModuleWriter(bool has_bit_masks) : module_{has_bit_masks, ", ptr %watcher"} {}

    Written write(const Code& code, const Sites& sites) {
        std::optional<DebugInfo> debug;
        if (code.keeps_calls) {
            debug.emplace(code, sites, module_.metadata);
        }
        pass_regions(code);
        std::string functions;
        std::vector<const Code*> all = functions_of(code);
        // LLVM takes `noalias` only from a parameter, so the kernel is a function of its own.
        all.push_back(&code);
        for (const Code* each : all) {
            const bool of_kernel = each->is_part || each == &code;
            const std::string name = each == &code ? "kernel" : each->name;
            DebugInfo* const lines = debug && of_kernel ? &*debug : nullptr;
            const std::string subprogram = lines ? " !dbg " + lines->enter(name) : "";
            append(functions, "define internal fastcc {} @{}({}{}) #0{} {{\n{}}}\n\n",
                   module_.result_type(*each), name, arguments_of(*each),
                   of_kernel ? module_.kernel_parameters : "", subprogram,
                   Function(*each, module_, lines).write(own_memory(*each)));
        }
        append(functions,
               "define void @kernlet_row(ptr %launch, ptr %memory, ptr %watcher, {0}) #0 {{\n{1}"
               "  call fastcc void @kernel({0}{2})\n  ret void\n}}\n\n",
               arguments_of(code), starts_, module_.kernel_parameters);
        const std::string roots = debug ? debug->roots() : "";
        return {fmt::format(
                    "@nothing = private constant [32 x i8] zeroinitializer, align 32\n{}\n{}{}\n\n"
                    "attributes #0 = {{ noinline nounwind uwtable null_pointer_is_valid "
                    "\"reciprocal-estimates\"=\"vec-sqrtf:0\" }}\n{}{}",
                    fmt::join(tables_, ""), functions, fmt::join(module_.declarations, "\n"), roots,
                    module_.metadata.text()),
                group_memory_};
    }

  private:
    std::string arguments_of(const Code& code) const {
        std::size_t position = 0;
        return listed(code.arguments, [&](const flat::Argument& each) {
            return fmt::format("{} %a{}",
                               module_.type_name(each.type, each.is_vector ? code.lanes : 1),
                               position++);
        });
    }

    /// All of a thread's own regions, or none.
    static std::set<std::uint32_t> regions_on_stack(const Code& code) {
        std::set<std::uint32_t> own;
        std::uint64_t total = 0;
        for (const std::uint32_t id : find_used_regions(code)) {
            if (code.regions[id].kind == Region::Kind::thread) {
                own.insert(id);
                total += code.regions[id].size;
            }
        }
        return total <= stack_memory ? own : std::set<std::uint32_t>();
    }

    /// Where a guard is false, a store that has no branch goes to `%nowhere`.
    std::string own_memory(const Code& code) {
        std::string text = "  %nowhere = alloca [32 x i8], align 32\n";
        const std::set<std::uint32_t> on_stack = regions_on_stack(code);
        for (const std::uint32_t id : find_used_regions(code)) {
            const Region& region = code.regions[id];
            if (region.kind == Region::Kind::table) {
                const std::string name =
                    fmt::format("@table.{}{}", code.is_part ? "" : code.name, id);
                tables_.insert(fmt::format("{} = private constant [{} x i8] c{}, align 16\n", name,
                                           region.size, string_of(region.bytes)));
                append(text, "  %r{} = getelementptr i8, ptr {}, i64 0\n", id, name);
            } else if (on_stack.contains(id)) {
                append(text, "  %r{} = alloca [{} x i8], align 64\n", id, region.size);
            }
        }
        return text;
    }

    /// One part may work out an address there for another, whose `noalias` would deny that access.
    static std::set<std::uint32_t> regions_with_kept_addresses(const Code& code) {
        std::set<std::uint32_t> found;
        for (const Code* function : functions_of(code)) {
            for (const Node& node : function->nodes) {
                if (function->is_part && node.op == Op::start) {
                    found.insert(node.access.region);
                }
            }
        }
        return found;
    }

    void pass_regions(const Code& code) {
        const std::set<std::uint32_t> escaped = regions_with_kept_addresses(code);
        const std::set<std::uint32_t> on_stack = regions_on_stack(code);
        for (const std::uint32_t id : find_used_regions(code)) {
            const Region& region = code.regions[id];
            if (region.kind == Region::Kind::anywhere || region.kind == Region::Kind::table ||
                on_stack.contains(id)) {
                continue;
            }
            std::uint64_t known_size = region.capacity;
            if (region.kind >= Region::Kind::group) {
                append(starts_, "  %r{} = getelementptr i8, ptr %memory, i64 {}\n", id,
                       group_memory_);
                group_memory_ += known_size = round_up(region.size, 64);
            } else if (region.kind == Region::Kind::launch) {
                append(starts_, "  %r{} = getelementptr i8, ptr %launch, i64 0\n", id);
            } else {
                find_argument(id, region);
            }
            const bool is_alone = region.is_exclusive || region.kind >= Region::Kind::launch;
            append(module_.kernel_parameters, ", ptr {}{}%r{}",
                   is_alone && !escaped.contains(id) ? "noalias " : "",
                   known_size != 0 ? fmt::format("dereferenceable({}) ", known_size) : "", id);
        }
    }

    /// A value that came in its slot has no address there.
    void find_argument(std::uint32_t id, const Region& region) {
        append(starts_,
               "  %slot{0} = getelementptr i8, ptr %launch, i64 {1}\n  %{2}{0} = load ptr, ptr "
               "%slot{0}\n",
               id, region.slot, region.capacity == 0 ? "r" : "data");
        if (region.capacity != 0) {
            append(starts_,
                   "  %value{0} = getelementptr i8, ptr %slot{0}, i64 {1}\n  %inside{0} = icmp eq "
                   "ptr %data{0}, null\n"
                   "  %r{0} = select i1 %inside{0}, ptr %value{0}, ptr %data{0}\n",
                   id, sizeof(execution::Buffer));
        }
    }

    Module module_;
    std::set<std::string> tables_;
    std::string starts_;
    std::uint64_t group_memory_ = 0;
};

} // namespace
} // namespace llvm

Written write_llvm(const flat::Code& code, const Sites& sites, const Environment& host) {
    return llvm::ModuleWriter(host.vector_bytes >= 64).write(code, sites);
}

} // namespace kernlet::compiler::write
