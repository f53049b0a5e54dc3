// Runs `walahead replay` on a workload, under the conditions that the real server had.

import { preload } from "../../test/harness/disks/device.js";
import type { Disk } from "../../test/harness/disks/disks.js";
import type { Child } from "../../test/harness/postgres/index.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import type { Measurement } from "./real-recovery.js";
import { type Workload, workloadArguments } from "./workloads.js";

export const POLICIES = ["off", "window", "window-fpw", "hash", "merged"];

/** The JSON document of a walahead command that was started with --json. */
export async function jsonOf<T>(command: Child): Promise<T> {
  const { status, signal, stdout, stderr } = await command.outcome;
  if (status !== 0) throw new Error(`walahead ended with ${signal ?? status}:\n${stderr}`);
  return JSON.parse(stdout);
}

export async function measureReplay(
  workload: Workload,
  disk: Disk,
  policy: string,
  flags: readonly string[] = [],
): Promise<Measurement> {
  await preload(workload.walDir);
  const args = ["replay", ...workloadArguments(workload), "--policy", policy, ...flags];
  args.push("--scratch", disk.path, "--json", ...(workload.warmCache ? ["--warm-cache"] : []));
  const command = spawnWalahead(args, { cgroup: disk.cgroup });
  const { policies } = await jsonOf<{ policies: [Measurement] }>(command);
  const [{ seconds, reads, readBytes, counters }] = policies;
  return { seconds, reads, readBytes, counters };
}
