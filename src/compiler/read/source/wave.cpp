#include "compiler/read/source/wave.hpp"

#include "core/input_limits.hpp"

// Wave's shared library has a pool of tokens of its own, and would never get back those that are
// freed here. So the lexer, which makes them, is compiled here too. g++ then warns of Wave's code.
#define BOOST_WAVE_SEPARATE_LEXER_INSTANTIATION 0
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wfree-nonheap-object"
#pragma GCC diagnostic ignored "-Wdate-time"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wformat-overflow"
#endif
#include <boost/wave.hpp>
#include <boost/wave/cpplexer/cpp_lex_iterator.hpp>
#include <boost/wave/cpplexer/cpp_lex_token.hpp>
#include <boost/wave/cpplexer/re2clex/cpp_re2c_lexer.hpp>
#pragma GCC diagnostic pop

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

namespace kernlet::compiler::wave {
namespace {

namespace bw = boost::wave;
using Token = bw::cpplexer::lex_token<>;

// Wave knows each file as "/<number>", so that it never looks at the disk or parses a path.
std::string path_of(std::uint32_t file) { return fmt::format("/{}", file); }

Position position_of(const char* path, std::size_t line) {
    // On Windows, Wave puts a drive before it.
    const std::size_t slash = std::string_view(path).find_last_of("/\\");
    const auto file =
        slash == std::string_view::npos ? 0 : std::strtoul(path + slash + 1, nullptr, 10);
    return {static_cast<std::uint32_t>(file), static_cast<std::uint32_t>(line)};
}

Position position_of(const Token& token) {
    return position_of(token.get_position().get_file().c_str(), token.get_position().get_line());
}

/// A long token counts as many, since pasting can double one without end.
template <class Tokens> std::size_t weight_of(const Tokens& tokens) {
    std::size_t weight = 0;
    for (const Token& token : tokens) {
        weight += 1 + token.get_value().size() * token.get_value().size() / 1024;
    }
    return weight;
}

class Hooks : public bw::context_policies::default_preprocessing_hooks {
  public:
    explicit Hooks(Host& host) : host_(&host) {}

    Host& host() const { return *host_; }

    /// A line that holds a macro call over several lines is known by the first of them.
    Position origin_of_line(const Token& newline) {
        return std::exchange(first_call_, std::nullopt).value_or(position_of(newline));
    }

    template <class Context> bool found_directive(const Context& context, const Token& directive) {
        const auto id = bw::token_id(directive);
        directive_ = position_of(directive);
        in_condition_ = id == bw::T_PP_IF || id == bw::T_PP_ELIF;
        if (id == bw::T_PP_DEFINE) {
            // Compilers let the later definition win, where Wave would stop.
            const_cast<Context&>(context).remove_macro_definition(
                host_->macro_defined_at(directive_));
        }
        return false;
    }

    template <class Context, class Tokens>
    bool evaluated_conditional_expression(const Context&, const Token&, const Tokens&, bool) {
        in_condition_ = false;
        first_call_.reset();
        return false;
    }

    template <class Context>
    bool found_include_directive(const Context& context, const std::string& name, bool) {
        if (context.get_iteration_depth() >= input_limits::include_depth) {
            throw Failure(fmt::format("includes are nested deeper than the limit of {}. If files "
                                      "include each other, give them #pragma once.",
                                      input_limits::include_depth),
                          directive_);
        }
        first_call_.reset();
        const auto bare = std::string_view(name).substr(1, name.size() - 2);
        included_ = host_->include(bare, name.front() == '<', directive_);
        return !included_;
    }

    template <class Context>
    bool locate_include_file(Context&, std::string&, bool, const char*, std::string& folder,
                             std::string& path) {
        folder = path = path_of(included_.value_or(0));
        return true;
    }

    template <class Context, class Tokens, class Iterator>
    bool expanding_function_like_macro(const Context&, const Token&,
                                       const std::vector<Token>& parameters, const Tokens& body,
                                       const Token& call, const std::vector<Tokens>& arguments,
                                       const Iterator&, const Iterator&) {
        std::size_t copies = 1;
        for (const Token& parameter : parameters) {
            const bool variadic = bw::token_id(parameter) == bw::T_ELLIPSIS;
            const auto uses = std::count_if(body.begin(), body.end(), [&](const Token& token) {
                return variadic ? token.get_value() == "__VA_ARGS__"
                                : token.get_value() == parameter.get_value();
            });
            copies = std::max(copies, static_cast<std::size_t>(uses));
        }
        enter(call, copies);
        for (const Tokens& argument : arguments) {
            spend(weight_of(argument));
        }
        return false;
    }

