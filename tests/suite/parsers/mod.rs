//! The fuzzer's seeds and findings, whole and damaged in seeded ways.

mod targets;

#[test]
fn no_parser_panics() {
    let mut dice = fastrand::Rng::with_seed(1);
    for (name, parse) in targets::ALL {
        let folder = format!("{}/tests/suite/parsers/{name}", env!("CARGO_MANIFEST_DIR"));
        let inputs: Vec<_> = std::fs::read_dir(folder)
            .unwrap()
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .collect();
        assert!(!inputs.is_empty(), "{name}");
        for mut input in inputs {
            parse(&input);
            for _ in 0..20 {
                let (at, from) = (dice.usize(..input.len()), dice.usize(..input.len()));
                parse(&input[..at]);
                input[at] = input[from];
                parse(&input);
            }
        }
    }
}
