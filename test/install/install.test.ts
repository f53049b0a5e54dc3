// Installs the package in each way that users do, outside the checkout. Each of those compiles the
// addon and needs the npm registry, so these run by themselves: `npm run test:install`.
import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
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
      "docs",
      "examples",
      "include",
      "native",
      "package.json",
    ]);
  });

  it("has every file that its documents link to, and no types but the public ones", () => {
    for (const page of packed.filter((path) => path.endsWith(".md"))) {
      const links = readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)#]+)/g);
      for (const [, link] of links) expect(packed, page).toContain(join(dirname(page), link));
    }
    expect(packed.filter((path) => /\.d\.c?ts$/.test(path)).sort()).toEqual([
      "dist/index.d.cts",
      "dist/index.d.ts",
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
    writeFileSync(
      join(cwd, "use.cts"),
      `import { BatchRing } from "walahead";
       const load = (from?: { length: number; page: number }) => ({ length: 1, page: from?.page ?? 0 });
       export const now: number | undefined = new BatchRing({ load }).next()?.batch.page;
       export const item: number | undefined = new BatchRing({ load: () => [1, 2] }).next()?.batch[0];
       const slow = new BatchRing({ load: async (from?: ReturnType<typeof load>) => load(from) });
       export const later = async (): Promise<number | undefined> => (await slow.next())?.batch.page;
       // @ts-expect-error It may be a promise.
       slow.next()?.batch;`,
    );
    const types = ["--types", "node", "--typeRoots", join(ROOT, "node_modules/@types")];
    const strict = ["--strict", "--noEmit", "--module", "node16", "--target", "es2023"];
    expect(
      await node(
        join(ROOT, "node_modules/typescript/bin/tsc"),
        ...strict,
        ...types,
        "use.mts",
        "use.cts",
      ),
    ).toBe("");

    const html = ["analyze", "node_modules/walahead/demo", "--html", "report.html"];
    const analyze = () => new Child(join(cwd, "node_modules/.bin/walahead"), html, { cwd }).outcome;
    const [, ...remedy] = /npm install.*/.exec((await analyze()).stderr)[0].split(" ");
    await npm(cwd, ...remedy);
    expect(await analyze()).toMatchObject({ status: 0 });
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
