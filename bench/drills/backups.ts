// The backups and archives that the restore drills start from. Each is built once, and kept.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { benchDir } from "../../test/harness/disks/bench-dir.js";
import { Repository } from "../../test/harness/pgbackrest.js";
import { archiveAll, archivingTo, backUp } from "../../test/harness/postgres/archives.js";
import { Cluster, type Installation, run } from "../../test/harness/postgres/index.js";
import { pgbenchTables, transactions } from "../support/cases.js";
import { buildOnce } from "../support/workloads.js";

/** Six times 20,000 TPC-B transactions and a checkpoint, at scale 25. */
export const DRILLS = {
  restore: { fullPageWrites: true },
  "restore-no-images": { fullPageWrites: false },
};
export type DrillName = keyof typeof DRILLS;

const ROUNDS = 6;

export interface Backup {
  installation: Installation;
  folder: string;
  baseDir: string;
  /** The archive as plain segments, and with gzip. */
  walDir: string;
  gzipDir: string;
  segments: number;
  /** What `CONTENTS` gave on the primary. */
  contents: string;
}

export const CONTENTS =
  "select count(*) || ' ' || (select sum(abalance * (aid % 1009)) from pgbench_accounts) from pgbench_history";

async function build(installation: Installation, name: DrillName, folder: string): Promise<void> {
  const [wal, gzip] = [join(folder, "wal"), join(folder, "gzip")];
  const primary = await Cluster.create(installation, {
    parent: benchDir(),
    checksums: installation.major >= 18,
  });
  try {
    await pgbenchTables(await primary.start());
    await primary.execute("select pg_switch_wal()");
    primary.configure(archivingTo(wal));
    await primary.restart();
    await backUp(primary, join(folder, "base"));
    await primary.reload({ full_page_writes: DRILLS[name].fullPageWrites });
    for (let round = 0; round < ROUNDS; round++) {
      await transactions(primary, `--random-seed=${round + 1}`);
      await primary.execute("checkpoint");
    }
    writeFileSync(join(folder, "contents"), await primary.value(CONTENTS));
    await archiveAll(primary, wal);
  } finally {
    await primary.dispose();
  }
  await run("cp", ["--archive", wal, gzip]);
  await run("gzip", ["--recursive", gzip]);
}

export async function backupFor(installation: Installation, name: DrillName): Promise<Backup> {
  const folder = join(benchDir(), String(installation.major), name);
  await buildOnce(folder, `the drill ${name}`, (into) => build(installation, name, into));
  const walDir = join(folder, "wal");
  return {
    installation,
    folder,
    baseDir: join(folder, "base"),
    walDir,
    gzipDir: join(folder, "gzip"),
    segments: readdirSync(walDir).filter((each) => !each.includes(".")).length,
    contents: readFileSync(join(folder, "contents"), "utf8"),
  };
}

/** The same archive in a pgBackRest repository, with its default compression. */
export async function repositoryFor({
  installation,
  folder,
  baseDir,
  walDir,
}: Backup): Promise<Repository> {
  const path = join(folder, "pgbackrest");
  await buildOnce(path, "a pgBackRest repository", async (into) => {
    const cluster = Cluster.attach(installation, baseDir);
    await new Repository(join(into, "repository"))
      .fill(cluster, walDir)
      .finally(() => cluster.dispose());
  });
  return new Repository(join(path, "repository"));
}
