import { addon } from "../core/addon.js";
import type {
  IndexRows,
  JoinResult,
  ScanRequest,
  ScanResult,
} from "../core/bindings/index-scan.js";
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
import { type ReadStreamOptions, streamRequest, streamSchema } from "./stream-options.js";

export interface ScanOptions extends ReadStreamOptions, JobOptions {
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
  /** The type of the index's first column. It is needed for `keys`, `min` and `max`. */
  keyType?: "int2" | "int4" | "int8";
  /** Inclusive bounds on the first column. Either one leaves nulls out. */
  min?: number | bigint | string;
  max?: number | bigint | string;
  /** Also gives the items that are marked dead, as a hot standby would. */
  includeDead?: boolean;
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

const schema = {
  index: text,
  heap: text,
  backward: flag,
  limit: integer(0, Number.MAX_SAFE_INTEGER),
  limitHint: flag,
  prefetch: flag,
  yield: flag,
  keyType: oneOf("int2", "int4", "int8"),
  min: key,
  max: key,
  includeDead: flag,
  pages: flag,
  onRows: callback<(rows: IndexRows) => unknown>(),
  ...streamSchema,
  ...jobSchema,
};

function scanRequest(options: Parsed<typeof schema>): ScanRequest {
  if ((options.min ?? options.max) !== undefined && !options.keyType) {
    throw optionError("keyType", "is required for a range of keys", TypeError);
  }
  return {
    ...options,
    ...streamRequest(options),
    index: required(options.index, "index"),
    heap: required(options.heap, "heap"),
    backward: options.backward ?? false,
    ioConcurrency: options.prefetch === false ? 0 : options.ioConcurrency,
    limitHint: options.limitHint === false ? undefined : options.limit,
    rows: options.onRows !== undefined,
    pages: options.pages ?? false,
  };
}

/**
 * Reads a B-tree index in order, and the heap page of each TID, prefetching the latter. The files
 * are opened read-only. Row visibility is not judged: TIDs of deleted rows come too, until vacuum.
 */
export async function scanIndex(options: ScanOptions): Promise<ScanResult> {
  const parsed = checkOptions(options, schema);
  const request = scanRequest(parsed);
  const native = addon();
  const scan = native.openScan(request);
  try {
    for (;;) {
      const { rows, result } = await runJob(() => native.continueScan(scan), parsed);
      if (rows.blocks.length > 0) await parsed.onRows?.(rows);
      if (result) return result;
    }
  } finally {
    closeHandle(scan);
  }
}

/** Counts the pairs with equal keys in two ascending indexes, by mark and restore. Not public. */
export async function countMergeJoin(outer: ScanOptions, inner: ScanOptions): Promise<JoinResult> {
  const request = (side: ScanOptions): ScanRequest => {
    required(side.keyType, "keyType");
    return scanRequest(checkOptions(side, schema));
  };
  return runJob(() => addon().mergeJoin(request(outer), request(inner)), outer);
}
