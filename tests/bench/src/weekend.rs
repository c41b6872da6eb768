//! A bad weekend, clause by clause.

use crate::Options;

/// Returns the table, and whether every clause holds.
pub fn run(options: &Options) -> (String, bool) {
    let clauses = weir_rig::bad_weekend(&options.weir, &options.dir, options.scale, options.seed);
    let rows = clauses.iter().map(|clause| {
        format!("| {} | {} | {} |\n", clause.name, clause.found, if clause.holds { "yes" } else { "NO" })
    });
    let table = format!("\n| A bad weekend | Found | Holds |\n|---|---|---|\n{}", rows.collect::<String>());
    (table, clauses.iter().all(|clause| clause.holds))
}
