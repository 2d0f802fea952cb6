// Writes the code that a Plan describes, with the barriers and waits that keep it right.
//
// A pipelined load fills a ring of stages. Each round starts by waiting for its own stage and for
// the group, and then starts the copies for a later one, into a stage that nobody reads any more.

#include "compiler/flat/tiles/tiles.hpp"

#include "compiler/flat/copier.hpp"
#include "compiler/flat/tiles/foresight.hpp"
#include "compiler/flat/tiles/plan.hpp"

namespace kernlet::compiler::flat {
namespace {

Terms widened(Number number, Terms values) {
    std::ranges::transform(values, values.begin(), [&](Term each) { return number.widen(each); });
    return values;
}
Terms narrowed(Number number, Terms values) {
    std::ranges::transform(values, values.begin(), [&](Term each) { return number.narrow(each); });
    return values;
}

class TileWriter final : public Copier {
  public:
    TileWriter(const Code& from, Builder& to, const Plan& plan, const Environment& environment)
        : Copier(from, to), plan_(plan), environment_(environment), region_(to.code.regions.size()),
          on_gpu_(environment.target == Target::cuda),
          has_background_(std::ranges::any_of(plan.products, [](const auto& each) {
              return each.second.method == Method::in_background;
          })) {
        to.code.regions.push_back(
            {.kind = Region::Kind::group, .size = plan.size, .is_staging = true});
        to.code.registers = plan.registers;
    }

  private:
    /// The pipelined loop that is being written.
    struct Open {
        const Plan::Pipeline& plan;
        BlockId header;
        /// How many rounds its loads run ahead; 0 if they do not.
        std::uint32_t lead = 0;
        /// The stage that this round reads.
        Term stage{};
        /// For the round that is fetched next: its stage, whether it may run, and its parameters.
        Terms ahead{};
        /// Each chain's sums, as the round starts and as it ends.
        std::map<Value, std::array<Terms, 2>> sums{};
    };

    const Tile& tile_of(Value value, std::size_t i = 0) const {
        return from.tiles[from[value].which + i];
    }
    bool is_ahead(Value load) const {
        return open_ && open_->lead != 0 && std::ranges::count(open_->plan.loads, load) != 0;
    }
    Staged staged_in(const Plan::Room& room, std::optional<Term> stage = {}) const {
        if (room.is_ring && !stage && open_->lead != 0) {
            stage = open_->stage;
        }
        return {room.form, region_, stage.value_or(to.uint(0)) * room.form.size(), room.offset};
    }

    void act(Op op) { to.add(op, Type::none, {}); }
    void await(Op op, std::uint32_t left) { to.add(op, Type::none, {to.uint(left)}); }

    bool is_for_products(const Plan::Room& room) const {
        return has_background_ && room.form.span != 0;
    }

    /// What was read may lie where the next tile goes.
    void before_writing(const Plan::Room& room, bool in_background = false) {
        is_for_products_ |= !in_background && is_for_products(room);
        if (std::exchange(was_read_, false)) {
            if (open_ && !open_->plan.chains.empty()) {
                await(Op::await_products, 0);
            }
            to.barrier(true);
        }
        was_written_ = true;
    }
    void finish_writing() {
        if (std::exchange(is_copying_, false)) {
            act(Op::batch_copies);
            await(Op::await_copies, 0);
        }
        if (std::exchange(is_for_products_, false)) {
            act(Op::publish_staging);
        }
        if (std::exchange(was_written_, false)) {
            to.barrier(true);
        }
    }
    void before_reading() {
        finish_writing();
        was_read_ = true;
    }

    void begin() override {
        if (has_background_) {
            // The shuffle shows the driver that all lanes agree, as a descriptor must.
            subgroup_ = to.add(Op::shuffle_among, Type::u32,
                               {to.uint(~0U), to.input(local_index) / subgroup_size, to.uint(0)});
        }
    }

    Terms translate(Value value) override {
        switch (from[value].op) {
        case Op::tile_load: return load(value);
        case Op::tile_store: store(value); return {};
        case Op::tile_move: return move(value);
        case Op::tile_product: return multiply(value);
        default: return Copier::translate(value);
        }
    }

