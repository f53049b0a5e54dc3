// The ways of starting a recovery that the benchmarks compare.

import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Disk } from "../../test/harness/disks/disks.js";
import { waitUntilOpen } from "../../test/harness/postgres/archives.js";
import { type Cluster, waitFor } from "../../test/harness/postgres/index.js";
import { childrenOf, readText, titleOf } from "../../test/harness/proc.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";

/** Resolves when the server is open. `ended` waits for whatever has started it. */
export type Starter = (
  cluster: Cluster,
  disk: Disk,
) => Promise<{ ended?(): Promise<{ peakBytes: number }> }>;

const FOREVER = { timeoutMs: Number.POSITIVE_INFINITY };

export const asItIs: Starter = async (cluster, { cgroup }) => {
  await cluster.start({ cgroup, wait: false });
  await waitUntilOpen(cluster, FOREVER);
  return {};
};

/** As an expert would: in standby mode, and promoted at once, so that no checkpoint is waited for. */
export const byHand: Starter = async (cluster, { cgroup }) => {
  renameSync(join(cluster.dataDir, "recovery.signal"), join(cluster.dataDir, "standby.signal"));
  const pid = (await cluster.start({ cgroup, wait: false })).pid as number;
  const hasStartup = () => childrenOf(pid).some((child) => titleOf(child)?.includes("startup"));
  await waitFor("the startup process", hasStartup, { intervalMs: 2 });
  writeFileSync(join(cluster.dataDir, "promote"), "");
  process.kill(pid, "SIGUSR1");
  await waitUntilOpen(cluster, FOREVER);
  return {};
};

export const byRecover =
  (...flags: string[]): Starter =>
  async (cluster, { cgroup }) => {
    const places = [
      "--pgdata",
      cluster.dataDir,
      "--bindir",
      cluster.installation.binDir,
      "--log",
      cluster.logFile,
    ];
    const recover = spawnWalahead(["recover", ...places, ...flags], { cgroup });
    let peakBytes = 0;
    const isOver = () => {
      const peak = /VmHWM:\s+(\d+)/.exec(readText(`/proc/${recover.pid}/status`) ?? "");
      if (peak) peakBytes = Number(peak[1]) * 1024;
      return !recover.running || cluster.log().includes("ready to accept connections");
    };
    await waitFor("the server to open", isOver, FOREVER);
    const ended = async () => {
      const { status, stderr } = await recover.outcome;
      if (status !== 0) throw new Error(`recover ended with status ${status}:\n${stderr}`);
      return { peakBytes };
    };
    if (!recover.running) await ended();
    return { ended };
  };
