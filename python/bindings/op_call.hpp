#pragma once

#include "bindings.hpp"

#include <functional>
#include <optional>
#include <vector>

namespace kernlet::python {

/// The arguments of one call of an operation, by their places in its signature. Whatever is wrong
/// with them is an ArgumentError, where nanobind would print a list of C++ signatures.
class OpCall {
  public:
    /// Binds `body` under a signature such as "sum(x, axis=None, *, out=None)". The last parameter
    /// is `out`, which the function returns if it is given.
    static void define(nb::module_& module, std::string_view signature, const char* doc,
                       std::function<Buffer(const OpCall&)> body);

    const Buffer& buffer(std::size_t place) const;
    bool flag(std::size_t place) const;
    ops::Axes axes(std::size_t place) const;
    std::optional<Buffer> out() const;

  private:
    struct Signature;

    OpCall(const Signature& signature, const nb::args& positional, const nb::kwargs& named);
    [[noreturn]] void fail(std::string_view problem) const;
    /// Whether it was given, and is not None.
    bool has(std::size_t place) const { return values_[place] && !values_[place].is_none(); }

    const Signature& signature_;
    std::vector<nb::handle> values_;
};

} // namespace kernlet::python
