//! A project's usual test commands.

use std::collections::BTreeSet;

use super::CheckEntry;
use crate::error::Result;
use crate::pure::events::Oid;
use crate::store::git::{Objects, Repo};

/// Folders whose projects are not the repository's own.
const BESIDE_THE_POINT: [&str; 12] = [
    "docs",
    "doc",
    "examples",
    "example",
    "samples",
    "vendor",
    "third_party",
    "node_modules",
    "fixtures",
    "testdata",
    "fuzz",
    "benches",
];
const MANIFESTS: [&str; 11] = [
    "Cargo.toml",
    "go.mod",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "CMakeLists.txt",
    "Gemfile",
];
const MAX_PROJECTS: usize = 20;

/// One folder of a tree.
struct Project<'a> {
    repo: &'a Repo,
    objects: &'a mut Objects,
    tree: &'a Oid,
    /// Empty, or with a slash at its end.
    folder: &'a str,
    /// From that folder.
    paths: Vec<&'a str>,
}

/// One command for each ecosystem at the top of `tree` or, with none there, in the folders one or two below.
pub fn test_commands(repo: &Repo, tree: &Oid) -> Result<Vec<CheckEntry>> {
    let (paths, mut objects) =
        (Vec::from_iter(repo.entries(tree)?.iter().map(|entry| entry.name())), Objects::open(repo)?);
    let mut folders = BTreeSet::from([""]);
    for path in &paths {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let is_aside =
            folder.split('/').any(|part| part.starts_with('.') || BESIDE_THE_POINT.contains(&part));
        if MANIFESTS.contains(&name) && folder.matches('/').count() <= 2 && !is_aside {
            folders.insert(folder);
        }
    }
    let (mut checks, mut tested): (Vec<CheckEntry>, Vec<&str>) = Default::default();
    for folder in folders.into_iter().take(MAX_PROJECTS) {
        if tested.iter().any(|above| folder.starts_with(above)) {
            continue;
        }
        let paths = paths.iter().filter_map(|path| path.strip_prefix(folder)).collect();
        let found = Project { repo, objects: &mut objects, tree, folder, paths }.commands()?;
        tested.extend((!found.is_empty()).then_some(folder));
        for (run, report) in found {
            let place = shlex::try_quote(folder.trim_end_matches('/')).unwrap_or_default();
            let run = if folder.is_empty() { run } else { format!("cd {place} && {run}") };
            let report = report.map(|glob| globset::escape(folder) + glob);
            checks.push(CheckEntry { run, report, ..CheckEntry::default() });
        }
    }
    Ok(checks)
}

fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths.contains(&path)
    }

    /// Empty where there is no such file.
    fn read(&mut self, path: &str) -> Result<String> {
        let file = self
            .has(path)
            .then(|| self.objects.file(self.tree, &format!("{}{path}", self.folder)))
            .transpose()?;
        Ok(String::from_utf8_lossy(&file.flatten().unwrap_or_default()).into_owned())
    }

    /// Each with the glob of its reports, where it needs one.
    fn commands(&mut self) -> Result<Vec<(String, Option<&'static str>)>> {
        let mut plain = Vec::new();
        if self.has("Cargo.toml") {
            plain.push(
                if self.read("Cargo.toml")?.contains("[workspace]") {
                    "cargo test --workspace"
                } else {
                    "cargo test"
                }
                .into(),
            );
        }
        plain.extend(self.has("go.mod").then(|| "go test ./...".into()));
        plain.extend(self.node()?.map(String::from));
        plain.extend(self.python()?);
        let mut commands: Vec<_> = plain.into_iter().map(|run| (run, None)).collect();
        let wrapped = |wrapper: &str, program: &str| {
            if self.has(wrapper) { format!("./{wrapper}") } else { program.into() }
        };
        if self.has("pom.xml") {
            commands
                .push((wrapped("mvnw", "mvn") + " -B test", Some("**/target/surefire-reports/TEST-*.xml")));
        } else if ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
            .iter()
            .any(|name| self.has(name))
        {
            commands
                .push((wrapped("gradlew", "gradle") + " test", Some("**/build/test-results/**/TEST-*.xml")));
        }
        if commands.is_empty() {
            commands.extend(self.other()?.map(|run| (run.into(), None)));
        }
        Ok(commands)
    }

    fn other(&mut self) -> Result<Option<&'static str>> {
        let (cmake, makefile) = (self.read("CMakeLists.txt")?.to_lowercase(), self.read("Makefile")?);
        let has_target = |target: &str| makefile.lines().any(|line| line.starts_with(target));
        let is_dotnet = |path: &&str| {
            !path.contains('/') && [".sln", ".slnx", ".csproj"].iter().any(|end| path.ends_with(end))
        };
        let choices = [
            (
                ["enable_testing", "include(ctest", "add_test"].iter().any(|sign| cmake.contains(sign)),
                "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure",
            ),
            (has_target("test:"), "make test"),
            (has_target("check:"), "make check"),
            (self.paths.iter().any(is_dotnet), "dotnet test"),
            (self.has("Gemfile") && self.has(".rspec"), "bundle exec rspec"),
            (self.has("Gemfile") && self.has("Rakefile"), "bundle exec rake test"),
        ];
        Ok(choices.into_iter().find(|(applies, _)| *applies).map(|(_, run)| run))
    }

    fn node(&mut self) -> Result<Option<&'static str>> {
        let manifest = self.read("package.json")?;
        let manifest: serde_json::Value =
            serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
        let has_script =
            manifest["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
        let (is_yarn, has_workspaces) = (self.has(".yarnrc.yml"), manifest.get("workspaces").is_some());
        let choices = [
            (has_script && self.has("pnpm-lock.yaml") && is_installed("pnpm"), "pnpm test"),
            (has_script && is_yarn, "yarn test"),
            (has_script, "npm test"),
            (self.has("pnpm-workspace.yaml"), "pnpm --recursive --if-present run test"),
            (has_workspaces && is_yarn, "yarn workspaces foreach --all run test"),
            (has_workspaces, "npm test --workspaces --if-present"),
        ];
        Ok(choices.into_iter().find(|(applies, _)| *applies).map(|(_, run)| run))
    }

    fn python(&mut self) -> Result<Option<String>> {
        let is_test = |path: &&str| {
            path.ends_with("_test.py")
                || (path.ends_with(".py")
                    && path.rsplit('/').next().is_some_and(|name| name.starts_with("test")))
        };
        let tests: Vec<&str> = self.paths.iter().copied().filter(is_test).collect();
        let (mut is_project, mut wants_pytest) =
            (false, self.paths.iter().any(|path| path.ends_with("conftest.py")));
        for name in ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini"] {
            is_project |= self.has(name);
            wants_pytest |= self.read(name)?.contains("pytest");
        }
        let is_near_the_top = |path: &&str| {
            path.split_once('/')
                .is_none_or(|(top, _)| top.starts_with("test") || self.has(&format!("{top}/__init__.py")))
        };
        let Some(first) = tests.iter().copied().find(|path| is_project || is_near_the_top(path)) else {
            return Ok(None);
        };
        // unittest passes, having run nothing, on tests that are plain functions.
        for path in tests.iter().take(20) {
            let source = self.read(path)?;
            wants_pytest |=
                source.contains("import pytest") || source.lines().any(|line| line.starts_with("def test"));
        }
        let runner = match first.split_once('/') {
            _ if wants_pytest => "python3 -m pytest -q".into(),
            Some((top @ ("tests" | "test"), _)) if !self.has(&format!("{top}/__init__.py")) => {
                format!("python3 -m unittest discover -s {top}")
            }
            _ => "python3 -m unittest".to_owned(),
        };
        // A lent environment is quicker than one that a manager makes, and needs no network.
        let own =
            [".venv", "venv"].into_iter().find(|venv| self.repo.root.join(self.folder).join(venv).is_dir());
        let is_active = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().any(|name| std::env::var_os(name).is_some());
        Ok(Some(match own {
            Some(venv) if !self.folder.is_empty() => format!("{venv}/bin/{runner}"),
            _ if own.is_some() || is_active || self.repo.root.join(".venv").is_dir() => runner,
            _ if self.has("uv.lock") && is_installed("uv") => format!("uv run {runner}"),
            _ if self.has("poetry.lock") && is_installed("poetry") => format!("poetry run {runner}"),
            _ if self.read("tox.ini")?.contains("[testenv]") && is_installed("tox") => "tox -e py".into(),
            _ => runner,
        }))
    }
}
