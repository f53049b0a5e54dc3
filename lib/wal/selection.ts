// What dump and readWal share: the options that select records.

import type { Fork } from "../core/forks.js";
import { FORKS } from "../core/forks.js";
import { flag, integer, listOf, oneOf, type Parsed, type Parser, reject } from "../core/options.js";
import {
  parseRelationPath,
  type RelationPath,
  requireSameFork,
} from "../postgres/relation-path.js";
import { type WithNames, wantsNames } from "./from-cluster.js";
import type { Input } from "./input.js";
import { rmgrNames } from "./rmgr-names.js";
import { type TimeRange, timeSchema, type WalOptions, walSchema } from "./source.js";

/**
 * `relation`, `fork` and `block` must hold for one and the same of a record's blocks. Without `block`,
 * a record that creates, truncates or drops the `relation` matches too.
 */
export interface ReadWalOptions extends WalOptions, TimeRange, WithNames {
  /** A relfilenumber, `"tablespace/database/relfilenumber"`, or a path such as `"base/5/16384"`. */
  relation?: number | string;
  fork?: Fork;
  block?: number;
  /** One or more resource managers, as pg_waldump spells them, in any letter case. */
  rmgr?: string | readonly string[];
  xid?: number;
  /** Stops after this many matching records. */
  limit?: number;
  /** At the end of the WAL, waits for more. It ends at `end`, `until` or `limit`, or by `signal`. */
  follow?: boolean;
  /** Gives each record's main data, which may hold parts of rows. */
  mainData?: boolean;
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
  ...timeSchema,
  names: flag,
  follow: flag,
  mainData: flag,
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

export type SelectingInput = Input<Parsed<typeof readSchema>>;

/** Opens the input, and gives the addon's request for the records that its options select. */
export async function openSelection(input: SelectingInput) {
  const request = await input.open(recordsNeeded(input.options));
  const { tablespace, database, relation, fork = request.fork } = request.relation ?? {};
  requireSameFork({ fork }, request.fork && [request.fork]);
  return {
    ...request,
    names: wantsNames(request),
    tablespace,
    database,
    relation,
    fork: fork && FORKS.indexOf(fork),
  };
}
