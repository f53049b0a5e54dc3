import type { JoinMethod, JoinResult, JoinRows } from "../core/bindings/index-scan.js";
import {
  callback,
  checkOptions,
  flag,
  integer,
  oneOf,
  optionError,
  required,
  text,
} from "../core/options.js";
import { runScan, type ScanOptions, scanSchema, sideRequest } from "./scan.js";

/**
 * `index`, `heap`, `keyType`, `indexOnly`, `backward`, `min` and `max` describe the outer side, and
 * `limit` counts the join's rows. The other options of a scan hold for each side.
 */
export interface JoinOptions extends Omit<ScanOptions, "onRows"> {
  keyType: NonNullable<ScanOptions["keyType"]>;
  /**
   * "merge" (the default) marks and restores the inner scan. "nested-loop" rescans it for each
   * outer row, and "anti" does so to give the outer rows that have no match.
   */
  join?: JoinMethod;
  innerIndex: string;
  innerHeap: string;
  /** It has no default: a wider key, read as `keyType`, would match on a part of itself. */
  innerKeyType: NonNullable<ScanOptions["keyType"]>;
  innerIndexOnly?: boolean;
  /** For "merge": no two inner rows have the same key, so nothing is marked or restored. */
  innerUnique?: boolean;
  /** For "nested-loop": the most rows that each rescan gives. 1 makes a semi-join. */
  innerLimit?: number;
  /** Gets the rows in order, and may keep them. If it returns a promise, the join waits. */
  onRows?: (rows: JoinRows) => unknown;
}

const schema = {
  ...scanSchema,
  join: oneOf("merge", "nested-loop", "anti"),
  innerIndex: text,
  innerHeap: text,
  innerKeyType: scanSchema.keyType,
  innerIndexOnly: flag,
  innerUnique: flag,
  innerLimit: integer(1, Number.MAX_SAFE_INTEGER),
  onRows: callback<(rows: JoinRows) => unknown>(),
};

/** Joins two B-tree indexes on their first columns, as the server does, prefetching on each side. */
export async function joinIndexes(options: JoinOptions): Promise<JoinResult> {
  const { onRows, join: method = "merge", ...parsed } = checkOptions(options, schema);
  const { innerUnique, innerLimit, limit } = parsed;
  if (innerUnique && method !== "merge") {
    throw optionError("innerUnique", "is only for a merge join", TypeError);
  }
  if (innerLimit !== undefined && method !== "nested-loop") {
    throw optionError("innerLimit", "is only for a nested loop", TypeError);
  }
  required(parsed.keyType, "keyType");
  // How many outer rows make up the join's limit is not known, so that side gets no hint.
  const outer = { ...parsed, visibility: parsed.visibility ?? true, limit: undefined };
  const inner = sideRequest({
    ...outer,
    index: required(parsed.innerIndex, "innerIndex"),
    heap: required(parsed.innerHeap, "innerHeap"),
    keyType: required(parsed.innerKeyType, "innerKeyType"),
    indexOnly: parsed.innerIndexOnly,
    min: undefined,
    max: undefined,
    limit: method === "anti" ? 1 : innerLimit,
  });
  const request = {
    ...sideRequest(outer),
    limit,
    join: { method, inner, innerUnique, innerLimit },
  };
  return (await runScan(request, parsed, onRows)) as JoinResult;
}
