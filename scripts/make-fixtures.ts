// Remakes test/fixtures from real servers: `npm run fixtures [-- NAME...]`.

import { copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { FixtureFacts } from "../test/harness/fixture-format.js";
import {
  Cluster,
  type CreateOptions,
  type Installation,
  requireInstallation,
  SUPPORTED_MAJORS,
  temporaryFolder,
} from "../test/harness/postgres/index.js";
import {
  FIRST_MAJOR_WITH_PREFETCH,
  prefetchCounters,
} from "../test/harness/postgres/prefetch-counters.js";
import {
  beginWal,
  copyBase,
  RECORDING_SETTINGS,
  record,
  supplyWal,
  takeWal,
} from "../test/harness/postgres/recording.js";
import { packRecording, packWaldump, packWalinspect } from "./fixtures/pack.js";
import {
  emitAcrossSegments,
  VARIED_SETTINGS,
  variedLoad,
  variedSetUp,
} from "./fixtures/varied-load.js";

const FIXTURES = fileURLToPath(new URL("../test/fixtures", import.meta.url));
const SEGMENT_MB = 1;

async function startServer(installation: Installation, options: CreateOptions = {}) {
  const settings = { ...RECORDING_SETTINGS, ...options.settings };
  const cluster = await Cluster.create(installation, {
    ...options,
    segmentMb: SEGMENT_MB,
    settings,
  });
  return cluster.start();
}

function serverFacts({ major, version }: Installation) {
  return { major, version, segmentSize: SEGMENT_MB * 2 ** 20 };
}

async function recoveryFacts(cluster: Cluster): Promise<FixtureFacts["recovery"]> {
  if (cluster.installation.major < FIRST_MAJOR_WITH_PREFETCH) return undefined;
  const settings = {
    sharedBuffers: await cluster.value("show shared_buffers"),
    ioConcurrency: Number(await cluster.value("show maintenance_io_concurrency")),
    decodeBuffer: await cluster.value("show wal_decode_buffer_size"),
  };
  return { settings, counters: await prefetchCounters(cluster) };
}

/** Packs a recording of one timeline, with what a real recovery made of it. That proves it whole. */
async function packRecovered(
  installation: Installation,
  recording: string,
  facts: FixtureFacts,
  target: string,
): Promise<void> {
  const walDir = join(recording, "wal");
  const cluster = await Cluster.copyOf(installation, join(recording, "base"));
  supplyWal(walDir, cluster.walDir);
  await cluster.start();
  const reached = await cluster.value("select pg_last_wal_replay_lsn()");
  if (reached !== facts.endLsn)
    throw new Error(`recovery ended at ${reached}, not at ${facts.endLsn}`);
  packRecording(recording, target, { ...facts, recovery: await recoveryFacts(cluster) });
  if (existsSync(join(installation.binDir, "pg_waldump")))
    await packWaldump(installation, { walDir, stretches: [facts] }, target);
  else await packWalinspect(cluster, facts, target);
}

async function makeVaried(installation: Installation, recording: string, target: string) {
  const cluster = await startServer(installation, { checksums: true, settings: VARIED_SETTINGS });
  await variedSetUp(cluster);
  const range = await record(cluster, recording, variedLoad);
  await packRecovered(installation, recording, { ...serverFacts(installation), ...range }, target);
}

function addRows(cluster: Cluster, note: string): Promise<void> {
  return cluster.execute(
    "create table if not exists notes (id serial primary key, note char(300))",
    `insert into notes (note) select '${note}' from generate_series(1, 100)`,
    "update notes set note = note where id % 10 = 0",
  );
}

/** A standby is promoted in mid-segment, while its old primary goes on writing. */
async function makeTimeline(installation: Installation, recording: string, target: string) {
  const walDir = join(recording, "wal");
  const primary = await startServer(installation);
  await addRows(primary, "before the base");
  const standby = await (await primary.standby()).start();
  const startLsn = await beginWal(primary);
  await copyBase(primary, join(recording, "base"));
  await addRows(primary, "on both timelines");
  await emitAcrossSegments(primary);
  await addRows(primary, "just before the switch");
  await standby.waitForReplay(await primary.currentLsn());
  await standby.promote();
  for (const [cluster, note] of [
    [primary, "abandoned"],
    [standby, "promoted"],
  ] as const) {
    await addRows(cluster, note);
    await emitAcrossSegments(cluster);
    await addRows(cluster, note);
  }

  const history = join(standby.walDir, "00000002.history");
  const switchLsn = readFileSync(history, "utf8").split("\t")[1] as string;
  const abandoned = await takeWal(primary, startLsn, walDir);
  const { endLsn } = await takeWal(standby, switchLsn, walDir);
  copyFileSync(history, join(walDir, "00000002.history"));

  const timelineSwitch = { switchLsn, abandonedEndLsn: abandoned.endLsn };
  packRecording(recording, target, {
    ...serverFacts(installation),
    startLsn,
    endLsn,
    timelineSwitch,
  });
  const stretches = [
    { startLsn, endLsn: switchLsn },
    { startLsn: switchLsn, endLsn, timeline: 2 },
  ];
  await packWaldump(installation, { walDir, stretches }, target);
  await packWaldump(installation, { walDir, stretches: [abandoned], abandoned: true }, target);
}

/** A crash loses the segment with a record's second half, and the server writes on from there. */
async function makeOverwrite(installation: Installation, recording: string, target: string) {
  const cluster = await startServer(installation);
  await addRows(cluster, "before the base");
  let overwrittenLsn: string | undefined;
  const range = await record(cluster, recording, async () => {
    await addRows(cluster, "before the crash");
    overwrittenLsn = await cluster.value("select pg_current_wal_insert_lsn()");
    await emitAcrossSegments(cluster);
    const secondHalf = await cluster.value("select pg_walfile_name(pg_current_wal_lsn())");
    await cluster.kill();
    rmSync(join(cluster.walDir, secondHalf));
    await cluster.start();
    await addRows(cluster, "after the crash");
  });
  const facts = { ...serverFacts(installation), ...range, overwrittenLsn };
  await packRecovered(installation, recording, facts, target);
}

const MAKERS = [
  ...SUPPORTED_MAJORS.map((major) => ({ name: String(major), major, make: makeVaried })),
  { name: "timeline", major: 18, make: makeTimeline },
  { name: "overwrite", major: 18, make: makeOverwrite },
  { name: "overwrite-19", major: 19, make: makeOverwrite },
];

const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !MAKERS.some((maker) => maker.name === name));
if (unknown)
  throw new Error(`"${unknown}" is none of ${MAKERS.map(({ name }) => name).join(", ")}`);

for (const { name, major, make } of MAKERS) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  await make(requireInstallation(major), temporaryFolder("recording").path, join(FIXTURES, name));
  console.log(`made test/fixtures/${name}`);
}
// Exiting stops the servers that still run and removes their folders.
process.exit();
