// Tiles between a window and the threads that hold their elements.

#include "compiler/flat/tiles/lines.hpp"
#include "compiler/flat/tiles/staging.hpp"

namespace kernlet::compiler::flat {

Terms move_share(const Window& window, const Tile& tile, const Terms& share) {
    Builder& code = *window.start.builder;
    const TileLayout& layout = tile.layout;
    const Places places(code, layout);
    const Lines lines(window, tile.number, true);
    const std::uint32_t run = window.columns.stride.constant() == 1 ? layout.run : 1;
    const auto move = [&](bool is_whole) {
        const Term always = code.boolean(true);
        Terms loaded;
        for (std::uint32_t i = 0; i < layout.share(); i += is_whole ? run : 1) {
            const Place row = places.row(i / layout.own_columns()),
                        column = places.column(i % layout.own_columns());
            if (!share.empty()) {
                is_whole ? lines.store(always, row, column, {&share[i], &share[i] + run})
                         : lines.store_any(row, column, share[i]);
            } else if (is_whole) {
                std::ranges::copy(lines.load(always, row, column, run), std::back_inserter(loaded));
            } else {
                loaded.push_back(lines.load_any(row, column));
            }
        }
        return loaded;
    };
    const Term is_aligned =
        run == 1 ? code.boolean(true) : lines.is_aligned(run * tile.number.bytes());
    return code.choose(
        is_aligned & lines.is_whole(layout.rows, layout.columns), [&] { return move(true); },
        [&] { return move(false); }, true);
}

void copy_by_lanes(const Window& window, const Staged& staged, const TileLayout& layout,
                   bool stores) {
    Builder& code = *window.start.builder;
    const Places places(code, layout);
    const Lines lines(window, staged.form.number, true);
    const auto move = [&](Place row, Place column) {
        stores ? lines.store_any(row, column, staged.read(row, column, 1)[0])
               : staged.write(row, column, {lines.load_any(row, column)});
    };
    when(places.is_owner(), [&] {
        code.repeat(
            layout.own_rows(),
            [&](Term i) {
                code.repeat(
                    layout.own_columns(),
                    [&](Term j) { move({places.row(i)}, {places.column(j)}); }, true);
            },
            true);
    });
}

} // namespace kernlet::compiler::flat
