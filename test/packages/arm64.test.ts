// arm64 under qemu-user. It shows results, but not speed, nor arm64's weaker ordering of memory.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { toolchainFor, WORK } from "../../packaging/compile.js";
import { ARM64, INSTALLED_AT } from "../../packaging/targets.js";
import { Child, run } from "../harness/postgres/index.js";
import { expectMainJob, project, wrappers } from "../support/installing.js";
import { tempFolder } from "../support/temp.js";
import { codecsFor } from "./codecs.js";
import { arm64NodeRoot } from "./debian-root.js";
import { debFor, TARBALL, unpack } from "./made.js";

const { sysroot } = toolchainFor(ARM64);
// On x86-64, qemu lets a load-acquire pass an earlier store-release, which arm64 forbids and the
// ring's wake-ups rely on. Threads that share one core cannot see that.
const [, core] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"));
const QEMU = ["taskset", "--cpu-list", core, "qemu-aarch64", "-cpu", "neoverse-n1"];
const ON_OLDEST_GLIBC = [
  ...QEMU,
  "-L",
  sysroot,
  "-E",
  `LD_LIBRARY_PATH=/lib64:${codecsFor(ARM64)}`,
];
const ON_DEBIAN = [...QEMU, "-L", arm64NodeRoot()];
const DEBIAN_NODE = [...ON_DEBIAN, `${arm64NodeRoot()}/usr/bin/node`];

const nativeTest = (name: string) => join(WORK, ARM64.node, "test/native", name);
const emulate = (...args: string[]) =>
  new Child(ON_OLDEST_GLIBC[0], [...ON_OLDEST_GLIBC.slice(1), ...args]).outcome;

describe("the native tests", () => {
  const names = readdirSync("test/native").flatMap((file) => /^.*_test(?=\.cc$)/.exec(file) ?? []);

  it.each(names)("%s passes", async (name) => {
    const { status, stdout, stderr } = await emulate(nativeTest(name), "--gtest_brief=1");
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toMatch(/PASSED +\] [1-9]/);
  });

  // qemu logs the code that it translates, which is the code that runs.
  it.each([
    ["base_test", "Crc32c.*", "CRC", /\bcrc32cx /],
    ["index_scan_test", "*", "vector", /\bmul +v\d+\.4s/],
  ])("%s %s runs the %s instructions", async (name, filter, _, instruction) => {
    const log = join(tempFolder(), "log");
    const args = ["-d", "in_asm", "-D", log, nativeTest(name), `--gtest_filter=${filter}`];
    expect((await emulate(...args)).status).toBe(0);
    expect(instruction.test(readFileSync(log, "utf8"))).toBe(true);
  });
});

describe("the .deb", () => {
  it("runs the demo, replay and walahead-restore", async () => {
    const home = join(await unpack(debFor(ARM64)), INSTALLED_AT);
    const carried = `${home}/libexec/node/bin/node`;
    const PATH = `${wrappers({ node: DEBIAN_NODE })}:${process.env.PATH}`;
    const folder = wrappers({
      walahead: existsSync(carried)
        ? [...ON_DEBIAN, carried, `${home}/libexec/walahead/bin/walahead.js`]
        : [`${home}/walahead`],
      "walahead-restore": [...ON_OLDEST_GLIBC, `${home}/walahead-restore`],
    });
    await expectMainJob(join(folder, "walahead"), { env: { ...process.env, PATH } });
  });

  it("without a Node, says which it needs", async () => {
    const home = join(await unpack(debFor(ARM64)), INSTALLED_AT);
    await run("rm", ["-rf", `${home}/libexec/node`]);
    const outcome = await new Child(`${home}/walahead`, ["demo"], { env: { PATH: "/none" } })
      .outcome;
    expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining("Node 20.19") });
  });
});

it("the tarball's addon is chosen by an arm64 Node", async () => {
  const cwd = await project("--ignore-scripts", TARBALL);
  const [qemu, ...args] = DEBIAN_NODE;
  const script = "[process.arch, new (require('walahead').RecentHash)(8).capacity].join()";
  expect(await run(qemu, [...args, "-p", script], { cwd })).toBe("arm64,8\n");
});
