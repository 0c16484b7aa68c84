//! One libFuzzer binary for every parser; `TARGET` says which. `./run` builds and runs it.

#![no_main]

#[path = "../suite/parsers/targets.rs"]
mod targets;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static TARGET: std::sync::LazyLock<fn(&[u8])> = std::sync::LazyLock::new(|| {
        let name = std::env::var("TARGET").expect("set TARGET");
        targets::ALL.iter().find(|(known, _)| *known == name).expect("no such target").1
    });
    TARGET(input);
});
