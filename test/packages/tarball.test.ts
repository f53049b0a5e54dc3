import { cpSync, existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { Child, run } from "../harness/postgres/index.js";
import { expectMainJob, npmEnv } from "../support/installing.js";
import { suiteFolder, tempFolder } from "../support/temp.js";
import { TARBALL } from "./made.js";

const PATH = suiteFolder();
const bare = { env: { ...npmEnv, PATH } };

beforeAll(async () => {
  for (const program of ["node", "npm", "sh"]) {
    symlinkSync((await run("sh", ["-c", `command -v ${program}`])).trim(), join(PATH, program));
  }
});

async function install(...flags: string[]): Promise<string> {
  const cwd = tempFolder();
  writeFileSync(join(cwd, "package.json"), '{ "private": true }');
  await run("npm", ["install", "--prefer-offline", ...flags, TARBALL], { cwd, ...bare });
  return cwd;
}

it("installs with --ignore-scripts and no compiler; replay and the examples run", async () => {
  const cwd = await install("--ignore-scripts");
  await expectMainJob(join(cwd, "node_modules/.bin/walahead"), bare);
  expect(existsSync(join(cwd, "node_modules/node-gyp"))).toBe(false);
  cpSync("examples", cwd, { recursive: true });
  for (const example of readdirSync(cwd).filter((name) => name.endsWith(".mjs"))) {
    expect(await run("node", [example], { cwd, ...bare })).toMatch(/\d/);
  }
});

it("installs for all users, with scripts allowed and still no compiler", async () => {
  const prefix = tempFolder();
  await install("--global", "--prefix", prefix);
  const walahead = join(prefix, "bin/walahead");
  await expectMainJob(walahead, bare);
  await run(walahead, ["analyze", "demo", "--html", join(prefix, "report.html")], bare);
});

it("leaves the chart libraries out when asked, and only the HTML report misses them", async () => {
  const cwd = await install("--omit=optional");
  for (const name of ["@observablehq/plot", "linkedom", "d3"]) {
    expect(existsSync(join(cwd, "node_modules", name))).toBe(false);
  }
  const walahead = join(cwd, "node_modules/.bin/walahead");
  await expectMainJob(walahead, bare);
  expect(await run(walahead, ["analyze", "demo"], bare)).toContain("recovery_prefetch");

  const script = `import { analyze } from "walahead";
    await analyze("node_modules/walahead/demo", { html: "report.html" }).catch((e) => console.log(e.code));`;
  const asked = await new Child("node", ["--input-type=module", "-e", script], { cwd, ...bare })
    .outcome;
  expect(asked).toMatchObject({ stdout: "MISSING_PACKAGE\n", stderr: "" });
});
