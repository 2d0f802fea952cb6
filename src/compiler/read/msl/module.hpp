#pragma once

#include "compiler/read/msl/declarations.hpp"

#include <unordered_set>

namespace kernlet::compiler::msl {

using Names = std::unordered_set<std::string_view>;

/// The part of a file that one kernel needs. Compiling nothing else is many times faster, and lets
/// a kernel run whose file also holds something unsupported.
struct Selection {
    /// In the order of the file.
    std::vector<const Declaration*> declarations;
    /// The words in them that may be the library's, and the user's own names from namespaces.
    Names words;
    Names used;
};

/// One MSL file. Its source must outlive it.
class Module {
  public:
    explicit Module(const Preprocessed& source);

    /// Those outside any function or record that introduce `name`.
    std::span<const Declaration* const> find(std::string_view name) const;
    /// Whether it is marked as a kernel.
    bool is_kernel(const Declaration& declaration) const;

    /// Erases every declaration that `entry` does not reach, going by names alone.
    Selection select(const Declaration& entry);

    Tokens tokens;
    /// All that stands outside functions and records, but for the namespaces themselves.
    std::vector<Declaration> declarations;

  private:
    void add_scope(Range range, const std::string& scope);
    bool is_always_needed(const Declaration& declaration) const;
    bool is_needed_by(std::size_t use, const Declaration& declaration) const;

    std::unordered_map<std::string_view, std::vector<const Declaration*>> by_name_;
};

} // namespace kernlet::compiler::msl
