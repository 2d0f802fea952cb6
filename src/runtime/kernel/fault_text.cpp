#include "runtime/kernel/fault_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernlet::runtime {
namespace {

using compiler::Sites;
using execution::Deed;
using execution::Fault;
using execution::FaultKind;
using execution::Memory;
using execution::Origin;
using execution::RaceCause;
using execution::Touch;
using execution::Use;

/// A kernel with a stray pointer may have written any number.
template <class Item> const Item& item_or_first(const std::vector<Item>& items, std::size_t i) {
    return items[i < items.size() ? i : 0];
}

std::string thread_of(const Deed& deed) {
    return fmt::format("thread ({}, {}, {})", deed.thread.x, deed.thread.y, deed.thread.z);
}

std::string in_quotes(const std::string& name) {
    return name.empty() || name == compiler::pointer_name ? "memory" : "'" + name + "'";
}

class Explanation {
  public:
    Explanation(const Fault& fault, const Sites& sites) : fault_(fault), sites_(sites) {
        kind =
            compiler::check_names[std::min(std::size_t(fault.kind), compiler::check_names.size()) -
                                  1];
        switch (fault.kind) {
        case FaultKind::bounds: bounds(); break;
        case FaultKind::assertion: assertion(); break;
        case FaultKind::nan: nan(); break;
        case FaultKind::race: race(); break;
        case FaultKind::undefined: undefined(); break;
        case FaultKind::barrier: barrier(); break;
        case FaultKind::alignment: alignment(); break;
        case FaultKind::address: address(); break;
        case FaultKind::loop: loop(); break;
        default: garbage();
        }
    }

    Sites::Place place_of(const Deed& deed) const {
        return sites_.place_of(item_or_first(sites_.sites, deed.site).line);
    }
    /// Such as " on line 6", or nothing where the line is not known.
    std::string where(const Deed& deed, std::string_view lead) const {
        const Sites::Place place = place_of(deed);
        return place.line == 0 ? ""
                               : fmt::format("{}line {}{}{}", lead, place.line,
                                             place.file.empty() ? "" : " of ", place.file);
    }

    std::string_view kind;
    std::string problem, advice;

  private:
    void bounds() {
        problem = fmt::format("in {}, ", thread_of(fault_.deed));
        problem +=
            fmt::format("index {} is outside {}, whose length is {}.", fault_.index,
                        name().empty() ? "its array or vector" : "'" + name() + "'", fault_.length);
        advice = "Guard the access, or launch fewer threads.";
    }

    void address() {
        kind = "bounds";
        const auto address = std::uint64_t(fault_.index);
        const bool is_null = address >> execution::AddressTable::offset_bits == 0;
        problem = fmt::format(
            "{} follows {}.", thread_of(fault_.deed),
            is_null ? "a null pointer"
                    : fmt::format("the address {:#x}, which lies in no live buffer", address));
        advice = is_null ? "Test the pointer first."
                         : "Keep the buffer that it points into, and stay within its end.";
    }

    void assertion() {
        const std::string& condition = item_or_first(sites_.sites, fault_.deed.site).text;
        problem =
            fmt::format("the assertion {}is false in {}.",
                        condition.empty() ? "" : "'" + condition + "' ", thread_of(fault_.deed));
    }

    void nan() {
        problem = fmt::format("{} stores a NaN to '{}'.", thread_of(fault_.deed), name());
        advice = "Look for 0 / 0, inf - inf, or the root or logarithm of a negative number.";
    }

    void race() {
        constexpr std::array does{"reads", "writes", "atomically reads", "atomically updates",
                                  "atomically writes"};
        constexpr std::array did{"read", "wrote", "atomically read", "atomically updated",
                                 "atomically wrote"};
        // In the order of RaceCause.
        constexpr std::array ends{" with no barrier between.", ".",
                                  ". No barrier between them names this memory.",
                                  " in the next round of the loop, with no barrier between."};
        const Deed &deed = fault_.deed, &other = fault_.other;
        const RaceCause cause = fault_.cause;
        problem = fmt::format(
            "{} {} {}, which {} {}{}{}{}", thread_of(deed),
            does[std::size_t(deed.touch) % does.size()], element(), thread_of(other),
            cause == RaceCause::other_group ? "of another group " : "",
            (cause == RaceCause::next_round ? does : did)[std::size_t(other.touch) % did.size()],
            where(other, " on "), ends[std::size_t(cause) % ends.size()]);
        if (cause == RaceCause::other_group) {
            advice = std::min(deed.touch, other.touch) >= Touch::atomic_read
                         ? "No barrier holds between groups. Read or reset it in another launch."
                         : "No barrier holds between groups. Use atomics, or two launches.";
        } else if (cause == RaceCause::next_round) {
            advice = fmt::format("Put a {} at the end of the loop's body.", barrier_call());
        } else if (cause == RaceCause::no_barrier && deed.touch == Touch::write &&
                   other.touch == Touch::write) {
            advice = "Let one thread write it, or use atomics.";
        } else {
            advice = fmt::format("Put a {} between them.", barrier_call());
        }
        if (fault_.is_informed != 0 && sites_.language != Language::wgsl) {
            advice += " A lock or a flag hands data on only if a memory fence comes before its "
                      "atomic write.";
        }
    }

