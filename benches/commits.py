"""The built-in panel on the last ten commits of six public projects, beside mutmut and cargo-mutants.

Usage: commits.py TRIBUNAL FOLDER [PROJECT...]. A project that FOLDER lacks is cloned into it. Each verdict is kept
there, as PROJECT-COMMIT.json, for labelling.
"""

import ast
import json
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PYTHON = "python3 -m venv .venv && .venv/bin/pip install -q pytest==8.4.2 mutmut==3.3.1"
NODE = "npm install --no-audit --no-fund --ignore-scripts --no-package-lock"
# The newest commit, and what a developer would have run in the checkout.
PROJECTS = {
    "theskumar/python-dotenv": ("bca6644", f"{PYTHON} click sh -e ."),
    "mahmoud/boltons": ("967864f", f"{PYTHON} -e ."),
    "jshttp/negotiator": ("14b0a7b", NODE),
    "pillarjs/router": ("cb2a5fc", NODE),
    "hashicorp/go-version": ("8f84cf4", "go test ./..."),
    "rust-lang/glob": ("cfa2a58", "cargo test -q"),
}
# This test expects to be refused a folder, so it fails for root, in the checkout too.
SKIP = "-- --skip test_iteration_errors"
NOTHING_TO_TEST = "There is no changed code to mutate"


@dataclass
class Timing:
    seconds: float
    runs: float
    """The verdict's time, in runs of its checks."""
    is_chore: bool
    peer: tuple[str, float] | None


def shell(folder: Path, script: str) -> tuple[str, float]:
    started = time.monotonic()
    ran = subprocess.run(script, shell=True, cwd=folder, capture_output=True, text=True, check=False)
    return ran.stdout, time.monotonic() - started


def changed_functions(repo: Path, path: str) -> list[str]:
    """As mutmut names their mutants."""
    diff = shell(repo, f"git diff -U0 HEAD~1 -- {path}")[0]
    lines = {
        line
        for start, count in re.findall(r"^@@ \S+ \+(\d+),?(\d*)", diff, re.MULTILINE)
        for line in range(int(start), int(start) + int(count or 1))
    }
    module = path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    names = []
    for top in ast.parse((repo / path).read_text()).body:
        members, start = (top.body, f"xǁ{top.name}ǁ") if isinstance(top, ast.ClassDef) else ([top], "x_")
        for member in members:
            if not isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                continue
            if lines & set(range(member.lineno, (member.end_lineno or 0) + 1)):
                names.append(f"'{module}.{start}{member.name}__mutmut_*'")
    return names


def peer(repo: Path) -> tuple[str, float] | None:
    """None where there is no peer, or it finds nothing to mutate."""
    if (repo / "Cargo.toml").exists():
        said, seconds = shell(repo, f"git diff HEAD~1 > ../change.diff; cargo mutants --in-diff ../change.diff -o .. -- {SKIP}")
        return ("cargo-mutants", seconds) if "tested" in said else None
    paths = shell(repo, "git diff --name-only --diff-filter=d HEAD~1 -- '*.py' ':!tests' ':!doc*'")[0].split()
    names = [name for path in paths for name in changed_functions(repo, path)]
    if not names:
        return None
    package = shell(repo, f"git ls-files {paths[0].split('/')[0]}")[0].split()
    mutated = "".join(f"\n  {path}" for path in paths)
    others = "".join(f"\n  {path}" for path in package if path not in paths)
    (repo / "setup.cfg").write_text(f"[mutmut]\npaths_to_mutate={mutated}\nalso_copy={others}\n")
    folders = {Path("mutants", path).parent for path in package}
    said, seconds = shell(repo, f"mkdir -p {' '.join(map(str, folders))}; . .venv/bin/activate; mutmut run {' '.join(names)}")
    shell(repo, "rm -rf mutants setup.cfg; git checkout -q .")
    return ("mutmut", seconds) if "mutations/second" in said else None


def judge(tribunal: Path, repo: Path, commit: str, install: str) -> Timing:
    shell(repo, f"git checkout -qf {commit}; rm -rf .git/tribunal; {install}")
    check = f"--check 'cargo test {SKIP}'" if repo.name == "glob" else ""
    said, seconds = shell(repo, f"{tribunal} --json review --agent builtin --base HEAD~1 --head HEAD {check}")
    (repo.parent / f"{repo.name}-{commit}.json").write_text(said)
    outcome = json.loads(said)
    checks = sum(check["millis"] for check in outcome["checks"]) / 1000
    is_chore = any(seat["summary"] == NOTHING_TO_TEST for seat in outcome["seats"])
    timing = Timing(seconds, seconds / checks, is_chore, None if is_chore else peer(repo))
    print(repo.name, commit, outcome["verdict"], timing, flush=True)
    return timing


def main(tribunal: Path, folder: Path, wanted: list[str]) -> None:
    timings = []
    for project, (newest, install) in PROJECTS.items():
        repo = folder / project.split("/")[1]
        if wanted and repo.name not in wanted:
            continue
        if not repo.exists():
            subprocess.run(["git", "clone", "-q", f"https://github.com/{project}", repo], check=True)
        (repo / ".git/info/exclude").write_text(".venv\nnode_modules\nCargo.lock\n")
        # A path leaves out any commit that changes nothing.
        for commit in shell(repo, f"git log --first-parent -10 --format=%h {newest} -- .")[0].split():
            timings.append(judge(tribunal, repo, commit, install))

    groups = {
        "Runs of the checks, chores": [timing.runs for timing in timings if timing.is_chore],
        "Runs of the checks, changed code": [timing.runs for timing in timings if not timing.is_chore],
        "Runs of the checks, all": [timing.runs for timing in timings],
    }
    for timing in timings:
        if timing.peer:
            groups.setdefault(f"Time over that of {timing.peer[0]}", []).append(timing.seconds / timing.peer[1])
    for name, ratios in groups.items():
        if ratios:
            print(f"| {name} | {len(ratios)} | {statistics.median(ratios):.2f} | {max(ratios):.2f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:])