    Terms load(Value value) {
        const Plan::Load& load = plan_.loads.at(value);
        const Tile& tile = tile_of(value);
        const Window window(from[value], operands_of(value));
        if (!load.room) {
            return move_share(window, tile);
        }
        const Staged staged = staged_in(*load.room);
        if (!is_ahead(value)) {
            before_writing(*load.room, load.in_background);
            load.in_background
                ? start_copy_in(window, staged, to.boolean(true), is_for_products(*load.room))
            : on_gpu_ ? copy_in(window, staged)
                      : copy_by_lanes(window, staged, tile.layout, false);
            is_copying_ |= load.in_background;
        }
        if (!load.is_read) {
            return Terms(tile.layout.share(), window.fill);
        }
        before_reading();
        return staged.read_share(tile.layout);
    }

    void store(Value value) {
        const Tile& tile = tile_of(value);
        const Terms operands = operands_of(value),
                    share(operands.begin() + Window::operand_count, operands.end());
        const Window window(from[value], operands);
        if (!plan_.passages.contains(value)) {
            // Other threads may not have loaded yet what this one is about to overwrite.
            const Places places(to, tile.layout);
            was_written_ |= places.has_spares();
            finish_writing();
            return when(places.is_owner(), [&] { move_share(window, tile, share); });
        }
        const Staged staged = pass(value, share);
        on_gpu_ ? copy_out(staged, window) : copy_by_lanes(window, staged, tile.layout, true);
    }

    Staged pass(Value value, const Terms& share) {
        const Staged staged = staged_in(*plan_.passages.at(value));
        before_writing(*plan_.passages.at(value));
        staged.write_share(tile_of(value).layout, share);
        before_reading();
        return staged;
    }

    Terms move(Value value) {
        const Terms x = operands_of(value);
        const auto given = [&](std::size_t i) { return std::uint32_t(x[i].node().bits); };
        return pass(value, {x.begin() + 4, x.end()})
            .read_share(tile_of(value, 1).layout, {given(0), given(1), given(2), given(3)});
    }

    /// Brings the operands that the threads hold to where the product wants them: those that stay
    /// the same in this loop, or with `no_block` the others.
    void prepare_operands(Value value, BlockId loop) {
        for (std::size_t side = 0; side < 2; ++side) {
            const Plan::Operand& operand = plan_.products.at(value).operands[side];
            if (operand.load != 0 || operand.fixed_in != loop) {
                continue;
            }
            const Terms share = read(share_of(from, value, side));
            if (operand.room) {
                before_writing(*operand.room);
                staged_in(*operand.room).write_share(tile_of(value, side).layout, share);
            } else {
                held_[value] = words_of(tile_of(value).layout, share);
            }
        }
    }

    Product product_of(Value value) {
        const auto& [a, b] = plan_.products.at(value).operands;
        return {as_multiplied(tile_of(value), tile_of(value, 1)), tile_of(value, 2),
                a.room ? staged_in(*a.room) : Staged(), staged_in(*b.room), held_[value]};
    }

    Terms multiply(Value value) {
        const Method method = plan_.products.at(value).method;
        prepare_operands(value, no_block);
        before_reading();
        const Product product = product_of(value);
        const Number number = product.c.number;
        if (open_ && open_->sums.contains(value)) {
            auto& [first, last] = open_->sums[value];
            return narrowed(number, last = start_product(product, first, subgroup_));
        }
        Terms sums = widened(number, read(share_of(from, value, 2)));
        if (method == Method::in_background) {
            if (std::ranges::any_of(sums, [](Term sum) { return sum.constant() != 0; })) {
                std::ranges::transform(sums, sums.begin(),
                                       [](Term sum) { return apply(Op::spare_copy, sum); });
            }
            sums = start_product(product, sums, subgroup_);
            if (open_ && open_->plan.fetch_after == value) {
                fetch();
            }
            await(Op::await_products, 0);
        } else {
            sums = method == Method::plain
                       ? multiply_plainly(product, sums, environment_)
                       : multiply_in_subgroups(product, sums, environment_.capability);
        }
        return narrowed(number, sums);
    }

    Term next_stage(Term stage) const {
        return select(equal(stage, to.uint(plan_.stages - 1)), to.uint(0), stage + 1);
    }