    void garbage() {
        const std::uint32_t source = Origin::source_of(fault_.index);
        const Deed read{.site = std::uint32_t(fault_.index & Origin::site_mask)};
        const std::string use = Use(fault_.length) == Use::branch ? "branches on"
                                : Use(fault_.length) == Use::address
                                    ? fmt::format("indexes {} by", in_quotes(name()))
                                    : fmt::format("stores to {}", in_quotes(name()));
        problem = fmt::format("{} {} a value that comes from ", thread_of(fault_.deed), use);
        if (Origin::is_lane(fault_.index)) {
            problem += fmt::format("a shuffle{} from lane {}, which is not active.",
                                   where(read, " on "), source - Origin::first_lane);
            advice = "Shuffle outside the branch, and in groups of whole subgroups.";
            return;
        }
        const std::string& variable =
            source < Origin::first_variable
                ? item_or_first(sites_.sites, read.site).text
                : item_or_first(sites_.names, source - Origin::first_variable);
        problem +=
            fmt::format("a read of {}{}, ", variable.empty() ? "a variable" : in_quotes(variable),
                        where(read, " on "));
        if (source == Origin::group) {
            problem += "where no thread of its group has written.";
            advice = "Group memory starts with whatever it held before. Write it first.";
        } else if (source == Origin::buffer) {
            problem += "where nothing has written since empty() made the buffer.";
            advice = "Write it first, or make it with zeros().";
        } else {
            problem += "before the thread has given it a value.";
            advice = "Give it one where it is declared.";
        }
    }

    void undefined() {
        problem =
            fault_.length == 0
                ? fmt::format("{} divides an integer by zero.", thread_of(fault_.deed))
                : fmt::format("{} shifts an integer of {} bits by {}.", thread_of(fault_.deed),
                              fault_.length, std::int32_t(fault_.index));
        advice = "The language leaves the result undefined. Treat that case apart.";
    }

    void barrier() {
        problem = fmt::format("{} skips the barrier at which {} waits", thread_of(fault_.deed),
                              thread_of(fault_.other));
        problem += fault_.deed.site == fault_.other.site
                       ? "."
                       : fmt::format("{}, and comes to this one.", where(fault_.other, " on "));
        advice = "All the threads of a group must reach it. Move it out of the branch or loop.";
    }

    void alignment() {
        if (name() == compiler::pointer_name) {
            problem = fmt::format("in {}, an access through a pointer does not start at a multiple "
                                  "of {} bytes, as its type demands.",
                                  thread_of(fault_.deed), fault_.length);
            advice = "Move the address, or declare a smaller alignment.";
            return;
        }
        if (sites_.language == Language::msl) {
            problem = fmt::format("in {}, an access to '{}' does not start at a multiple of {} "
                                  "bytes, as its type demands.",
                                  thread_of(fault_.deed), name(), fault_.length);
            advice = "Cast to a packed type, such as packed_float4, or move the offset.";
            return;
        }
        problem = fmt::format("in {}, the start or the stride of a cooperative matrix{} is no "
                              "multiple of {} bytes, as Vulkan demands.",
                              thread_of(fault_.deed), name().empty() ? "" : " in '" + name() + "'",
                              fault_.length);
        advice = "Pad its lines, or use the device \"cuda\" or \"cpu\".";
    }

    void loop() {
        kind = "loop";
        problem = fmt::format("the loops of {} and its subgroup have used up the 65,535 rounds "
                              "that Mesa's software driver allows, so the results are incomplete.",
                              thread_of(fault_.deed));
        advice = "Use the device \"cpu\", or spread the work over more threads.";
    }

    const std::string& name() const {
        return fault_.name != 0 ? item_or_first(sites_.names, fault_.name)
                                : item_or_first(sites_.sites, fault_.deed.site).text;
    }

    std::string element() const {
        if (fault_.index < 0) {
            return name() == compiler::pointer_name ? "memory through a pointer"
                                                    : in_quotes(name());
        }
        if (fault_.memory == Memory::texture) {
            return fmt::format("the texel ({}, {}) of '{}'", fault_.index, fault_.length, name());
        }
        return fmt::format(
            "{}[{}]{}", name(), fault_.index,
            fault_.length == execution::unknown_length ? "" : fmt::format("[{}]", fault_.length));
    }

    std::string_view barrier_call() const {
        // In the order of Memory.
        using Calls = std::array<std::string_view, 3>;
        const Language language = sites_.language;
        const Calls calls =
            language == Language::wgsl
                ? Calls{"storageBarrier()", "workgroupBarrier()", "textureBarrier()"}
            : language == Language::msl ? Calls{"threadgroup_barrier(mem_flags::mem_device)",
                                                "threadgroup_barrier(mem_flags::mem_threadgroup)",
                                                "threadgroup_barrier(mem_flags::mem_texture)"}
            : language == Language::slang || language == Language::hlsl
                ? Calls{"DeviceMemoryBarrierWithGroupSync()", "GroupMemoryBarrierWithGroupSync()",
                        "DeviceMemoryBarrierWithGroupSync()"}
                : Calls{"memoryBarrierBuffer() and a barrier()", "barrier()",
                        "memoryBarrierImage() and a barrier()"};
        return calls[std::size_t(fault_.memory) % calls.size()];
    }

    const Fault& fault_;
    const Sites& sites_;
};

} // namespace

KernelError explain(Fault fault, const std::string& label, const Sites& sites) {
    // Which side of a race ran first is chance. The later in the text is where a barrier is missed.
    const auto line_of = [&](const Deed& deed) {
        return item_or_first(sites.sites, deed.site).line;
    };
    if (fault.kind == FaultKind::race && fault.cause != RaceCause::next_round &&
        line_of(fault.other) > line_of(fault.deed)) {
        std::swap(fault.deed, fault.other);
    }
    const Explanation text(fault, sites);
    const Sites::Place place = text.place_of(fault.deed);
    const auto [x, y, z] = fault.deed.thread;
    return {fmt::format("{}{}: {}{}{}{}", label, text.where(fault.deed, ", "), text.problem,
                        place.quotation, text.advice.empty() ? "" : "\n", text.advice),
            text.kind,
            place.line,
            {x, y, z}};
}

} // namespace kernlet::runtime
