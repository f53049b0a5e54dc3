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
import { asSystemError } from "../core/system-error.js";
import { clusterPath } from "../postgres/cluster.js";
import { blockRange, filesUnder } from "./files.js";
import { filesOfRelations } from "./relations.js";

export interface PageCacheOptions extends JobOptions {
  /** `"[[tablespace/]database/]relfilenumber"` with `pgdata`, or a name with `dsn`. */
  relation?: string | number | (string | number)[];
  pgdata?: string;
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
  dsn: text,
  fork: listOf(oneOf(...FORKS)),
  blocks: blockRange,
  withIndexes: flag,
  withToast: flag,
  dryRun: flag,
};

async function selectFiles(paths: string[], options: Parsed<typeof schema>): Promise<FileRange[]> {
  const { relation = [], blocks, signal } = options;
  if (relation.length === 0) {
    if (paths.length === 0) throw optionError("relation", "or a path is required", TypeError);
    for (const name of ["pgdata", "dsn", "fork", "withIndexes", "withToast"] as const) {
      if (options[name]) throw optionError(name, "applies to a relation, and none was given");
    }
  }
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
      "use or on tmpfs."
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
  const ranges = await selectFiles(texts(paths, "paths"), checked).catch((error) => {
    throw asSystemError(error);
  });
  for (const { path, offset, bytes } of ranges) {
    checked.onVerbose?.(`selected ${path}: ${formatBytes(bytes)} from byte ${offset}`);
  }
  const start = () => addon().controlCache(dryRun ? "status" : chosen, ranges);
  const files = await runJob(start, checked);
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