    Foresight round_ahead() {
        return {from,
                open_->header,
                open_->plan.can_foresee,
                std::span(open_->ahead).subspan(2),
                to,
                [this](Value value) { return read(value); }};
    }
    Window window_in(Foresight& round, Value load) const {
        const auto moves = [&](std::size_t operand) {
            return open_->plan.moves[from[load].in[operand]];
        };
        Window window(from[load], round.values_of(from[load].in));
        window.moves = moves(Window::first_byte);
        window.rows.moves = moves(Window::row_stride + 1);
        window.columns.moves = moves(Window::column_stride + 1);
        return window;
    }

    /// Starts the copies for the round that is ahead, and moves that on.
    void fetch() {
        if (open_->lead == 0) {
            return;
        }
        const BlockId header = open_->header, latch = loops.latch[header];
        const Term stage = open_->ahead[0], may_run = open_->ahead[1];
        Foresight round = round_ahead();
        for (const Value load : open_->plan.loads) {
            const Plan::Room& room = *plan_.loads.at(load).room;
            start_copy_in(window_in(round, load), staged_in(room, stage),
                          may_run & round.may_take(from[load].block), is_for_products(room));
        }
        act(Op::batch_copies);
        Terms next =
            round.next_parameters(*std::ranges::find(from.blocks[latch].edges, header, &Edge::to));
        next.insert(next.begin(), {next_stage(stage), may_run & round.may_take(latch, header)});
        open_->ahead = std::move(next);
    }

    void fill_ring(const Terms& passed) {
        const std::vector<Value>& parameters = from.blocks[open_->header].parameters;
        open_->lead = plan_.stages - 1;
        Terms first{to.uint(0), to.boolean(true)};
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            if (open_->plan.can_foresee[parameters[i]]) {
                first.push_back(passed[i]);
            }
        }
        open_->ahead = first;
        for (Foresight round = round_ahead(); const Value load : open_->plan.loads) {
            anticipate_copy(window_in(round, load),
                            staged_in(*plan_.loads.at(load).room, to.uint(0)));
        }
        to.barrier(true);
        open_->ahead = to.loop(
            first,
            [&](const Terms& ahead) {
                open_->ahead = ahead;
                fetch();
                Terms next = open_->ahead;
                next.push_back(less(next[0], to.uint(open_->lead)));
                return next;
            },
            true);
        open_->stage = to.uint(0);
    }

    /// What a pipelined loop passes to its header besides that one's own parameters.
    void append_carried(Terms& passed, bool is_first) const {
        if (open_->lead != 0) {
            passed.push_back(is_first ? open_->stage : next_stage(open_->stage));
            passed.insert(passed.end(), open_->ahead.begin(), open_->ahead.end());
        }
        for (const auto& [chain, sums] : open_->sums) {
            passed.insert(passed.end(), sums[!is_first].begin(), sums[!is_first].end());
        }
    }

    void enter_loop(BlockId header) {
        const std::vector<Value>& parameters = from.blocks[header].parameters;
        Terms passed = to.place(labels[header]);
        for (const auto& [product, planned] : plan_.products) {
            prepare_operands(product, header);
        }
        finish_writing();
        const auto pipeline = plan_.pipelines.find(header);
        if (pipeline == plan_.pipelines.end()) {
            to.jump(labels[header], passed);
            return define_parameters(header, place_block(header));
        }
        open_.emplace(Open{pipeline->second, header});
        if (!open_->plan.loads.empty() && plan_.stages > 1) {
            fill_ring(passed);
        }
        for (const auto& [product, planned] : plan_.products) {
            if (loops.contains(header, from[product].block) &&
                planned.method == Method::in_background) {
                anticipate_product(product_of(product), subgroup_);
            }
        }
        for (const Value chain : open_->plan.chains) {
            for (const Value sum : share_of(from, chain, 2)) {
                const Term first = passed[std::ranges::find(parameters, sum) - parameters.begin()];
                open_->sums[chain][0].push_back(tile_of(chain, 2).number.widen(first));
            }
        }
        append_carried(passed, true);
        to.jump(labels[header], passed);
        to.call = from.blocks[header].call;
        begin_round(to.place_header(labels[header], true));
    }

