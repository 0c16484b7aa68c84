//! The built-in panel finds an untested boundary in each language, and nothing once it is tested.

use super::{add_node_runners, add_pytest, keep_go_cache, project, reviewed, titles};
use crate::room::*;

/// `test` tries the ages 30 and 3, where `source` draws the line at 18.
fn finds_the_boundary(room: &Room, source: (&str, &str), test: (&str, &str), line: &str) {
    room.commit("Start");
    room.write(source.0, source.1);
    room.write(test.0, test.1);
    let outcome = reviewed(room, 3);
    let scenario = format!(
        "Every check still passes with this fault put in.\nbefore: {line}\nafter:  {}",
        line.replace(">=", ">")
    );
    assert_eq!(
        (titles(&outcome).len(), &outcome["findings"][0]["scenario"]),
        (1, &scenario.into()),
        "{outcome:#}"
    );

    room.write(test.0, test.1.replace("(30)", "(18)").replace("(3)", "(17)"));
    reviewed(room, 0);
}

fn checked_by(command: &str) -> Room {
    project(&[("tribunal.toml", &format!("checks = [{{ run = '{command}' }}]"))])
}

#[track_caller]
fn is_untested(room: &Room) {
    assert_eq!(titles(&reviewed(room, 4)), ["No check notices this change"]);
}

#[test]
fn python() {
    let room = project(&[]);
    add_pytest(&room);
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
    let room = project(&[("go.mod", "module age\n\ngo 1.21\n")]);
    keep_go_cache(&room);
    let source = "package age\n\nfunc IsAdult(age int) bool {\n\treturn age >= 18\n}\n";
    let test = "package age\n\nimport \"testing\"\n\nfunc TestAges(t *testing.T) {\n\tif !IsAdult(30) || IsAdult(3) {\n\t\tt.Fail()\n\t}\n}\n";
    finds_the_boundary(&room, ("age.go", source), ("age_test.go", test), "return age >= 18");
}

#[test]
fn java() {
    let room = checked_by("javac -d build *.java && java -cp build AgeTest");
    let source = "class Age {\n  static boolean isAdult(int age) {\n    return age >= 18;\n  }\n}\n";
    let test = |body: &str| {
        format!("class AgeTest {{\n  public static void main(String[] words) {{\n    {body}\n  }}\n}}\n")
    };
    let strict = test("if (!Age.isAdult(30) || Age.isAdult(3)) throw new AssertionError();");
    finds_the_boundary(&room, ("Age.java", source), ("AgeTest.java", &strict), "return age >= 18;");
    room.write("AgeTest.java", test("Age.isAdult(30);"));
    is_untested(&room);
}

#[test]
fn c_and_cpp() {
    for (extension, compiler) in [("c", "cc"), ("cpp", "c++")] {
        let room = checked_by(&format!("{compiler} -Wall -Werror *.{extension} -o ages && ./ages"));
        let (source, test) = (format!("age.{extension}"), format!("age_test.{extension}"));
        let calling = |body: &str| format!("int is_adult(int);\nint main(void) {{\n  {body}\n}}\n");
        let code = "int is_adult(int age) {\n  return age >= 18;\n}\n";
        finds_the_boundary(
            &room,
            (&source, code),
            (&test, &calling("return !is_adult(30) || is_adult(3);")),
            "return age >= 18;",
        );
        room.write(&test, calling("is_adult(30);"));
        is_untested(&room);
    }
}

#[test]
fn c_sharp() {
    let room = checked_by("mcs -out:ages.exe *.cs && mono ages.exe");
    let source = "class Age {\n  public static bool IsAdult(int age) {\n    return age >= 18;\n  }\n}\n";
    let test = "class AgeTest {\n  static int Main() {\n    return Age.IsAdult(30) && !Age.IsAdult(3) ? 0 : 1;\n  }\n}\n";
    finds_the_boundary(&room, ("Age.cs", source), ("AgeTest.cs", test), "return age >= 18;");
}

#[test]
fn ruby() {
    let room = checked_by("ruby age_test.rb");
    let test = "require_relative 'age'\nraise unless adult?(30) && !adult?(3)\n";
    finds_the_boundary(
        &room,
        ("age.rb", "def adult?(age)\n  age >= 18\nend\n"),
        ("age_test.rb", test),
        "age >= 18",
    );
}

#[test]
fn jest_and_vitest() {
    for (runner, source, import) in [
        (
            "jest",
            "exports.isAdult = function (age) {\n  return age >= 18;\n};\n",
            "const { isAdult } = require('./age');",
        ),
        (
            "vitest run --globals",
            "export function isAdult(age) {\n  return age >= 18;\n}\n",
            "import { isAdult } from './age';",
        ),
    ] {
        let room = project(&[("package.json", &format!(r#"{{ "scripts": {{ "test": "{runner}" }} }}"#))]);
        add_node_runners(&room);
        let test = format!(
            "{import}\ntest('ages', () => expect([isAdult(30), isAdult(3)]).toEqual([true, false]));\n"
        );
        finds_the_boundary(&room, ("age.js", source), ("age.test.js", &test), "return age >= 18;");
    }
}

fn python_with(test: &str) -> Room {
    let room = project(&[("test_old.py", test)]);
    add_pytest(&room);
    room.commit("Start");
    room.write("age.py", "def is_adult(age):\n    return age >= 18\n");
    room
}

#[test]
fn a_module_that_is_only_imported_is_not_tested() {
    let room = python_with("def test_nothing():\n    pass\n");
    room.write("test_age.py", "from age import is_adult\n\ndef test_it_is_there():\n    assert is_adult\n");
    is_untested(&room);
}

#[test]
fn a_flaky_test_does_not_speak_for_an_untested_function() {
    // In one copy, it fails on every third run.
    let flaky = "import os\n\ndef test_flaky():\n    with open(os.environ['HOME'] + '/runs', 'a+') as runs:\n        runs.write('x')\n        assert runs.tell() % 3\n";
    is_untested(&python_with(flaky));
}

#[test]
fn broken_code_reaches_no_service() {
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    service.set_nonblocking(true).unwrap();
    let port = service.local_addr().unwrap().port();
    let test = format!(
        "import socket\nfrom age import is_adult\n\ndef test_ages():\n    if not is_adult(18):\n        \
         socket.create_connection(('127.0.0.1', {port}))\n        assert False\n"
    );
    for wall in ["bubblewrap", "landlock"] {
        let room = python_with("def test_nothing():\n    pass\n");
        room.write("test_age.py", &test);
        room.run(&format!("--wall {wall} review")).exits(0).says("The checks noticed 1 of 1 mutant");
        assert!(service.accept().is_err(), "{wall}");
    }
}