    template <class Context, class Tokens>
    bool expanding_object_like_macro(const Context&, const Token&, const Tokens&,
                                     const Token& call) {
        enter(call, 1);
        return false;
    }

    template <class Context, class Tokens> void expanded_macro(const Context&, const Tokens&) {
        if (!copies_.empty()) {
            copies_.back() = 1;
        }
    }

    template <class Context, class Tokens>
    void rescanned_macro(const Context&, const Tokens& result) {
        if (!copies_.empty()) {
            copies_.pop_back();
        }
        const std::size_t weight = weight_of(result);
        if (in_condition_ && weight > input_limits::condition_size) {
            throw Failure(
                fmt::format("a macro in this condition expands past the limit of {} tokens",
                            input_limits::condition_size),
                directive_);
        }
        spend(weight);
    }

    template <class Context, class Tokens>
    bool found_warning_directive(const Context&, const Tokens&) {
        return true;
    }

    template <class Context, class Exception>
    void throw_exception(const Context&, const Exception& error) {
        std::string_view message = error.description();
        for (const std::string_view severity : {"warning: ", "error: ", "fatal error: "}) {
            message.remove_prefix(message.starts_with(severity) ? severity.size() : 0);
        }
        throw Failure(std::string(message), copies_.empty()
                                                ? position_of(error.file_name(), error.line_no())
                                                : outer_call_);
    }

  private:
    void enter(const Token& call, std::size_t copies) {
        if (copies_.empty()) {
            outer_call_ = position_of(call);
            first_call_ = first_call_.value_or(outer_call_);
        }
        if (copies_.size() == input_limits::macro_depth) {
            throw Failure(fmt::format("macros are nested deeper than the limit of {}",
                                      input_limits::macro_depth),
                          outer_call_);
        }
        copies_.push_back(copies);
    }

    /// Counts tokens, and refuses them before the enclosing macro would copy them past the limit.
    void spend(std::size_t tokens) {
        if (spent_ + tokens * (copies_.empty() ? 1 : copies_.back()) > input_limits::macro_tokens) {
            throw Failure(fmt::format("macros expand past the limit of {} tokens",
                                      input_limits::macro_tokens),
                          outer_call_);
        }
        spent_ += tokens;
    }

    Host* host_;
    Position directive_;
    Position outer_call_;
    std::optional<Position> first_call_;
    std::optional<std::uint32_t> included_;
    bool in_condition_ = false;
    /// For each macro that is being expanded, how often it has yet to copy an argument.
    std::vector<std::size_t> copies_;
    std::size_t spent_ = 0;
};

struct LoadFromHost {
    template <class File> struct inner {
        template <class At>
        static void init_iterators(File& file, const At&, bw::language_support language) {
            const auto number = position_of(file.filename.c_str(), 0).file;
            file.contents = file.ctx.get_hooks().host().text(number);
            file.first = {file.contents.begin(), file.contents.end(), At(file.filename), language};
            file.last = {};
        }
        std::string contents;
    };
};

using Context =
    bw::context<std::string::iterator, bw::cpplexer::lex_iterator<Token>, LoadFromHost, Hooks>;

} // namespace

void expand(Host& host, const std::vector<std::string>& defines) {
    // Wave's tokens share reference counts and pools across threads.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);

    std::string text = host.text(0);
    Context context(text.begin(), text.end(), path_of(0).c_str(), Hooks(host));
    context.set_language(bw::language_support(bw::support_cpp2a |
                                              bw::support_option_prefer_pp_numbers |
                                              bw::support_option_no_character_validation));
    for (const std::string& define : defines) {
        try {
            context.add_macro_definition(define);
        } catch (const std::exception&) {
            throw Failure(fmt::format("'{}' is not a valid define", define), {});
        }
    }
    try {
        for (auto token = context.begin(), end = context.end(); token != end; ++token) {
            const auto id = bw::token_id(*token);
            if (id == bw::T_NEWLINE) {
                host.end_line(context.get_hooks().origin_of_line(*token));
            } else if (IS_CATEGORY(unsigned{id}, bw::WhiteSpaceTokenType)) {
                host.token(" ");
            } else if (!token->get_value().empty()) {
                host.token({token->get_value().c_str(), token->get_value().size()});
            }
        }
    } catch (const bw::cpp_exception& error) {
        context.get_hooks().throw_exception(context, error);
    } catch (const bw::cpplexer::lexing_exception& error) {
        context.get_hooks().throw_exception(context, error);
    }
}

} // namespace kernlet::compiler::wave
