import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { Child, waitFor } from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

async function started(command: string, args: string[], env = process.env): Promise<Child> {
  const child = new Child(command, args, { env, stopSignal: "SIGKILL" });
  onTestFinished(child.stopSync);
  await waitFor("its first output", () => child.stdout);
  return child;
}

it("under nohup, follow outlives a hang-up", async () => {
  const pgdata = fixture(18).unpackDataDir(tempFolder());
  const child = await started("nohup", [
    process.execPath,
    WALAHEAD_BIN,
    "follow",
    "--pgdata",
    pgdata,
  ]);
  process.kill(child.pid, "SIGHUP");
  await sleep(500);
  expect(child.running).toBe(true);
  expect(await child.stop("SIGTERM")).toMatchObject({ status: 0 });
});

it("on a terminal, a hang-up ends follow", async () => {
  const PGDATA = fixture(18).unpackDataDir(tempFolder());
  const env = { ...process.env, SHELL: "/bin/sh", NODE: process.execPath, WALAHEAD_BIN, PGDATA };
  const command = 'exec "$NODE" "$WALAHEAD_BIN" follow --pgdata "$PGDATA"';
  const terminal = await started(
    "script",
    ["--quiet", "--return", "-c", command, "/dev/null"],
    env,
  );
  const follow = readFileSync(`/proc/${terminal.pid}/task/${terminal.pid}/children`, "utf8");
  process.kill(Number.parseInt(follow, 10), "SIGHUP");
  expect(await terminal.outcome).toMatchObject({ status: 0 });
});

it("a second Ctrl-C ends a process whose clean-up hangs", async () => {
  const program = `
    import { onStopSignal } from "./dist/cli/signals.js";
    const hang = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    onStopSignal(() => setTimeout(() => hang(console.log("stopping")), 200));
    setInterval(() => {}, 1000);
    console.log("ready");`;
  const child = await started(process.execPath, ["--input-type=module", "--eval", program]);
  process.kill(child.pid, "SIGINT");
  await waitFor("the clean-up", () => child.stdout.includes("stopping"));
  expect(await child.stop("SIGINT")).toMatchObject({ signal: "SIGINT" });
});
