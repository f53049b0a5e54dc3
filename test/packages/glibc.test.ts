import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { toolchainFor } from "../../packaging/compile.js";
import { binariesIn, requirePortable } from "../../packaging/elf.js";
import { ARM64, TARGETS, X64 } from "../../packaging/targets.js";
import { run } from "../harness/postgres/index.js";
import { expectMainJob, wrappers } from "../support/installing.js";
import { tempFolder } from "../support/temp.js";
import { codecsFor } from "./codecs.js";
import { bundleFor, debFor, rpmFor, TARBALL, unpack } from "./made.js";

const FILES = [TARBALL, ...TARGETS.flatMap((it) => [bundleFor(it), debFor(it), rpmFor(it)])];

it.each(FILES)("no symbol in %s is of a glibc after 2.28", async (file) => {
  const binaries = binariesIn(await unpack(file));
  expect(binaries.length).toBeGreaterThanOrEqual(2);
  const symbols = await run("readelf", ["--wide", "--dyn-syms", ...binaries]);
  const minors = [...symbols.matchAll(/@GLIBC_2\.(\d+)/g)].map(([, minor]) => Number(minor));
  expect(Math.max(...minors)).toBeGreaterThan(2);
  expect(Math.max(...minors)).toBeLessThanOrEqual(28);
});

it("the bundle runs on glibc 2.28 itself", async () => {
  const bundle = await unpack(bundleFor(X64));
  const { sysroot } = toolchainFor(X64);
  const path = `${sysroot}/lib64:${codecsFor(X64)}`;
  const loader = [
    `${sysroot}/lib64/ld-linux-x86-64.so.2`,
    "--inhibit-cache",
    "--library-path",
    path,
  ];
  const node = [...loader, `${bundle}/libexec/node/bin/node`];
  const version = "process.report.getReport().header.glibcVersionRuntime";
  expect(await run(node[0], [...node.slice(1), "-p", version])).toBe("2.28\n");
  const folder = wrappers({
    walahead: [...node, `${bundle}/libexec/walahead/bin/walahead.js`],
    "walahead-restore": [...loader, `${bundle}/walahead-restore`],
  });
  await expectMainJob(join(folder, "walahead"));
});

it("packing refuses a newer glibc, another library, a path of the maker and another machine", async () => {
  const cwd = tempFolder();
  // A stand-in for a later glibc, so that the test does not depend on this machine's.
  writeFileSync(join(cwd, "later.c"), "void later(void) {}");
  writeFileSync(join(cwd, "later.map"), "GLIBC_2.29 { later; };");
  writeFileSync(join(cwd, "main.c"), "void later(void); int main(void) { later(); }");
  const gcc = (...args: string[]) => run(toolchainFor(X64).program("gcc"), args, { cwd });
  await gcc("-shared", "-Wl,--version-script=later.map", "-o", "liblater.so", "later.c");
  await gcc("main.c", "-L.", "-llater", "-Wl,-rpath,/home/maker");
  const shipped = tempFolder();
  cpSync(join(cwd, "a.out"), join(shipped, "program"));
  for (const fault of ["needs GLIBC_2.29", "needs liblater.so", '"/home/maker"', "is for Adv"]) {
    expect(() => requirePortable(shipped, ARM64)).toThrow(fault);
  }
});
