"""Runs a documented workflow's real steps, each job with its own home, clone and secrets.

Usage: runner.py WORKFLOW EVENT_JSON. Prints what each job came to. GitHub's own actions are played here.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from expressions import bare, evaluate, expand, expand_all, is_due

PROJECT = Path(__file__).resolve().parents[3]
EVENT = json.loads(sys.argv[2])
ARTIFACTS = Path(tempfile.mkdtemp())
CACHE = Path(os.environ["HOME"], "cache")
REPORT = {}


def load(path):
    return yaml.safe_load((PROJECT / path).read_text())


class Job:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp())
        self.work, self.temp, home = (self.root / name for name in ("work", "temp", "home"))
        for folder in (self.work, self.temp, home):
            folder.mkdir()
        self.seen = set()
        self.env = os.environ | {
            "HOME": str(home),
            "RUNNER_TEMP": str(self.temp),
            "RUNNER_OS": "Linux",
            "RUNNER_ARCH": "X64",
            "GITHUB_SHA": EVENT["github"].get("sha", ""),
            "GITHUB_REPOSITORY": "team/calc",
            "GITHUB_SERVER_URL": "https://forge.example",
            "GITHUB_RUN_ID": "1",
            "GITHUB_API_URL": EVENT.get("api", ""),
            "GITHUB_STEP_SUMMARY": str(self.root / "summary"),
        }

    def shell(self, script, env):
        assert "${{" not in script, "an expression inside a shell step can be read as shell"
        self.seen.update(name for name, value in env.items() if name.endswith("_KEY") and value)
        files = {name: self.root / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        ran = subprocess.run(
            ["bash", "-e", "-c", script], cwd=self.work, env=self.env | env | files, stdout=sys.stderr, check=False
        )
        self.env["PATH"] = ":".join([*files["GITHUB_PATH"].read_text().splitlines(), self.env["PATH"]])
        return ran.returncode == 0, dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())

    def use(self, action, given, env, context):
        if action == "OWNER/tribunal":
            action = load("action.yml")
            defaults = {name: about.get("default", "") for name, about in action["inputs"].items()}
            inner = {name: context[name] for name in ("github", "runner")}
            inner |= {"inputs": expand_all(defaults, context) | given, "steps": {}}
            is_sound = self.steps(action["runs"]["steps"], inner, env | {"GITHUB_ACTION_PATH": str(PROJECT)})
            return is_sound, {name: expand(about["value"], inner) for name, about in action["outputs"].items()}
        if action == "actions/checkout":
            assert given["fetch-depth"] == "0"
            where = {"ORIGIN": EVENT["origin"], "REF": given.get("ref") or EVENT["github"]["sha"]}
            return self.shell('git clone -q "file://$ORIGIN" . && git checkout -q "$REF"', where)
        if action == "actions/upload-artifact":
            shutil.copytree(given["path"], ARTIFACTS / given["name"])
        elif action == "actions/download-artifact":
            for artifact in [ARTIFACTS / given["name"]] if "name" in given else ARTIFACTS.glob(given["pattern"]):
                shutil.copytree(artifact, given["path"], dirs_exist_ok=True)
        elif action == "actions/cache/save":
            shutil.copytree(given["path"], CACHE / given["key"], symlinks=True)
        elif action == "actions/cache/restore":
            if (CACHE / given["key"]).exists():
                shutil.copytree(CACHE / given["key"], given["path"], symlinks=True)
                return True, {"cache-hit": "true"}
        else:
            raise NotImplementedError(action)
        return True, {}

    def steps(self, steps, context, env):
        is_sound = True
        for step in steps:
            if not is_due(step, context, is_sound):
                continue
            own = env | expand_all(step.get("env"), context)
            if "run" in step:
                passed, outputs = self.shell(step["run"], own)
            else:
                passed, outputs = self.use(step["uses"].split("@")[0], expand_all(step.get("with"), context), own, context)
            context["steps"][step.get("id")] = {"outputs": outputs}
            is_sound &= passed
        return is_sound


def run_job(name, job, context):
    if "uses" in job:
        return run_workflow(Path(job["uses"]).name, expand_all(job["with"], context), f"{name}/")
    seats = job.get("strategy", {}).get("matrix", {}).get("seat")
    results = []
    for seat in evaluate(bare(seats), context) if seats else [""]:
        machine = Job()
        own = context | {"matrix": {"seat": seat}, "runner": {"temp": str(machine.temp)}, "steps": {}}
        own["secrets"] = EVENT["secrets"].get(expand(job.get("environment", "repository"), own), {})
        results.append(machine.steps(job["steps"], own, {}))
        REPORT[f"{name} {seat}".strip()] = {"passed": results[-1], "keys": sorted(machine.seen)}
    return all(results), expand_all(job.get("outputs"), own)


def run_workflow(file, inputs, prefix=""):
    workflow, jobs = load(Path("docs/workflows", file)), {}
    for name, job in workflow["jobs"].items():
        needed = job.get("needs", [])
        needs = {need: jobs[need] for need in ([needed] if isinstance(needed, str) else needed)}
        results = {need["result"] for need in needs.values()}
        context = {"github": EVENT["github"], "vars": EVENT.get("vars", {}), "inputs": inputs, "needs": needs}
        jobs[name] = {"result": "skipped", "outputs": {}}
        if is_due(job, context | {"failed": "failure" in results}, results <= {"success"}):
            passed, outputs = run_job(prefix + name, job, context)
            jobs[name] = {"result": "success" if passed else "failure", "outputs": outputs}
    # YAML 1.1 reads the key `on` as true.
    outputs = workflow[True].get("workflow_call", {}).get("outputs", {})
    outputs = {name: expand(about["value"], {"jobs": jobs}) for name, about in outputs.items()}
    return all(job["result"] != "failure" for job in jobs.values()), outputs


def run_gitlab(file):
    machine, sha = Job(), EVENT["github"]["sha"]
    machine.use("actions/checkout", {"fetch-depth": "0"}, {}, {})
    return machine.shell("\n".join(load(Path("docs/workflows", file))["gate"]["script"]), {"CI_COMMIT_SHA": sha})


if __name__ == "__main__":
    file = sys.argv[1]
    passed, _ = run_gitlab(file) if "gitlab" in file else run_workflow(file, EVENT.get("inputs", {}))
    print(json.dumps(REPORT))
    sys.exit(0 if passed else 1)
