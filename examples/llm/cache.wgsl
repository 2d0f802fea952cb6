// Where a position's pair of keys or values lies in a cache.

// The word that the thread `lane` of attention.wgsl reads as its `step`th in a run.
fn cached(at: u32, pair: u32, step: u32, lane: u32) -> u32 {
    return (at / HEAD * KEYS + pair / HEAD * HEAD + step / 4 * 4) * HEAD + lane * 4 + step % 4;
}
fn key_place(at: u32, pair: u32) -> u32 { return cached(at, pair, pair % HEAD, at % HEAD); }
fn value_place(at: u32, pair: u32) -> u32 { return cached(at, pair, at % HEAD, pair % HEAD); }
