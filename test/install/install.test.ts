// Installs the package in each way that users do, outside the checkout. Each of those compiles the
// addon and needs the npm registry, so these run by themselves: `npm run test:install`.
import { cpSync, mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { Child, run } from "../harness/postgres/index.js";
import { expectMainJob, npm, project } from "../support/installing.js";
import { suiteFolder, tempFolder } from "../support/temp.js";

const ROOT = resolve(".");
const packs = suiteFolder();
let tarball: string;
let packed: string[];

beforeAll(async () => {
  const [{ filename, files }] = JSON.parse(
    await npm(ROOT, "pack", "--json", "--silent", "--pack-destination", packs),
  );
  tarball = join(packs, filename);
  packed = files.map(({ path }) => path);
});

describe("the tarball", () => {
  it("holds only what is needed", () => {
    expect([...new Set(packed.map((path) => path.split("/")[0]))].sort()).toEqual([
      "CHANGELOG.md",
      "CMakeLists.txt",
      "LICENSE",
      "README.md",
      "bin",
      "binding.gyp",
      "cmake",
      "demo",
      "dist",
      "include",
      "native",
      "package.json",
    ]);
  });

  it("installs into a project, where the command, both module systems, the types and the examples work", async () => {
    const cwd = await project(tarball);
    await expectMainJob(join(cwd, "node_modules/.bin/walahead"));

    const node = (...args: string[]) => run(process.execPath, args, { cwd });
    expect(await node("-p", "new (require('walahead').RecentHash)(8).capacity")).toBe("8\n");
    cpSync(join(ROOT, "examples"), cwd, { recursive: true });
    for (const example of readdirSync(cwd).filter((name) => name.endsWith(".mjs"))) {
      expect(await node(example)).toMatch(/\d/);
    }

    writeFileSync(
      join(cwd, "use.mts"),
      'import { replay } from "walahead"; export const lsn: bigint = (await replay("wal")).endLsn;',
    );
    const types = ["--types", "node", "--typeRoots", join(ROOT, "node_modules/@types")];
    const strict = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2023"];
    expect(
      await node(join(ROOT, "node_modules/typescript/bin/tsc"), ...strict, ...types, "use.mts"),
    ).toBe("");
  });

  it("installs globally", async () => {
    const prefix = tempFolder();
    await npm(prefix, "install", "--global", "--prefix", prefix, tarball);
    await expectMainJob(join(prefix, "bin/walahead"));
  });

  it("says what to do when its scripts were not run", async () => {
    const folder = await project("--ignore-scripts", tarball);
    const { status, stderr } = await new Child(join(folder, "node_modules/.bin/walahead"), ["demo"])
      .outcome;
    expect(status).toBe(1);
    expect(stderr).toMatch(
      /^walahead: the native addon .* is missing.* run "npm run install" in .*\n$/,
    );
  });
});

it("installs from a git URL", async () => {
  const folder = await project(
    `git+file://${ROOT}#${(await run("git", ["rev-parse", "HEAD"])).trim()}`,
  );
  await expectMainJob(join(folder, "node_modules/.bin/walahead"));
});

it("the bundle runs from anywhere, with neither Node nor a compiler on PATH", async () => {
  const folder = tempFolder();
  const archive = (await npm(ROOT, "run", "--silent", "bundle", folder)).trim();
  await run("tar", ["-xzf", archive, "-C", folder]);
  const moved = join(folder, "some other place");
  renameSync(archive.replace(/\.tar\.gz$/, ""), moved);
  const bare = { env: { PATH: join(folder, "bin") } };
  await expectMainJob(join(moved, "walahead"), bare);

  mkdirSync(bare.env.PATH);
  symlinkSync(join(moved, "walahead"), join(bare.env.PATH, "walahead"));
  const html = ["analyze", join(ROOT, "demo"), "--html", join(folder, "report.html")];
  expect(await run(join(bare.env.PATH, "walahead"), html, bare)).toContain("recovery_prefetch");
});
