import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { listTree } from "../../packaging/files.js";
import { PACKAGES } from "../../packaging/runtime-files.js";
import { TARGETS, X64 } from "../../packaging/targets.js";
import { run } from "../harness/postgres/index.js";
import { expectMainJob } from "../support/installing.js";
import { bundleFor, unpack } from "./made.js";

it("every file has its sum in SHA256SUMS", async () => {
  const checked = await run("sha256sum", ["--check", "SHA256SUMS"], { cwd: PACKAGES });
  expect(checked.match(/: OK$/gm)).toHaveLength(readdirSync(PACKAGES).length - 1);
});

it("the bundle and its examples run with nothing on PATH", async () => {
  const bundle = await unpack(bundleFor(X64));
  const bare = { env: { PATH: "/nonexistent" } };
  await expectMainJob(join(bundle, "walahead"), bare);
  const example = join(bundle, "examples/wal-analysis.mjs");
  expect(await run(join(bundle, "libexec/node/bin/node"), [example], bare)).toMatch(/\d/);
});

it.each(TARGETS)("the bundle for $node has every file that its manual links to", async (target) => {
  const bundle = await unpack(bundleFor(target));
  const pages = [join(bundle, "README.md"), ...listTree(join(bundle, "docs"))];
  const linked = pages
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) =>
      [...readFileSync(page, "utf8").matchAll(/\]\((?!\w+:)([^)#]+)/g)].map(([, path]) =>
        join(dirname(page), decodeURI(path)),
      ),
    );
  expect(linked.some((path) => path.includes("/examples/"))).toBe(true);
  expect(linked.filter((path) => !existsSync(path))).toEqual([]);
});

it("Node and each of its libraries come with their licence", async () => {
  const licences = join(await unpack(bundleFor(X64)), "libexec/node/licenses");
  const listed = [
    ...readFileSync(join(licences, "README"), "utf8").matchAll(/^(\S+) .*\): (.*)/gm),
  ];
  expect(listed.map(([, name]) => name)).toEqual(expect.arrayContaining(["nodejs", "openssl"]));
  // SQLite is in the public domain, and has a blessing instead.
  for (const [, name] of listed.filter(([, , licence]) => licence !== "blessing")) {
    expect(readdirSync(join(licences, name))).not.toEqual([]);
  }
});