    void begin_round(const Terms& passed) {
        auto next = passed.begin() + from.blocks[open_->header].parameters.size();
        define_parameters(open_->header, {passed.begin(), next});
        const auto take = [&](Term& term) { term = *next++; };
        if (open_->lead != 0) {
            take(open_->stage);
            std::ranges::for_each(open_->ahead, take);
        }
        for (auto& [chain, sums] : open_->sums) {
            std::ranges::for_each(sums[0], take);
        }
        if (open_->lead != 0) {
            await(Op::await_copies, open_->lead - 1);
            to.barrier(true);
        }
        if (open_->plan.chains.empty() && open_->plan.fetch_after == 0) {
            fetch();
        }
    }

    void end_round(const Edge& back) {
        if (const std::size_t chains = open_->plan.chains.size(); chains != 0) {
            // A chain reads the last round's stage until here. To meet again costs less than to
            // set that stage aside.
            await(Op::await_products, chains);
            if (open_->lead != 0) {
                to.barrier(true);
                fetch();
            }
        }
        Terms passed = read(back.arguments);
        append_carried(passed, false);
        to.jump(labels[back.to], passed);
    }

    void leave_loop(BlockId id, const Edge& edge) {
        // Copies for rounds that never come would land among the next tiles.
        if (open_->lead != 0) {
            await(Op::await_copies, 0);
        }
        if (!open_->sums.empty()) {
            await(Op::await_products, 0);
        }
        for (const auto& [chain, sums] : open_->sums) {
            const Number number = tile_of(chain, 2).number;
            if (from.dominates(from[chain].block, id)) {
                define(chain, narrowed(number, sums[1]));
            }
            for (std::size_t i = 0; const Value sum : share_of(from, chain, 2)) {
                define(sum, {number.narrow(sums[0][i++])});
            }
        }
        follow(id, edge);
    }

    void copy_block(BlockId id) override {
        was_read_ = true;
        if (labels[id].edges.empty() || loops.latch[id] == no_block) {
            Copier::copy_block(id);
        } else {
            enter_loop(id);
            was_read_ = true;
            copy_nodes(id);
            copy_branch(id);
        }
        if (open_ && id == loops.latch[open_->header]) {
            open_.reset();
        }
    }

    void copy_branch(BlockId id) override {
        finish_writing();
        const Block& block = from.blocks[id];
        const auto leaves = [&](const Edge& edge) { return edge.to > loops.latch[open_->header]; };
        const auto take = [&](const Edge& edge) {
            edge.to == open_->header ? end_round(edge)
            : leaves(edge)           ? leave_loop(id, edge)
                                     : follow(id, edge);
        };
        if (!open_ || std::ranges::none_of(block.edges, [&](const Edge& edge) {
                return edge.to == open_->header || leaves(edge);
            })) {
            return Copier::copy_branch(id);
        }
        if (block.barrier) {
            to.barrier(block.is_unseen);
        }
        if (block.edges.size() == 1) {
            return take(block.edges[0]);
        }
        std::array<Label, 2> ways;
        to.branch(read(block.condition), ways[0], {}, ways[1], {}, block.expected);
        const std::size_t first = block.edges[0].to == open_->header || leaves(block.edges[1]);
        for (const std::size_t side : {first, 1 - first}) {
            if (!ways[side].edges.empty()) {
                to.place(ways[side]);
                take(block.edges[side]);
            }
        }
    }

    const Plan& plan_;
    const Environment& environment_;
    const std::uint32_t region_;
    const bool on_gpu_, has_background_;
    Term subgroup_;
    /// For each product, the words of its left operand if the threads hold that.
    std::map<Value, Terms> held_;
    std::optional<Open> open_;
    /// Since the group last met.
    bool was_read_ = true, was_written_ = false, is_copying_ = false, is_for_products_ = false;
};

} // namespace

void lower_tiles(Code& code, const Program& program, const Environment& environment,
                 const std::string& file, Stages& stages) {
    const std::set<BlockId> none;
    stages.run("merge_parameters", merge_parameters, code);
    stages.run("simplify", simplify, code, none);
    stages.run("simplify", simplify, code, none);
    Plan plan;
    plan_staging(plan, code, program, environment);
    plan_pipelines(plan, code, program);
    plan_memory(plan, code, environment, file);
    code.is_limited = false;
    rewrite_with<TileWriter>(code, plan, environment);
    promote_variables(code);
    stages.run("lower_tiles", simplify, code, none);
}

} // namespace kernlet::compiler::flat
