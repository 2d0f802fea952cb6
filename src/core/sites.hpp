#pragma once

#include "core/execution.hpp"
#include "core/print_format.hpp"

#include <kernlet/source.hpp>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler {

/// As users spell them, in the order of Checks and of the first of execution::FaultKind.
inline constexpr std::array<std::string_view, 8> check_names{
    "bounds", "assert", "nan", "race", "uninitialized", "barrier", "lane", "undefined"};

/// Stands for the variable of an access through a buffer address.
inline constexpr std::string_view pointer_name = "(pointer)";

/// What `debug` comes to for one kernel on one device.
struct Checks {
    bool bounds = false, assertion = false, nan = false;
    bool race = false, uninitialized = false, barrier = false, lane = false;
    bool undefined = false;

    /// Whether the kernel calls the checker of cpu.
    bool watched() const { return race || uninitialized || barrier || lane; }
    bool follows_values() const { return uninitialized || lane; }
    bool any() const { return bounds || assertion || nan || undefined || watched(); }
};

/// What the numbers in a kernel's reports stand for.
struct Sites {
    /// A place in the code that prints or can fail a check.
    struct Site {
        /// In the text that was compiled, counted from 1; 0 if it is not known.
        std::uint32_t line = 0;
        /// What is indexed or stored to, or the condition that is asserted.
        std::string text;
        PrintFormat format;
    };
    /// Of an array and of the arrays in it, or 0. They only serve to name an element.
    using Strides = std::array<std::uint64_t, 2>;
    /// What flat code tells the checker of cpu.
    struct Event {
        /// The first five are those of execution::Touch.
        enum class Kind : std::uint8_t {
            read,
            write,
            atomic_read,
            atomic_write,
            atomic_store,
            begin,
            early_return,
            end,
            /// The value has a bit for each lane that is active, or is 0 if threads run alone.
            arrive,
            leave,
            meet_in_subgroup,
            /// Of values among the lanes of a subgroup, whose reads are over by then.
            exchange,
            /// The value says whether it reaches other groups.
            fence,
            /// The value is an execution::Origin.
            use,
        };
        enum class Role : std::uint8_t {
            none,
            /// An atomic sum.
            counts,
            /// WGSL has no plain access to an atomic. This stands for one, and races with a sum.
            takes_as_settled,
            /// A plain access to which an atomic's result has led, as when the last group to arrive
            /// resets the counter. It follows the atomics of the groups before.
            informed
        };

        Kind kind = Kind::read;
        std::uint32_t site = 0;
        /// The bytes of an access, or 0 for a texel. Of a fence, a bit for each execution::Memory
        /// that it orders. Of a use, its execution::Use.
        std::uint32_t size = 0;
        /// Of a barrier, a number among the sites, which are in the order of the code.
        std::uint32_t position = 0;

        // The rest is of an access. The value of a `write` is what it stores. That of a texel has
        // x and y in its upper half, and a hash of its channels in the lower.
        execution::Memory memory = execution::Memory::buffer;
        Role role = Role::none;
        /// A variable in group memory has a cell for each `1 << shift` bytes.
        std::uint8_t shift = 0;
        std::uint32_t first_cell = 0;
        /// Where a texture lies in the launch.
        std::uint32_t slot = 0;
        std::uint32_t name = 0;
        Strides strides{};
    };
    /// A line as the user knows it.
    struct Place {
        /// Empty for the kernel's own file.
        std::string file;
        std::uint32_t line = 0;
        /// The line itself, as errors show it, from a newline on.
        std::string quotation;
    };

    std::uint32_t add(std::uint32_t line, std::string text = {}, PrintFormat format = {}) {
        sites.push_back({line, std::move(text), std::move(format)});
        return sites.size() - 1;
    }
    std::uint32_t add_name(std::string name) {
        names.push_back(std::move(name));
        return names.size() - 1;
    }

    Place place_of(std::uint32_t line) const { return locate ? locate(line) : Place{.line = line}; }

    std::size_t hidden_bindings() const { return !takes_bindings ? 0 : prints ? 2 : 1; }

    Language language = Language::wgsl;
    Checks checks;
    /// Number 0 stands for an unknown place, and for no variable.
    std::vector<Site> sites{{}};
    std::vector<std::string> names{{}};
    std::vector<Event> events;
    /// Left empty, a site's line is the user's.
    std::function<Place(std::uint32_t line)> locate;
    /// The same line as a debugger finds it: a file's path, and a line or 0.
    std::function<std::pair<std::string, std::uint32_t>(std::uint32_t line)> origin_of;
    /// For each variable in group memory.
    std::map<std::string, Strides> group_strides;

    /// The cells of all those variables.
    std::uint32_t group_cells = 0;
    /// Whether a group may hand data to another, by a fence and an atomic write.
    bool hands_on = false;

    bool prints = false;
    /// Whether the program's bindings end with its Fault and, if it prints, the Ring.
    bool takes_bindings = false;
};

} // namespace kernlet::compiler
