import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { copyForServer } from "./account.js";
import type { Cluster } from "./cluster.js";
import { waitFor } from "./processes.js";
import { parseLsn, segmentNames, zeroFrom } from "./recording.js";

/** With its padding, in every supported version. */
const CHECKPOINT_RECORD_BYTES = 120n;

/**
 * Readies a copy of a recording's base for archive recovery, leaving its pg_wal empty. As it is,
 * it would look for its checkpoint only in pg_wal, so it is first run as a standby up to there.
 */
export async function prepareForArchive(cluster: Cluster, recordedWal: string): Promise<void> {
  const emptyWalDir = () => {
    for (const name of readdirSync(cluster.walDir)) {
      rmSync(join(cluster.walDir, name), { recursive: true });
    }
  };
  const control = await cluster.tool("pg_controldata", [cluster.dataDir]);
  const checkpoint = parseLsn(/checkpoint location: +(\S+)/.exec(control)?.[1] ?? "");
  const first = segmentNames(recordedWal)[0] as string;
  emptyWalDir();
  await copyForServer(join(recordedWal, first), join(cluster.walDir, first));
  zeroFrom(join(cluster.walDir, first), checkpoint + CHECKPOINT_RECORD_BYTES);

  const signal = join(cluster.dataDir, "standby.signal");
  writeFileSync(signal, "");
  await cluster.start();
  await waitFor("consistency", () => cluster.log().includes("consistent recovery state"));
  await cluster.stop();
  for (const path of [signal, cluster.logFile]) rmSync(path);
  emptyWalDir();
}
