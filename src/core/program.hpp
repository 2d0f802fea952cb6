#pragma once

#include "core/reflection.hpp"

#include <kernlet/limits.hpp>
#include <kernlet/source.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler {

struct Sites;

/// The form of code that a back end compiles.
enum class Target : std::uint8_t { spirv, cuda, cpu };

/// The compilers behind a target whose faults kernlet works round.
enum class Driver : std::uint8_t { other, nvidia, mesa_software };

/// The products of tiles that a device can make for groups of `threads` threads, or with 0 for any.
/// Their sizes are multiples of those of `steps`.
struct TileShape {
    MatrixShape steps;
    std::uint32_t threads = 0;
};

/// The device that a shader is translated for.
struct Environment {
    Target target = Target::spirv;
    /// Its id, for errors.
    std::string device;
    Features features;
    Limits limits;
    /// That one kernel may use. Only KERNLET_LIMITS lowers it.
    std::uint64_t max_storage_buffers = ~0U;
    /// The newest SPIR-V that it reads, as in a module's header: 0x00010300 is 1.3.
    std::uint32_t spirv_version = 0;
    /// On cpu, the size of the processor's vectors.
    std::uint32_t vector_bytes = 16;
    /// On cpu, whether it has instructions between halves and floats.
    bool converts_halves = true;
    /// On cuda, the compute capability: 90 is 9.0.
    std::uint32_t capability = 0;
    std::vector<MatrixShape> matrix_shapes{};
    std::vector<TileShape> tile_shapes{};
    Driver driver = Driver::other;
    /// Where subgroups have several sizes, how many a group may have and still choose one.
    std::uint32_t most_sized_subgroups = 0;
    /// Whether it stands for any device that may read a file of SPIR-V.
    bool is_any = false;
    /// If set, gives what `make` has given for this text before, or else calls it.
    std::function<std::string(std::string_view text, const std::function<std::string()>& make)>
        cached{};
};

/// Where a binding's argument lies in a launch on cuda or cpu. A buffer's slot holds an
/// execution::Buffer, then `capacity` bytes for a value, which is there if `data` is null.
struct Slot {
    std::uint64_t offset = 0, alignment = 1, capacity = 0;
};

/// What MSL, or a kernel with an array of bindings, leaves to a launch, and the compiler takes for
/// constants.
struct Form {
    /// The threads of a group whose size nobody gives.
    static constexpr std::uint64_t usual_threads = 256;
    /// A buffer of this many bytes needs indices of 64 bits.
    static constexpr std::uint64_t huge_size = (1U << 31) - (1U << 25);

    struct Argument {
        /// Of a buffer, the widest access that cannot straddle its end. Of `threadgroup` memory,
        /// its bytes. Of a sampler, its filter, plus 256 times its AddressModes::bits. Of a texture
        /// that the kernel examines, its levels, plus 256 times its channels. Of a list, its
        /// length.
        std::uint64_t number = 0;
        bool is_null = false;
        /// Whether it shares bytes with another, and one of the two may be written.
        bool overlaps = false;
        /// Vulkan binds a buffer only at a multiple of up to 256 bytes, and one that overlaps
        /// cannot be copied there. So its binding starts this many bytes before it.
        std::uint8_t skew = 0;
        /// The widest access that a buffer's start is aligned for.
        std::uint8_t alignment = 16;

        bool operator==(const Argument&) const = default;
    };

    Extent group_size{};
    /// For each axis, whether the last group has fewer threads.
    std::array<bool, 3> is_partial{};
    bool has_huge_buffer = false;
    /// One for each binding, and then one for each of `elements_of`.
    std::vector<Argument> arguments{};

    bool operator==(const Form&) const = default;
};

/// A back end knows no arrays of bindings. Each item is a binding of its own, after the declared
/// ones and in this order. `form` has the lengths of the lists.
std::vector<Element> elements_of(std::span<const Binding> declared, const Form& form);

/// What a shader's `#include` lines found.
struct Includes {
    /// The text of each file, by path: enough for Source::includes to stand in for them.
    std::map<std::string, std::string> texts;
    /// The paths that were tried on disk, and whether each held a file.
    std::map<std::string, bool> tried;
};

/// One entry point, ready for a back end. `entry` and `code` decide all that it does, so with the
/// compiler's identity they are the key of the kernel cache.
struct Program {
    /// The language that the user wrote.
    Language language = Language::wgsl;
    std::string entry;
    /// Every declared binding, in positional order. Those that kernlet adds follow: the blocks of
    /// Binding::within, the elements of arrays, the two for addresses, and those of `sites`.
    std::vector<Binding> bindings;
    /// The positions of the device's execution::AddressTable, if the kernel follows pointers, and
    /// of a uint64 for each declared binding, if any `is_addressed`.
    std::optional<std::uint32_t> address_table, own_addresses;
    /// For the check "uninitialized": the position of a buffer, and that of its runtime::Unwritten.
    std::map<std::uint32_t, std::uint32_t> unwritten_maps;
    /// Empty where the source leaves it to the launch.
    std::optional<Extent> group_size;
    /// The source's own cap on the threads in a group; 0 for none.
    std::uint64_t max_group_threads = 0;
    /// For MSL: whether it can tell how its threads are grouped, and the bytes of its own
    /// `threadgroup` variables.
    bool knows_of_groups = true;
    std::uint64_t own_group_memory = 0;
    /// The size that its subgroups must have, which the device can promise; 0 for any.
    std::uint32_t subgroup_size = 0;
    /// Whether `code` loads or stores cooperative matrices.
    bool has_matrices = false;
    /// Whether `code` reads Launch::wanted, as it does for `exact` and for some checks.
    bool reads_wanted = false;
    /// Set if `code` prints or makes checks: what the numbers in its reports stand for.
    std::shared_ptr<const Sites> sites;
    bool has_checks() const;

    /// A SPIR-V module with its constants set, PTX or LLVM IR.
    std::string code;
    /// For PTX and LLVM IR: one for each binding, and a last whose `offset` is the launch's size.
    std::vector<Slot> slots;
    /// For those two, the bytes that the back end gives a group for its variables.
    std::uint64_t group_memory = 0;
    /// For LLVM IR, whether its function runs a row of threads rather than one of groups.
    bool runs_rows = false;
    /// For PTX, whether it waits for the last launch itself, and so may start before that has
    /// ended.
    bool waits_for_last = false;
    /// For PTX, whether the kernel is long, and cut into functions that should compile apart.
    bool has_parts = false;
    /// For PTX, gives the form whose blocks each run many groups.
    std::function<std::string()> looping_form;
    Includes includes;

    /// MSL, and a kernel with an array of bindings, has no code until this makes a program for the
    /// launches of one form.
    std::function<Program(const Form&)> specialize;
    Form usual_form;
    /// Throws the CompileError for a compiler's log, in terms of the user's source.
    std::function<void(std::string_view log)> explain_failure;
};

} // namespace kernlet::compiler
