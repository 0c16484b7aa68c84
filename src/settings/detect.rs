//! A project's usual test commands.

use crate::error::Result;
use crate::events::Oid;
use crate::git::{Objects, Repo};

/// One command for each ecosystem that `tree` has at its top.
pub fn test_commands(repo: &Repo, tree: &Oid) -> Result<Vec<String>> {
    let mut objects = Objects::open(repo)?;
    let mut read =
        |path: &str| Ok(objects.file(tree, path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    let mut commands = Vec::new();
    if let Some(manifest) = read("Cargo.toml")? {
        commands.push(
            if manifest.contains("[workspace]") { "cargo test --workspace" } else { "cargo test" }.into(),
        );
    }
    commands.extend(read("go.mod")?.map(|_| "go test ./...".into()));
    commands.extend(node(&mut read)?);
    commands.extend(python(repo, tree, &mut read)?);
    if commands.is_empty() {
        let makefile: String = read("Makefile")?.unwrap_or_default();
        let target = ["test", "check"]
            .into_iter()
            .find(|target| makefile.lines().any(|line| line.starts_with(&format!("{target}:"))));
        commands.extend(target.map(|target| format!("make {target}")));
    }
    Ok(commands)
}

fn node(read: &mut impl FnMut(&str) -> Result<Option<String>>) -> Result<Option<String>> {
    let manifest = read("package.json")?.unwrap_or_default();
    let manifest: serde_json::Value =
        serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
    Ok(match manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified")) {
        Some(_) if read("pnpm-lock.yaml")?.is_some() && which::which("pnpm").is_ok() => {
            Some("pnpm test".into())
        }
        Some(_) if read(".yarnrc.yml")?.is_some() => Some("yarn test".into()),
        Some(_) => Some("npm test".into()),
        None => manifest.get("workspaces").map(|_| "npm test --workspaces --if-present".into()),
    })
}

fn python(
    repo: &Repo,
    tree: &Oid,
    read: &mut impl FnMut(&str) -> Result<Option<String>>,
) -> Result<Option<String>> {
    let paths: Vec<String> =
        repo.entries(tree)?.iter().map(|entry| entry.name()).filter(|path| path.ends_with(".py")).collect();
    let is_test = |path: &&String| {
        path.ends_with("_test.py") || path.rsplit('/').next().is_some_and(|name| name.starts_with("test"))
    };
    let is_near_the_top = |path: &&String| {
        !path.contains('/')
            || path.starts_with("test")
            || paths.contains(&format!("{}/__init__.py", path.split('/').next().unwrap_or_default()))
    };
    let tests: Vec<&String> = paths.iter().filter(is_test).collect();
    let mut is_project = false;
    let mut wants_pytest = paths.iter().any(|path| path.ends_with("conftest.py"));
    for name in ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini"] {
        let settings = read(name)?;
        is_project |= settings.is_some();
        wants_pytest |= settings.is_some_and(|text| text.contains("pytest"));
    }
    let Some(first) = tests.iter().copied().find(|path| is_project || is_near_the_top(path)) else {
        return Ok(None);
    };
    // unittest passes, having run nothing, on tests that are plain functions.
    let mut sources =
        tests.iter().take(20).map(|path| read(path)).collect::<Result<Vec<_>>>()?.into_iter().flatten();
    wants_pytest |= sources.any(|source| {
        source.contains("import pytest") || source.lines().any(|line| line.starts_with("def test"))
    });
    Ok(Some(match first.split_once('/') {
        _ if wants_pytest => "python3 -m pytest -q".into(),
        Some((folder @ ("tests" | "test"), _)) if !paths.contains(&format!("{folder}/__init__.py")) => {
            format!("python3 -m unittest discover -s {folder}")
        }
        _ => "python3 -m unittest".into(),
    }))
}
