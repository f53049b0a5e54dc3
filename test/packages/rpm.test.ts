import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { listTree } from "../../packaging/files.js";
import { TARGETS, X64 } from "../../packaging/targets.js";
import { run } from "../harness/postgres/index.js";
import { suiteFolder } from "../support/temp.js";
import { suiteHost } from "./host.js";
import { CHARTS_RPM, debFor, rpmFor, unpack } from "./made.js";

const host = suiteHost();
const database = suiteFolder();
const rpm = (...args: string[]) => run("rpm", ["--dbpath", database, ...args]);

describe.each(TARGETS)("the .rpm for $node", (target) => {
  const query = (...args: string[]) => rpm("--query", "--package", ...args, rpmFor(target));

  it("is whole, and asks only for glibc 2.28 and zlib", async () => {
    expect(await rpm("--checksig", rpmFor(target))).toContain("digests OK");
    expect(await query("--queryformat", "%{NAME} %{ARCH}")).toBe(`walahead ${target.gnu}`);
    expect((await query("--requires")).match(/^(?!rpmlib|\/bin\/sh).+/gm)).toEqual([
      "libc.so.6(GLIBC_2.28)(64bit)",
      "libz.so.1()(64bit)",
    ]);
  });

  it("recommends a Node only if it carries none", async () => {
    const carries = (await query("--list")).includes("/libexec/node/bin/node\n");
    expect((await query("--recommends")).includes("nodejs")).toBe(!carries);
  });

  it("has the files of the .deb, and owns no folder of the system", async () => {
    const tree = await unpack(debFor(target));
    const expected = listTree(tree)
      .filter((path) => !lstatSync(path).isDirectory() || path.includes("walahead", tree.length))
      .map((path) => path.slice(tree.length).replace("vendor-completions", "site-functions"));
    expect((await query("--list")).trim().split("\n").sort()).toEqual(expected.sort());
  });
});

// The host is Debian, of whose libraries rpm's database knows nothing.
it("rpm installs, verifies and removes it, and it runs in between", async () => {
  const onHost = (...args: string[]) => rpm("--root", host.path, "--nodeps", ...args);
  await onHost("--install", rpmFor(X64), CHARTS_RPM);
  expect(await onHost("--verify", "walahead", "walahead-charts")).toBe("");
  const report = "walahead analyze /usr/lib/walahead/libexec/walahead/demo --html /tmp/report.html";
  expect(await host.run(`runuser -u postgres -- ${report}; cat /tmp/report.html`)).toContain(
    "<svg",
  );
  await host.run("systemctl enable walahead-follow@srv-data.service");

  await onHost("--erase", "walahead", "walahead-charts");
  expect(existsSync(join(host.path, "usr/lib/walahead"))).toBe(false);
  expect(await host.run("find /etc /usr -name '*walahead*'")).toBe("");
});
