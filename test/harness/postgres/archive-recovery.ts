import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { copyForServer } from "./account.js";
import type { Cluster } from "./cluster.js";
import { waitFor } from "./processes.js";
import { checkpointOf, segmentNames, zeroFrom } from "./recording.js";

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
  const first = segmentNames(recordedWal)[0] as string;
  emptyWalDir();
  await copyForServer(join(recordedWal, first), join(cluster.walDir, first));
  const checkpoint = checkpointOf(cluster.dataDir);
  const segment = readFileSync(join(recordedWal, first));
  const length = segment.readUInt32LE(Number(checkpoint % BigInt(segment.length)));
  zeroFrom(join(cluster.walDir, first), checkpoint + BigInt(length));

  const signal = join(cluster.dataDir, "standby.signal");
  writeFileSync(signal, "");
  await cluster.start();
  await waitFor("consistency", () => cluster.log().includes("consistent recovery state"));
  await cluster.stop();
  for (const path of [signal, cluster.logFile]) rmSync(path);
  emptyWalDir();
}
