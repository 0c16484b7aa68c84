//! The built-in panel finds an untested boundary in each language, and nothing once it is tested.

use super::{project, shell};
use crate::room::*;
use crate::tool;

/// `test` tries the ages 30 and 3, where `source` draws the line at 18.
fn finds_the_boundary(room: &Room, source: (&str, &str), test: (&str, &str), line: &str) {
    room.commit("Start");
    room.write(source.0, source.1);
    room.write(test.0, test.1);
    let outcome = room.run("--json review").exits(3).json();
    let found = outcome["findings"].as_array().unwrap();
    let scenario = format!("Every check still passes.\nbefore: {line}\nafter:  {}", line.replace(">=", ">"));
    assert_eq!(found.iter().map(|found| &found["scenario"]).collect::<Vec<_>>(), [&scenario]);

    room.write(test.0, test.1.replace("(30)", "(18)").replace("(3)", "(17)"));
    room.run("review").exits(0);
}

#[test]
fn python() {
    let room = project(&[]);
    let wheels = tool("wheels");
    shell(&room, &format!("python3 -m venv .venv; .venv/bin/pip install -q -f {} pytest", wheels.display()));
    let source = "def is_adult(age):\n    \"\"\"Whether age >= 18.\"\"\"\n    return age >= 18\n";
    let test = "from age import is_adult\n\ndef test_ages():\n    assert is_adult(30) and not is_adult(3)\n";
    finds_the_boundary(&room, ("age.py", source), ("test_age.py", test), "return age >= 18");
}

#[test]
fn javascript() {
    let room =
        project(&[("package.json", r#"{ "type": "module", "scripts": { "test": "node age.test.js" } }"#)]);
    let source = "export function isAdult(age) {\n  return age >= 18;\n}\n";
    let test = "import assert from 'assert';\nimport { isAdult } from './age.js';\nassert(isAdult(30) && !isAdult(3));\n";
    finds_the_boundary(&room, ("age.js", source), ("age.test.js", test), "return age >= 18;");
}

#[test]
fn typescript() {
    let room = project(&[
        ("package.json", r#"{ "scripts": { "test": "tsc && node dist/age.test.js" } }"#),
        (
            "tsconfig.json",
            r#"{ "compilerOptions": { "outDir": "dist", "lib": ["es5"], "types": [], "skipLibCheck": true } }"#,
        ),
    ]);
    let source = "export function isAdult(age: number): boolean {\n  return age >= 18;\n}\n";
    let test = "import { isAdult } from './age';\nif (!isAdult(30) || isAdult(3)) throw new Error();\n";
    finds_the_boundary(&room, ("age.ts", source), ("age.test.ts", test), "return age >= 18;");
}

#[test]
fn go() {
    let settings = "workspace.write = ['~/.cache/go-build']\n";
    let room = project(&[("go.mod", "module age\n\ngo 1.21\n"), ("tribunal.toml", settings)]);
    // Kept from one run to the next, since the standard library is slow to compile.
    std::fs::create_dir_all(tool("go-cache")).unwrap();
    shell(&room, &format!("mkdir ~/.cache; ln -s {} ~/.cache/go-build", tool("go-cache").display()));
    let source = "package age\n\nfunc IsAdult(age int) bool {\n\treturn age >= 18\n}\n";
    let test = "package age\n\nimport \"testing\"\n\nfunc TestAges(t *testing.T) {\n\tif !IsAdult(30) || IsAdult(3) {\n\t\tt.Fail()\n\t}\n}\n";
    finds_the_boundary(&room, ("age.go", source), ("age_test.go", test), "return age >= 18");
}
