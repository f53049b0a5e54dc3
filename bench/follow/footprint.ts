// What `follow` itself costs: its memory as segments go by, and its CPU when nothing happens.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Child, Cluster, type Installation } from "../../test/harness/postgres/index.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import { stopCompanion } from "../support/real-recovery.js";
import { type Column, formatMegabytes, printResults } from "../support/report.js";

interface Options {
  seconds: number;
  segments: number;
  json?: boolean;
}

interface Row {
  phase: string;
  /** Of one core. */
  cpuPercent: number;
  residentBytes: number;
}

const COLUMNS: Column<Row>[] = [
  { title: "phase", cell: (row) => row.phase, align: "left" },
  { title: "CPU", cell: (row) => `${row.cpuPercent.toFixed(2)}%` },
  { title: "resident MB", cell: (row) => formatMegabytes(row.residentBytes) },
];

const LOAD_PHASES = 4;
const ROWS = 200_000;
/** /proc counts CPU time in these on every Linux. */
const TICK_MS = 10;
/** Long enough for `follow` to notice that all is quiet. */
const SETTLE_MS = 3000;

function cpuMilliseconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
  const [user, system] = fields.slice(11, 13);
  return (Number(user) + Number(system)) * TICK_MS;
}

async function during(phase: string, { pid }: Child, work: () => Promise<unknown>): Promise<Row> {
  const [startedAt, cpuBefore] = [performance.now(), cpuMilliseconds(pid)];
  await work();
  const kilobytes = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return {
    phase,
    cpuPercent: (100 * (cpuMilliseconds(pid) - cpuBefore)) / (performance.now() - startedAt),
    residentBytes: Number(kilobytes) * 1024,
  };
}

/** Each segment changes rows all over the table. */
async function writeSegments(primary: Cluster, count: number): Promise<void> {
  for (let segment = 0; segment < count; segment++) {
    await primary.sql(`
      update t set n = n + 1
       where id = any (array(select (random() * ${ROWS})::int from generate_series(1, 500)));
      select pg_switch_wal()`);
  }
}

async function measure(primary: Cluster, standby: Cluster, options: Options): Promise<Row[]> {
  const args = ["--pgdata", standby.dataDir, "--dsn", standby.dsn, "--metrics-port", "0"];
  const follower = spawnWalahead(["follow", ...args]);
  const rows: Row[] = [];
  const rest = async (phase: string) => {
    await sleep(SETTLE_MS);
    rows.push(await during(phase, follower, () => sleep(options.seconds * 1000)));
  };
  const count = Math.ceil(options.segments / LOAD_PHASES);
  for (let phase = 1; phase <= LOAD_PHASES; phase++) {
    const load = () => writeSegments(primary, count);
    rows.push(await during(`up to segment ${phase * count}`, follower, load));
  }
  await standby.waitForReplay(await primary.currentLsn());
  await rest("idle standby");
  await standby.promote();
  await rest("promoted");
  await stopCompanion(follower);
  return rows;
}

export async function benchFootprint(installation: Installation, options: Options): Promise<void> {
  const settings = { full_page_writes: false, max_wal_size: "256MB", wal_keep_size: "256MB" };
  const primary = await Cluster.create(installation, { segmentMb: 1, settings });
  let standby: Cluster | undefined;
  try {
    await primary.start();
    await primary.execute(
      "create table t (id int primary key, n int, filler char(200)) with (fillfactor = 80)",
      `insert into t select id, 0, '' from generate_series(1, ${ROWS}) id`,
    );
    standby = await primary.standby();
    printResults(await measure(primary, await standby.start(), options), COLUMNS, options);
  } finally {
    await standby?.dispose();
    await primary.dispose();
  }
}
