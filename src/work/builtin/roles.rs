//! What a file is for, by its path.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A CI workflow, which cannot be run here.
    Workflow,
    /// It says how the project is built, or which tests run.
    Settings,
    /// Tests, and their fixtures and helpers.
    Test,
    /// Documents, examples, pictures, types, locks and tools' settings: no test is expected to notice them.
    Inert,
    /// Data, and the project's own tools. A test may notice them, and need not.
    Aside,
    Code,
}

/// The first that matches.
const ROLES: [(Role, &[&str]); 7] = [
    (
        Role::Workflow,
        &[
            ".github/workflows/*",
            ".gitlab-ci.yml",
            ".circleci/config.yml",
            "azure-pipelines.yml",
            ".travis.yml",
        ],
    ),
    (
        Role::Inert,
        &[
            "{.github,doc,docs,example,examples,samples,bench,benches,benchmark,benchmarks}/**",
            "**/{fuzz,.changeset,releasenotes,changelog.d,newsfragments}/**",
        ],
    ),
    (
        Role::Test,
        &[
            "**/{test,tests,__tests__,__mocks__,spec,testdata,fixtures,__snapshots__,*.Tests,*.Test}/**",
            "**/{test,tests,conftest}.*",
            "**/test_*",
            "**/*{_test,_tests,_spec,-test,.test,.spec,Test,Tests}.*",
        ],
    ),
    (
        Role::Settings,
        &[
            "**/{pyproject.toml,setup.cfg,tox.ini,pytest.ini,.pytest.ini,pytest.toml,noxfile.py,.coveragerc}",
            "**/{package.json,.mocharc*,{jest,vitest,vite,playwright,karma,ava}.{conf,config,setup,workspace}*,pnpm-workspace.yaml}",
            "**/{Cargo.toml,.cargo/config.toml,.config/nextest.toml,.rspec,Rakefile}",
            "**/{Makefile,makefile,GNUmakefile,*.mk,justfile,Justfile,CMakeLists.txt,pom.xml,*.gradle,*.gradle.kts,*.csproj,*.sln}",
            "**/*{test,tests}.sh",
        ],
    ),
    (
        Role::Inert,
        &[
            "**/*.{md,mdx,rst,adoc,1,po,pot,lock,sum,png,jpg,jpeg,gif,svg,ico,webp,woff,woff2,pdf,pyi,d.ts,d.mts,d.cts,test-d.ts,gemspec,cff}",
            "**/{LICEN[CS]E,COPYING,NOTICE,AUTHORS,CONTRIBUTORS,README,CHANGES,CHANGELOG,HISTORY,NEWS,VERSION,CODEOWNERS,THANKS}{,.txt,-*}",
            "**/{py.typed,go.mod,go.work,Gemfile,Pipfile,setup.py,MANIFEST.in,Dockerfile*,*-lock.{json,yaml},npm-shrinkwrap.json}",
            "**/{*requirements*.{txt,in},requirements/*,constraints*.txt,{ts,js}config*.json,*.config.{js,cjs,mjs,ts,mts},gradle.properties}",
            "**/.*",
            "**/.*/**",
            "*.{toml,ini,cfg,yml,yaml}",
            "{renovate,biome,deno,jsr,bower,lerna,turbo,composer}.json*",
        ],
    ),
    (
        Role::Aside,
        &[
            "**/*.{json,jsonc,yml,yaml,toml,ini,cfg,conf,xml,csv,txt,properties,css,scss,html,in,cmake}",
            "{script,scripts,tools,ci,hack}/**",
            "**/build.rs",
        ],
    ),
    (Role::Code, &["**"]),
];

pub fn role_of(path: &str) -> Role {
    static SETS: LazyLock<Vec<(Role, GlobSet)>> =
        LazyLock::new(|| ROLES.iter().map(|(role, globs)| (*role, glob_set(globs))).collect());
    SETS.iter().find(|(_, set)| set.is_match(path)).map_or(Role::Code, |(role, _)| *role)
}

/// Anything that runs or configures what runs: all but prose, locks, pictures, tables and tests' data.
pub fn needs_reading(path: &str) -> bool {
    static BULK: LazyLock<GlobSet> = LazyLock::new(|| {
        glob_set(&[
            "**/*.{md,mdx,rst,adoc,po,pot,lock,sum,svg,csv,tsv,jsonl,snap,map}",
            "**/{*-lock.{json,yaml},npm-shrinkwrap.json,LICEN[CS]E*,COPYING,NOTICE,CHANGES,CHANGELOG,NEWS}",
        ])
    });
    let ending = path.rsplit_once('.').unwrap_or_default().1;
    let is_a_program = crate::work::syntax::Language::of(ending).is_some() || ending == "sh";
    let role = role_of(path);
    let is_data = role == Role::Test || (role == Role::Aside && ending == "txt");
    is_a_program || !(is_data || BULK.is_match(path))
}

fn glob_set(globs: &[&str]) -> GlobSet {
    let glob = |text: &&str| GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
    GlobSet::new(globs.iter().map(|text| glob(text).expect("a fixed glob"))).expect("fixed globs")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_known_by_their_paths() {
        for (role, paths) in [
            (Role::Workflow, ".github/workflows/tests.yaml .gitlab-ci.yml"),
            (
                Role::Test,
                "tests/a.py src/a.test.ts a_test.go src/test/java/A.java conftest.py test.sh test_old.py.bak",
            ),
            (Role::Settings, "pyproject.toml web/package.json vitest.config.ts run-tests.sh"),
            (
                Role::Inert,
                "README.md docs/conf.py uv.lock .pre-commit-config.yaml LICENSE a/b.d.ts go.mod mkdocs.yml",
            ),
            (Role::Aside, "src/rates.json scripts/release.py"),
            (Role::Code, "calc.sh src/latest.py src/contest.c bin/hello src/history.js"),
        ] {
            paths.split(' ').for_each(|path| assert_eq!(role_of(path), role, "{path}"));
        }
    }
}
