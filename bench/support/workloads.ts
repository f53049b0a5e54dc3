// Builds a workload on a real server once, and keeps it in WALAHEAD_BENCH_DIR.

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { benchDir } from "../../test/harness/disks/bench-dir.js";
import { Cluster, type Installation, temporaryFolder } from "../../test/harness/postgres/index.js";
import {
  beginWal,
  copyBase,
  parseLsn,
  RECORDING_SETTINGS,
  takeWal,
  type WalRange,
} from "../../test/harness/postgres/recording.js";
import { type CaseName, RECIPES, type Recipe, recipeOf } from "./cases.js";

interface WorkloadFacts extends WalRange {
  major: number;
  version: string;
  walBytes: number;
}

/** Its folders are shared between benchmarks: never write to them. */
export interface Workload extends WorkloadFacts {
  name: CaseName;
  title: string;
  /** The data directory before recovery, with an empty pg_wal. */
  baseDir: string;
  walDir: string;
  /** Whether the data files are in the kernel's cache when recovery starts. */
  warmCache: boolean;
}

const FACTS_FILE = "workload.json";

/** The arguments with which `replay` or `analyze` sees just what the server's recovery sees. */
export function workloadArguments({ walDir, baseDir, startLsn }: Workload): string[] {
  return [walDir, "--pgdata", baseDir, "--start", startLsn];
}

async function build(installation: Installation, recipe: Recipe, folder: string): Promise<void> {
  const settings = { ...RECORDING_SETTINGS, full_page_writes: recipe.fullPageWrites };
  // Checksums as initdb has them by default.
  const checksums = installation.major >= 18;
  const cluster = await Cluster.create(installation, { parent: benchDir(), settings, checksums });
  try {
    await cluster.start();
    await recipe.setUp(cluster);
    const startLsn = await beginWal(cluster);
    if (!recipe.grownFiles) await copyBase(cluster, join(folder, "base"));
    await recipe.load(cluster);
    const range = await takeWal(cluster, startLsn, join(folder, "wal"));
    if (recipe.grownFiles) await copyBase(cluster, join(folder, "base"));

    const { major, version } = installation;
    const walBytes = Number(parseLsn(range.endLsn) - parseLsn(startLsn));
    const facts: WorkloadFacts = { major, version, ...range, walBytes };
    writeFileSync(join(folder, FACTS_FILE), `${JSON.stringify(facts, null, 2)}\n`);
  } finally {
    await cluster.dispose();
  }
}

/** A workload appears by one rename, so it is whole or absent. Of two builders the first wins. */
function publish(built: string, target: string): void {
  mkdirSync(dirname(target), { recursive: true });
  try {
    renameSync(built, target);
  } catch (error) {
    if (!existsSync(target)) throw error;
  }
}

/** Has `fill` make the contents of `folder`, unless it is there. */
export async function buildOnce(
  folder: string,
  what: string,
  fill: (into: string) => Promise<void>,
): Promise<void> {
  if (existsSync(folder)) return;
  console.error(`Building ${what} ...`);
  const building = temporaryFolder("building", benchDir());
  try {
    await fill(building.path);
    publish(building.path, folder);
  } finally {
    building.remove();
  }
}

/** The workload from the cache under `cacheDir`, built first if it is not there. */
async function load(installation: Installation, name: CaseName, cacheDir: string) {
  const recipeName = recipeOf(name);
  const recipe: Recipe = RECIPES[recipeName];
  const folder = folderOf(installation, name, cacheDir);
  await buildOnce(folder, `${recipeName} on PostgreSQL ${installation.version}`, (into) =>
    build(installation, recipe, into),
  );
  const facts: WorkloadFacts = JSON.parse(readFileSync(join(folder, FACTS_FILE), "utf8"));
  const warmCache = name === "tpcb-cached";
  const title = warmCache ? `${recipe.title}, data cached` : recipe.title;
  const folders = { baseDir: join(folder, "base"), walDir: join(folder, "wal") };
  return { ...facts, ...folders, name, title, warmCache };
}

function folderOf({ major }: Installation, name: CaseName, cacheDir: string): string {
  return join(cacheDir, String(major), recipeOf(name));
}

/** The workload, which is built on first use and then kept. */
export function workload(installation: Installation, name: CaseName): Promise<Workload> {
  return load(installation, name, benchDir());
}

/** Lends a workload to `use`. One that is not yet in the cache is built, and removed afterwards. */
export async function withPassingWorkload<T>(
  installation: Installation,
  name: CaseName,
  use: (workload: Workload) => Promise<T>,
): Promise<T> {
  const isCached = existsSync(folderOf(installation, name, benchDir()));
  return isCached
    ? use(await workload(installation, name))
    : withNewWorkload(installation, name, use);
}

/** The same past the cache, whose clusters a development build may be unable to start. */
export async function withNewWorkload<T>(
  installation: Installation,
  name: CaseName,
  use: (workload: Workload) => Promise<T>,
): Promise<T> {
  const passing = temporaryFolder("passing", benchDir());
  try {
    return await use(await load(installation, name, passing.path));
  } finally {
    passing.remove();
  }
}
