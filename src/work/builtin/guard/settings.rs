//! A settings file with the base's word on which tests run, and the change's on all else, such as dependencies.

use serde_json::Value;

use crate::work::builtin::change::Changed;
use crate::work::syntax::Edit;

const PYPROJECT: [&str; 3] = ["/tool/pytest", "/tool/tox", "/tool/coverage"];
const CARGO: [&str; 6] = [
    "/lib/test",
    "/lib/doctest",
    "/test",
    "/package/autotests",
    "/workspace/exclude",
    "/workspace/default-members",
];
const PACKAGE: [&str; 6] = ["/scripts", "/jest", "/mocha", "/ava", "/nyc", "/workspaces"];

/// None where the change leaves that part as it was.
pub fn with_old_runner(file: &Changed) -> Option<Edit> {
    let text = |bytes: &Option<Vec<u8>>| {
        bytes.as_deref().map(|bytes| crate::pure::rules::citation::decode(bytes).into_owned())
    };
    let (old, new) = (text(&file.old), text(&file.new));
    let keys: &[&str] = match file.diff.name() {
        "pyproject.toml" => &PYPROJECT,
        "Cargo.toml" => &CARGO,
        "package.json" => &PACKAGE,
        _ => return names_tests(file).then(|| file.edit(file.old.clone())),
    };
    let is_json = file.diff.extension() == "json";
    let parse = |text: &str| {
        if is_json { serde_json::from_str::<Value>(text).ok() } else { toml::from_str(text).ok() }
    };
    // A new project's first manifest moves no goalposts.
    let old = old.as_deref().and_then(parse).or_else(|| (keys == PYPROJECT).then_some(Value::Null))?;
    let new = parse(&new?)?;
    let mut merged = new.clone();
    for (above, name) in keys.iter().filter_map(|key| key.rsplit_once('/')) {
        let Some(table) = merged.pointer_mut(above).and_then(Value::as_object_mut) else { continue };
        match old.pointer(above).and_then(|table| table.get(name)) {
            Some(value) => table.insert(name.into(), value.clone()),
            None => table.remove(name),
        };
    }
    let is_as_it_was = |key: &&str| {
        merged.pointer(key) == new.pointer(key) || (*key == "/scripts" && runs_tests_alike(&old, &new))
    };
    if keys.iter().all(is_as_it_was) {
        return None;
    }
    let written =
        if is_json { serde_json::to_string_pretty(&merged).ok() } else { toml::to_string(&merged).ok() };
    Some(file.edit(Some(written?.into())))
}

/// Whether each script that `test` may lead to is the same.
fn runs_tests_alike(old: &Value, new: &Value) -> bool {
    let names = [old, new]
        .into_iter()
        .filter_map(|manifest| manifest["scripts"].as_object())
        .flat_map(|scripts| scripts.keys());
    let called: String = names
        .clone()
        .filter(|name| name.contains("test"))
        .map(|name| old["scripts"][name].to_string())
        .collect();
    names
        .filter(|name| name.contains("test") || called.contains(*name))
        .all(|name| old["scripts"][name] == new["scripts"][name])
}

/// A build file is mostly about other things. It is put back only if tests are named in or around its edits.
fn names_tests(file: &Changed) -> bool {
    let is_a_build_file = ["setup.cfg", "pom.xml", "CMakeLists.txt"].contains(&file.diff.name())
        || [".gradle", ".kts", ".csproj", ".sln", "akefile", "ustfile"]
            .iter()
            .any(|ending| file.path().ends_with(ending));
    let mentions = |text: &str| {
        ["test", "surefire", "addopts", "check"].iter().any(|word| text.to_lowercase().contains(word))
    };
    file.behaves_differently()
        && (!is_a_build_file
            || (file.old.is_some() && file.diff.lines.iter().any(|line| mentions(line.text))))
}
