#pragma once

#include "backends/cpu/pipeline.hpp"

#include <variant>

namespace kernlet::backend::cpu {

struct CpuTimestamp final : Timestamp {
    Clock::time_point time;
};

/// Commands with all their values, ready to run: a recorded graph, or one batch of the queue.
class CommandList final : public Graph {
  public:
    void add(const Launch& launch);
    void add(const Copy& copy);
    void add(const Clear& clear);
    void add(const TextureCopy& copy);
    void add(CommandList& list) { steps_.emplace_back(&list); }
    void add(CpuTimestamp& timestamp) { steps_.emplace_back(&timestamp); }

    /// Keeps its memory for the next commands.
    void clear();
    void run(Worker& worker, ThreadPool& pool);

  private:
    struct Kernel {
        CpuPipeline* pipeline;
        /// An index into `blocks_`.
        std::size_t block;
    };
    /// Zeroes, if `from` is null.
    struct Move {
        std::byte* to;
        const std::byte* from;
        std::uint64_t size;
    };
    struct alignas(execution::Grid) Bytes {
        std::byte bytes[alignof(execution::Grid)];
    };

    void run(const Kernel& kernel, Worker& worker, ThreadPool& pool);
    static void run(const Move& move, Worker& worker, ThreadPool& pool);

    std::vector<std::variant<Kernel, Move, CommandList*, CpuTimestamp*>> steps_;
    std::vector<Bytes> blocks_;
};

} // namespace kernlet::backend::cpu
