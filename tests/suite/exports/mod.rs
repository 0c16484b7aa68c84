//! `export`, `show --web` and `replay PACK`.

mod cases;
mod formats;
mod pack;

use std::collections::BTreeMap;

/// Each row of a CSV export, by column.
fn rows(sheet: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(sheet.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn column(sheet: &str, name: &str) -> Vec<String> {
    rows(sheet).into_iter().map(|mut row| row.remove(name).unwrap()).collect()
}
