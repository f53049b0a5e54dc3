// Case 7, recovered from an archive that takes its time over each file.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { prepareForArchive } from "../../scripts/postgres/archive-recovery.js";
import type { Cluster, Installation } from "../../scripts/postgres/index.js";
import { spawnWalahead } from "../../scripts/walahead-command.js";
import type { Disk } from "../support/disks.js";
import { RecoveryBench } from "../support/real-recovery.js";
import { formatCount, formatSeconds, interleave, median, printResults } from "../support/report.js";
import { workload as loadWorkload } from "../support/workloads.js";

export async function benchArchive(
  installation: Installation,
  disk: Disk,
  options: { repeat: number; json?: boolean },
): Promise<void> {
  const workload = await loadWorkload(installation, "7");
  const restoreCommand = `sleep 0.2; cp '${workload.walDir}/%f' %p`;
  const prepare = async (cluster: Cluster) => {
    await prepareForArchive(cluster, workload.walDir);
    cluster.configure({ restore_command: restoreCommand, hot_standby: false });
    writeFileSync(join(cluster.dataDir, "recovery.signal"), "");
  };
  const contenders = [
    { name: "off", prefetch: false },
    { name: "on", prefetch: true },
    { name: "follow", prefetch: false, flags: [] },
    {
      name: "follow --restore-command",
      prefetch: false,
      flags: ["--restore-command", restoreCommand],
    },
  ];
  const samples = await RecoveryBench.with(installation, workload, disk, (bench) =>
    interleave(contenders, options.repeat, ({ prefetch, flags }) => {
      const args = ["follow", "--pgdata", bench.dataDir, ...(flags ?? [])];
      const companion = flags && (() => spawnWalahead(args, { cgroup: disk.cgroup }));
      return bench.measure({ prefetch, prepare, companion });
    }),
  );
  const rows = samples.map((runs, index) => ({
    contender: contenders[index]?.name ?? "",
    seconds: median(runs.map((run) => run.seconds)),
    reads: median(runs.map((run) => run.reads ?? Number.NaN)),
  }));
  printResults(
    rows,
    [
      { title: "contender", cell: (row) => row.contender, align: "left" },
      { title: "seconds", cell: (row) => formatSeconds(row.seconds) },
      { title: "reads", cell: (row) => formatCount(row.reads || null) },
    ],
    options,
  );
}
