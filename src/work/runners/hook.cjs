// Loaded into each Node process of a check. It has Jest, Vitest and Mocha write a report, and changes nothing else.
const { TRIBUNAL_REPORTS: folder, TRIBUNAL_ONLY: only, TRIBUNAL_BAIL: bails, TRIBUNAL_REPORTING: isNested } = process.env;
const program = process.argv[1] ?? "";
const runner = /\/(?:\.bin|bin|vitest)\/(jest|vitest|_?mocha)(?:\.[cm]?js)?$|\/(mocha)\/lib\/cli\/cli\.js$/.exec(program);
const name = runner?.[1] ?? runner?.[2];
const report = `${folder}/${process.pid}.json`;
const files = only ? only.split("\n") : [];
const has = (flag) => process.argv.some((word) => word.startsWith(flag));

if (name?.endsWith("mocha")) {
  const { realpathSync, writeFileSync } = require("node:fs");
  const { Runner } = require("node:module").createRequire(realpathSync(program))("mocha");
  const { run } = Runner.prototype;
  const testResults = [];
  const note = (status) => (test, error) => {
    const result = { fullName: test.fullTitle(), status, failureMessages: error ? [String(error)] : [] };
    testResults.push({ name: test.file ?? "", assertionResults: [result] });
  };
  Runner.prototype.run = function (...given) {
    this.on("pass", note("passed")).on("fail", note("failed")).on("pending", note("pending"));
    return run.apply(this, given);
  };
  process.on("exit", () => writeFileSync(report, JSON.stringify({ testResults })));
} else if (name && !isNested && !has("--outputFile")) {
  process.env.TRIBUNAL_REPORTING = "1";
  if (name === "jest") {
    process.argv.splice(2, 0, ...files.map((file) => `${file.replace(/\W/g, "\\$&")}$`));
    process.argv.push("--json", `--outputFile=${report}`);
  } else {
    const usual = has("--reporter") ? [] : ["--reporter=default"];
    process.argv.push(...usual, "--reporter=json", `--outputFile.json=${report}`, ...files);
    if (bails && !has("--bail")) process.argv.push("--bail=1");
  }
}
