//! The fast paths, and a switch with which tests force each of them on or off.
//!
//! A fast path never changes an answer. One that is forced on is taken wherever it can be, however
//! few the rows.

use std::sync::atomic::{AtomicI8, Ordering::Relaxed};

use crate::error::{Error, Result};

macro_rules! paths {
    ($($(#[$doc:meta])* $path:ident = $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Path {
            $($(#[$doc])* $path,)*
        }

        pub const NAMES: &[&str] = &[$($name),*];
    };
}

paths! {
    /// Filters move past joins, unions and the keys of summaries and windows.
    Pushdown = "pushdown",
    /// A left join becomes an inner one when a filter drops its unmatched rows.
    InnerJoins = "inner_joins",
    /// A sort goes if nothing can see its order.
    UnseenSorts = "unseen_sorts",
    /// The keys of a join's second table filter its first.
    SideKeys = "side_keys",
    /// The keys of a join's first table filter its second.
    InputKeys = "input_keys",
    /// A join that gives each row at most once goes ahead of joins that give more rows.
    JoinOrder = "join_order",
    /// A join builds its hash table from a small first table, and streams the second.
    BuildSides = "build_sides",
    /// A costly call that several expressions make is evaluated once.
    Subexpressions = "subexpressions",
    /// Keys with a small range index an array, and need no hashing.
    DenseKeys = "dense_keys",
    /// Several keys share one word.
    PackedKeys = "packed_keys",
    /// Several keys, one with many distinct fractions, are grouped by one hash of them all.
    RowHashes = "row_hashes",
    /// An aggregation that no batch has shrunk for spills its rows, and not a state for each.
    RawSpill = "raw_spill",
    /// Once new keys are rare, every thread looks rows up in the table of those seen so far.
    ParallelProbe = "parallel_probe",
    /// Keys are spread over hash tables that each fit the CPU's cache.
    KeyPartitions = "key_partitions",
    /// Groups whose rows are consecutive are read as slices.
    GroupRuns = "group_runs",
    /// Each task works on the rows of a range of groups.
    GroupRanges = "group_ranges",
    /// Few groups are brought together by scattering each row to its group.
    ScatterGroups = "scatter_groups",
    /// An aggregation reduces each batch in the task that made it.
    ReduceBatches = "reduce_batches",
    /// An aggregation reduces chunks of many batches apart.
    ReduceChunks = "reduce_chunks",
    /// Two sums share one pass over the rows.
    PairedSums = "paired_sums",
    /// Windows with the same keys run side by side.
    FusedWindows = "fused_windows",
    /// A sort spreads rows by their top bits before it compares any.
    RadixSort = "radix_sort",
    /// A sort moves whole rows into buckets that each fit the CPU's cache.
    SortBuckets = "sort_buckets",
    /// An inequality join looks for the rows of a batch in the order of their keys.
    SortedSearch = "sorted_search",
    /// A sort under a limit drops rows as it goes.
    TopK = "top_k",
    /// A top-k drops the rows that those seen so far have beaten, and lets its scan drop them too.
    TopKThreshold = "top_k_threshold",
    /// Parquet's pages are decoded straight into R's layout, and not through Arrow's.
    DirectPages = "direct_pages",
    /// Text that repeats goes to the Parquet writer as a dictionary.
    RepeatedStrings = "repeated_strings",
    /// A Parquet scan tests its predicates first, and decodes only the rows that pass.
    LateRows = "late_rows",
    /// A Parquet scan skips the row groups whose Bloom filters lack the values that it wants.
    BloomFilters = "bloom_filters",
    /// A Parquet scan skips the pages whose bounds, in the file's page index, fail a predicate.
    PageIndexes = "page_indexes",
    /// A wide row group is read some columns at a time, through a spill file.
    Stripes = "stripes",
    /// A scan of a data frame drops rows before it encodes their text.
    LateText = "late_text",
    /// A pattern is tried only on the strings in which one search finds the text that it requires.
    PatternLiteral = "pattern_literal",
    /// A pattern that ends in `.*` stops before it, and takes the rest of the string unread.
    PatternHead = "pattern_head",
    /// A row-wise loop of plain arithmetic runs on registers.
    LoopLanes = "loop_lanes",
    /// A loop keeps the groups and the matches of keys that its rounds leave alone.
    LoopMemo = "loop_memo",
    /// Loops use the CPU's wide registers.
    Simd = "simd",
    /// Loops of arithmetic use the widest registers, where the CPU has two sizes.
    WidestSimd = "widest_simd",
}

/// 1 for on, -1 for off, and 0 to let the data decide.
static FORCED: [AtomicI8; NAMES.len()] = [const { AtomicI8::new(0) }; NAMES.len()];

fn decode(state: i8) -> Option<bool> {
    (state != 0).then_some(state > 0)
}

impl Path {
    /// Whether to take the path, given whether it would pay.
    #[inline]
    pub fn taken(self, pays: bool) -> bool {
        decode(FORCED[self as usize].load(Relaxed)).unwrap_or(pays)
    }

    /// The size of the pieces that the path cuts. Forced on, it cuts even a few rows.
    pub fn piece(self, usual: usize) -> usize {
        if self.taken(false) { 3 } else { usual }
    }
}

/// Sets a path for the whole process, and returns what it was set to.
pub fn force(name: &str, taken: Option<bool>) -> Result<Option<bool>> {
    let at = NAMES.iter().position(|known| *known == name);
    let at = at.ok_or_else(|| Error::user("argument", format!("`{name}` is no fast path.")))?;
    Ok(decode(FORCED[at].swap(taken.map_or(0, |on| if on { 1 } else { -1 }), Relaxed)))
}
