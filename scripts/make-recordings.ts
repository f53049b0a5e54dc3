// Remakes test/fixtures/recoveries: real recoveries, each held back by one cause, as the monitor saw
// them. It needs a build, g++, and root for the slow disk.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { pageCache } from "../lib/index.js";
import { withDisk } from "../test/harness/disks/disks.js";
import { giveToServer } from "../test/harness/postgres/account.js";
import {
  archiveAll,
  archivingTo,
  backUp,
  signalRecovery,
} from "../test/harness/postgres/archives.js";
import {
  Cluster,
  type CreateOptions,
  requireInstallation,
  run,
  temporaryFolder,
} from "../test/harness/postgres/index.js";

const OUTPUT = "test/fixtures/recoveries";
const installation = requireInstallation();
const scratch = temporaryFolder("recordings");
const recorder = join(scratch.path, "record_recovery");

async function record(
  name: string,
  cluster: Cluster,
  { archive = "", cgroup = [] as string[] } = {},
) {
  await cluster.start({ cgroup, wait: false });
  const looks = await run(recorder, archive ? [cluster.dataDir, archive] : [cluster.dataDir]);
  writeFileSync(join(OUTPUT, `${name}.txt.gz`), gzipSync(looks));
  await cluster.dispose();
}

/** A server that has crashed after `work`, with no checkpoint since `setUp`. */
async function crashed(options: CreateOptions, setUp: string, work: string): Promise<Cluster> {
  const settings = { max_wal_size: "10GB", autovacuum: false, ...options.settings };
  const cluster = await (await Cluster.create(installation, { ...options, settings })).start();
  await cluster.execute(setUp, "checkpoint", work);
  await cluster.kill();
  return cluster;
}

const forEachTable = (statement: string): string =>
  `do $$ begin for i in 1..5000 loop execute format('${statement}', i); commit; end loop; end $$`;

mkdirSync(OUTPUT, { recursive: true });
giveToServer(scratch.path);
const sources = ["scripts/record_recovery.cc", "build/Release/core.a", "-lz", "-ldl"];
await run("g++", ["-std=c++20", "-O2", "-Iinclude", "-Inative", "-o", recorder, ...sources]);

const rows = "insert into t select generate_series(1, 12000000)";
await record("cpu", await crashed({ parent: "/dev/shm" }, "create table t (n int)", rows));

// Small segments, since without SQL the pace of replay shows only from one segment to the next.
const large = { segmentMb: 1, settings: { shared_buffers: "4GB" } };
const [create, drop] = [forEachTable("create table t%s ()"), forEachTable("drop table t%s")];
await record("buffer-scans", await crashed(large, create, drop));

await withDisk({ iops: 300, throughput: 125 }, async (disk) => {
  const cluster = await disk.atFullSpeed(() =>
    crashed(
      { parent: disk.path, settings: { full_page_writes: false } },
      "create table t with (fillfactor = 10) as select n, ''::char(900) from generate_series(1, 3000) n",
      "update t set n = 0",
    ),
  );
  await run("sync", ["--file-system", cluster.dataDir]);
  await pageCache("evict", join(cluster.dataDir, "base"));
  await record("reads", cluster, { cgroup: disk.cgroup });
});

const [archive, backup] = [join(scratch.path, "archive"), join(scratch.path, "backup")];
const primary = await Cluster.create(installation, {
  segmentMb: 1,
  settings: archivingTo(archive),
});
await backUp(await primary.start(), backup);
await primary.execute("create table t as select generate_series(1, 600000)");
await archiveAll(primary, archive);
await primary.dispose();
const restore_command = `sleep 0.2; cp ${archive}/%f %p`;
const restored = await Cluster.copyOf(installation, backup, { settings: { restore_command } });
signalRecovery(restored, "recovery");
await record("archive", restored, { archive });
scratch.remove();
