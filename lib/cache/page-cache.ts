import { addon } from "../core/addon.js";
import type { CachedFile, FileRange, PageCacheAction } from "../core/bindings/cache.js";
import { WalaheadError } from "../core/errors.js";
import { FORKS } from "../core/forks.js";
import { formatBytes } from "../core/format.js";
import { type JobOptions, jobSchema, runJob } from "../core/job.js";
import {
  checkOptions,
  flag,
  listOf,
  oneOf,
  optionError,
  type Parsed,
  type Parser,
  text,
} from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { asSystemError } from "../core/system-error.js";
import { clusterPath, dataDirectoryOf, requireSameCluster } from "../postgres/cluster.js";
import { type Connection, dsn, withConnection } from "../postgres/connection.js";
import { readControl } from "../postgres/control.js";
import { blockRange, filesUnder } from "./files.js";
import { namesOfFiles } from "./names.js";
import { filesOfRelations } from "./relations.js";

export interface PageCacheOptions extends JobOptions {
  /**
   * `"[[tablespace/]database/]relfilenumber"` or a path such as `"base/5/16384"` with `pgdata`, or
   * a name with `dsn`.
   */
  relation?: string | number | (string | number)[];
  pgdata?: string;
  /** The server that looks up names, and gives each file its `name`. */
  dsn?: string;
  /** Any of main, fsm, vm and init. By default all, or with `blocks` the main fork. */
  fork?: string | string[];
  /** 8 kB blocks of each file or fork: `7`, `"0-127"` (both included) or `"128-"`. */
  blocks?: string | number;
  /** Adds the indexes of a relation that is given by name. */
  withIndexes?: boolean;
  /** Adds its TOAST table, with that table's index. */
  withToast?: boolean;
  /** Finds and measures the files, but neither evicts nor loads. */
  dryRun?: boolean;
}

export interface PageCacheResult {
  action: PageCacheAction;
  dryRun: boolean;
  files: CachedFile[];
  /** Totals over `files`; null if any one is unknown. */
  bytes: number;
  residentBytes: number | null;
  residentBytesBefore: number | null;
}

/** Paths and names may hold commas, so only an array is a list. */
const texts: Parser<string[]> = (value, name) =>
  [value].flat().map((each) => text(typeof each === "number" ? String(each) : each, name));

const schema = {
  ...jobSchema,
  relation: texts,
  pgdata: clusterPath,
  dsn,
  fork: listOf(oneOf(...FORKS)),
  blocks: blockRange,
  withIndexes: flag,
  withToast: flag,
  dryRun: flag,
};

type Checked = Parsed<typeof schema>;

function requireSelection(paths: string[], options: Checked): void {
  if (options.relation?.length) return;
  if (paths.length === 0) throw optionError("relation", "or a path is required", TypeError);
  for (const name of ["pgdata", "fork", "withIndexes", "withToast"] as const) {
    const helpsNaming = name === "pgdata" && options.dsn !== undefined;
    if (options[name] && !helpsNaming) {
      throw optionError(name, "applies to a relation, and none was given");
    }
  }
}

async function selectFiles(paths: string[], options: Checked & { server?: Connection }) {
  const { relation = [], blocks, signal } = options;
  const ranges = [
    ...(await filesUnder(paths, blocks, signal)),
    ...(relation.length > 0 ? await filesOfRelations(relation, options) : []),
  ];
  if (ranges.length === 0 && blocks) {
    throw new WalaheadError(
      "NOT_FOUND",
      `block ${blocks.first} is past the end of everything that was named. Blocks count from 0.`,
    );
  }
  return [...new Map(ranges.map((range) => [range.path, range])).values()];
}

async function selectAndName(
  paths: string[],
  options: Checked,
): Promise<{ ranges: FileRange[]; names?: Map<string, string | undefined> }> {
  requireSelection(paths, options);
  if (options.dsn === undefined) return { ranges: await selectFiles(paths, options) };
  return withConnection(options, async (server) => {
    const pgdata =
      options.pgdata ?? (await dataDirectoryOf(server, spelled`give the folder with --pgdata`));
    await requireSameCluster(server, pgdata, readControl(pgdata).systemId);
    const ranges = await selectFiles(paths, { ...options, pgdata, server });
    return { ranges, names: await namesOfFiles(ranges, pgdata, server) };
  });
}

function total(files: CachedFile[], field: "residentBytes" | "residentBytesBefore"): number | null {
  if (files.some((file) => file[field] === null)) return null;
  return files.reduce((sum, file) => sum + (file[field] ?? 0), 0);
}

function shortfall({ action, dryRun, bytes, residentBytes }: PageCacheResult): string | undefined {
  if (residentBytes === null) {
    return (
      "the kernel will not say what is cached of a file that you neither own nor may write. " +
      "Run as the files' owner or as root to see it."
    );
  }
  if (action === "evict" && !dryRun && residentBytes > 0) {
    return (
      `${formatBytes(residentBytes)} stayed cached. The kernel keeps pages that are mapped, in ` +
      "use, on tmpfs, or changed and not yet written."
    );
  }
  if (action === "load" && !dryRun && residentBytes < bytes) {
    return (
      `${formatBytes(bytes - residentBytes)} was read but is not cached. Memory, or this cgroup's ` +
      "share of it, may be too small, or the file system may keep a cache of its own, as ZFS does."
    );
  }
  return undefined;
}

/** Shows, empties or fills the kernel's page cache for files, folders and relations. */
export async function pageCache(
  action: PageCacheAction,
  paths: string | string[] = [],
  options?: PageCacheOptions,
): Promise<PageCacheResult> {
  const chosen = oneOf("status", "evict", "load")(action, "action");
  const checked = checkOptions(options, schema);
  const { dryRun = false, onWarning } = checked;
  const { ranges, names } = await selectAndName(texts(paths, "paths"), checked).catch((error) => {
    throw asSystemError(error);
  });
  for (const { path, offset, bytes } of ranges) {
    checked.onVerbose?.(`selected ${path}: ${formatBytes(bytes)} from byte ${offset}`);
  }
  const start = () => addon().controlCache(dryRun ? "status" : chosen, ranges);
  const files = await runJob(start, checked);
  for (const file of files) {
    const name = names?.get(file.path);
    if (name !== undefined) file.name = name;
  }
  const result = {
    action: chosen,
    dryRun,
    files,
    bytes: files.reduce((sum, file) => sum + file.bytes, 0),
    residentBytes: total(files, "residentBytes"),
    residentBytesBefore: total(files, "residentBytesBefore"),
  };
  const warning = shortfall(result);
  if (warning) onWarning?.(warning);
  return result;
}
