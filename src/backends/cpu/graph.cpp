#include "backends/cpu/graph.hpp"

#include "backends/common/linear_texture.hpp"

#include <cstring>

namespace kernlet::backend::cpu {

void CommandList::add(const Launch& launch) {
    auto* const pipeline = static_cast<CpuPipeline*>(launch.pipeline);
    const std::size_t block = blocks_.size();
    blocks_.resize(block + pipeline->block_size() / sizeof(Bytes));
    pipeline->pack(launch, blocks_[block].bytes);
    steps_.emplace_back(Kernel{pipeline, block});
}

void CommandList::add(const Copy& copy) {
    steps_.emplace_back(Move{copy.to.memory->host + copy.to.offset,
                             copy.from.memory->host + copy.from.offset, copy.to.size});
}

void CommandList::add(const Clear& clear) {
    const Range& range = clear.range;
    steps_.emplace_back(Move{range.memory->host + range.offset, nullptr, range.size});
}

void CommandList::add(const TextureCopy& copy) {
    const BoxCopy box = LinearTexture::as_copy(copy);
    for (std::uint64_t z = 0; z < box.size[2]; ++z) {
        for (std::uint64_t y = 0; y < box.size[1]; ++y) {
            add(box.row(y, z));
        }
    }
}

void CommandList::clear() {
    steps_.clear();
    blocks_.clear();
}

void CommandList::run(Worker& worker, ThreadPool& pool) {
    for (const auto& step : steps_) {
        if (const auto* kernel = std::get_if<Kernel>(&step)) {
            run(*kernel, worker, pool);
        } else if (const auto* move = std::get_if<Move>(&step)) {
            run(*move, worker, pool);
        } else if (const auto* list = std::get_if<CommandList*>(&step)) {
            (*list)->run(worker, pool);
        } else {
            std::get<CpuTimestamp*>(step)->time = Clock::now();
        }
    }
}

void CommandList::run(const Kernel& kernel, Worker& worker, ThreadPool& pool) {
    auto& block = reinterpret_cast<execution::Grid&>(blocks_[kernel.block]);
    if (block.indirect) {
        std::memcpy(&block.groups, block.indirect, sizeof block.groups);
    }
    kernel.pipeline->run(block, worker, pool);
}

void CommandList::run(const Move& move, Worker& worker, ThreadPool& pool) {
    constexpr std::uint64_t piece = 256 << 10;
    const auto move_pieces = [&](Worker&, std::uint64_t first, std::uint64_t last) {
        const std::uint64_t offset = first * piece;
        const std::uint64_t size = std::min(last * piece, move.size) - offset;
        if (move.from) {
            std::memcpy(move.to + offset, move.from + offset, size);
        } else {
            std::memset(move.to + offset, 0, size);
        }
    };
    if (const std::uint64_t pieces = (move.size + piece - 1) / piece; pieces <= 2) {
        move_pieces(worker, 0, pieces);
    } else {
        pool.share(worker, 0, pieces, move_pieces);
    }
}

} // namespace kernlet::backend::cpu
