// What dump and readWal share: filters, and records that arrive in portions.

import { addon } from "../core/addon.js";
import type { Handle } from "../core/bindings/runtime.js";
import type { NextPortion, WalRange } from "../core/bindings/wal.js";
import type { Fork } from "../core/forks.js";
import { FORKS } from "../core/forks.js";
import { closeHandle } from "../core/handle.js";
import { runJob, throwIfAborted } from "../core/job.js";
import { integer, listOf, oneOf, type Parsed, type Parser, reject } from "../core/options.js";
import {
  parseRelationPath,
  type RelationPath,
  requireSameFork,
} from "../postgres/relation-path.js";
import { assuming } from "./from-cluster.js";
import type { Input } from "./input.js";
import { rmgrNames } from "./rmgr-names.js";
import { type WalOptions, walSchema } from "./source.js";

/** `relation`, `fork` and `block` must hold for one and the same of a record's blocks. */
export interface ReadWalOptions extends WalOptions {
  /** A relfilenumber, `"tablespace/database/relfilenumber"`, or a path such as `"base/5/16384"`. */
  relation?: number | string;
  fork?: Fork;
  block?: number;
  /** One or more resource managers, as pg_waldump spells them, in any letter case. */
  rmgr?: string | readonly string[];
  xid?: number;
  /** Stops after this many matching records. */
  limit?: number;
}

const rmgr: Parser<number> = (value, name) => {
  const wanted = typeof value === "string" ? value.toLowerCase() : undefined;
  const id = rmgrNames().findIndex((known) => known !== null && known.toLowerCase() === wanted);
  if (id >= 0) return id;
  const builtIn = rmgrNames().slice(0, rmgrNames().indexOf(null)).join(", ");
  return reject(name, `among ${builtIn} and custom128 to custom255`, value, wanted !== undefined);
};

const oid = integer(0);

const relation: Parser<Partial<RelationPath>> = (value, name) => {
  const path = typeof value === "string" ? parseRelationPath(value) : undefined;
  if (path) return path;
  if (typeof value === "string" && !/^\d+(\/\d+\/\d+)?$/.test(value.trim())) {
    const wanted =
      "a relfilenumber, three numbers as in 1663/5/16384, or a path as in base/5/16384";
    reject(name, wanted, value, true);
  }
  const parts = typeof value === "string" ? value.split("/") : [value];
  const [relation, database, tablespace] = parts.map((part) => oid(part, name)).reverse();
  return { tablespace, database, relation };
};

export const readSchema = {
  ...walSchema,
  relation,
  fork: oneOf(...FORKS),
  block: integer(0),
  rmgr: listOf(rmgr),
  xid: integer(0),
  limit: integer(1, Number.MAX_SAFE_INTEGER),
};

/** How many records from the first on make up the limit, where that can be told beforehand. */
function recordsNeeded(options: Parsed<typeof readSchema>): number | undefined {
  const { start, relation, fork, block, rmgr, xid, limit } = options;
  return (start ?? relation ?? fork ?? block ?? rmgr ?? xid) === undefined ? limit : undefined;
}

/** Stays one portion ahead of its consumer, so that decoding and consuming overlap. */
export async function* portions<T>(
  input: Input<Parsed<typeof readSchema>>,
  next: NextPortion<T>,
): AsyncGenerator<T, WalRange, undefined> {
  let handle: Handle | undefined;
  let job: ReturnType<NextPortion<T>> | undefined;
  try {
    const request = await input.open(recordsNeeded(input.options));
    const { tablespace, database, relation, fork = request.fork } = request.relation ?? {};
    requireSameFork({ fork }, request.fork && [request.fork]);
    const opened = addon().openRecords({
      ...request,
      tablespace,
      database,
      relation,
      fork: fork && FORKS.indexOf(fork),
    });
    handle = opened;
    const start = (): Promise<IteratorResult<T, WalRange>> => {
      const pending = runJob(() => {
        job = next(opened);
        return job;
      }, request);
      // It may fail while the consumer is busy, and is awaited in its turn.
      pending.catch(() => {});
      return pending;
    };
    for (let pending = start(); ; ) {
      const result = await pending;
      if (result.done) return assuming(result.value, request);
      pending = start();
      yield result.value;
      throwIfAborted(request.signal);
    }
  } finally {
    job?.cancel();
    await job?.result.catch(() => {});
    if (handle) closeHandle(handle);
    input.close();
  }
}
