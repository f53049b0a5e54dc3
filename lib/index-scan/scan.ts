import { statSync } from "node:fs";
import { addon } from "../core/addon.js";
import type { FileRange } from "../core/bindings/cache.js";
import type {
  IndexRows,
  JoinResult,
  JoinRows,
  ScanRequest,
  ScanResult,
  SideRequest,
} from "../core/bindings/index-scan.js";
import { attempt } from "../core/errors.js";
import { closeHandle } from "../core/handle.js";
import { type JobOptions, jobSchema, runJob } from "../core/job.js";
import {
  callback,
  checkOptions,
  flag,
  integer,
  oneOf,
  optionError,
  type Parsed,
  type Parser,
  reject,
  required,
  text,
} from "../core/options.js";
import { GB } from "../core/units.js";
import { type StreamOptions, streamRequest, streamSchema } from "./stream-options.js";

export interface ScanOptions extends StreamOptions, JobOptions {
  /** The first file of a B-tree index. */
  index: string;
  /** The first file of its table. */
  heap: string;
  backward?: boolean;
  /** Stops after this many rows. */
  limit?: number;
  /** False keeps `limit` from the look-ahead, as when an executor stops without warning. */
  limitHint?: boolean;
  /** False reads each heap page only when it is wanted. */
  prefetch?: boolean;
  /** False lets the look-ahead read as many leaves as it has room for, from the start. */
  yield?: boolean;
  /** Loads the index into the page cache before the clock starts, and reads it there even with `direct`. */
  warmIndex?: boolean;
  /** The type of the index's first column. It is needed for `keys`, `min` and `max`. */
  keyType?: "int2" | "int4" | "int8";
  /** Inclusive bounds on the first column. Either one leaves nulls out. */
  min?: number | bigint | string;
  max?: number | bigint | string;
  /** Also gives the items that are marked dead, as a hot standby would. */
  includeDead?: boolean;
  /** Reads only the heap pages that the visibility map, `<heap>_vm`, does not call all-visible. */
  indexOnly?: boolean;
  /** Gives only the rows that a new query would see. On by default with `indexOnly`, and in joins. */
  visibility?: boolean;
  /** The cluster whose `pg_xact` tells what is visible. By default, the one that `heap` lies in. */
  pgdata?: string;
  /** Gives `onRows` copies of the heap pages. */
  pages?: boolean;
  /** Gets the rows in order, and may keep them. If it returns a promise, the scan waits. */
  onRows?: (rows: IndexRows) => unknown;
}

const key: Parser<bigint> = (value, name) => {
  const isWhole = typeof value === "string" ? /^-?\d+$/.test(value) : Number.isSafeInteger(value);
  const parsed = isWhole ? BigInt(value as string | number) : value;
  if (typeof parsed === "bigint" && parsed === BigInt.asIntN(64, parsed)) return parsed;
  const rightType = ["number", "bigint", "string"].includes(typeof value);
  return reject(name, `a whole number from ${-(2n ** 63n)} to ${2n ** 63n - 1n}`, value, rightType);
};

export const scanSchema = {
  index: text,
  heap: text,
  backward: flag,
  limit: integer(0, Number.MAX_SAFE_INTEGER),
  limitHint: flag,
  prefetch: flag,
  yield: flag,
  warmIndex: flag,
  keyType: oneOf("int2", "int4", "int8"),
  min: key,
  max: key,
  includeDead: flag,
  indexOnly: flag,
  visibility: flag,
  pgdata: text,
  pages: flag,
  onRows: callback<(rows: IndexRows) => unknown>(),
  ...streamSchema,
  ...jobSchema,
};

type ParsedScan = Omit<Parsed<typeof scanSchema>, "onRows">;

export function sideRequest(options: ParsedScan): SideRequest {
  if ((options.min ?? options.max) !== undefined && !options.keyType) {
    throw optionError("keyType", "is required for a range of keys", TypeError);
  }
  if (options.pages && options.indexOnly) {
    throw optionError("pages", "cannot be given by an index-only scan", TypeError);
  }
  return {
    ...options,
    ...streamRequest(options),
    index: required(options.index, "index"),
    heap: required(options.heap, "heap"),
    backward: options.backward ?? false,
    ioConcurrency: options.prefetch === false ? 0 : options.ioConcurrency,
    limitHint: options.limitHint === false ? undefined : options.limit,
    visibility: options.visibility ?? options.indexOnly ?? false,
  };
}

/** All of a fork's files. What is wrong with one is for the scan to say. */
function filesOf(first: string): FileRange[] {
  const files: FileRange[] = [];
  for (let path = first; ; path = `${first}.${files.length}`) {
    const bytes = attempt(() => statSync(path).size) ?? 0;
    if (bytes > 0) files.push({ path, offset: 0, bytes });
    if (bytes !== GB) return files;
  }
}

/** The result is a `JoinResult` if the request has a `join`. */
export async function runScan(
  request: Omit<ScanRequest, "rows" | "pages">,
  options: ParsedScan,
  onRows: ((rows: JoinRows) => unknown) | undefined,
): Promise<ScanResult | JoinResult> {
  const native = addon();
  if (options.warmIndex) {
    const files = [request.index, request.join?.inner.index ?? []].flat().flatMap(filesOf);
    await runJob(() => native.controlCache("load", files), options);
  }
  const scan = native.openScan({ ...request, rows: !!onRows, pages: options.pages ?? false });
  try {
    for (;;) {
      const { result, ...rows } = await runJob(() => native.continueScan(scan), options);
      if (rows.outer.blocks.length > 0) await onRows?.(rows);
      if (result) return result;
    }
  } finally {
    closeHandle(scan);
  }
}

/**
 * Reads a B-tree index in order, and the heap page of each TID, prefetching the latter. The files
 * are opened read-only. Without `visibility` or `indexOnly`, TIDs of deleted rows come too.
 */
export async function scanIndex(options: ScanOptions): Promise<ScanResult> {
  const { onRows, ...parsed } = checkOptions(options, scanSchema);
  const request = { ...sideRequest(parsed), limit: parsed.limit };
  return (await runScan(request, parsed, onRows && (({ outer }) => onRows(outer)))) as ScanResult;
}
