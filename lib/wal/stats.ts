import { addon } from "../core/addon.js";
import { type NativeJob, runJob } from "../core/job.js";
import { checkOptions, integer } from "../core/options.js";
import { Input, type WalInput } from "./input.js";
import type { BlockReference } from "./read-wal.js";
import { type WalOptions, type WalRange, walSchema } from "./source.js";

export interface StatsOptions extends WalOptions {
  /** How many of the hottest blocks to report. Default 10. */
  top?: number;
}

interface ReferenceTotals {
  blockRefs: number;
  fullPageImages: number;
  /** What those images take in the WAL: less their holes, and compressed. */
  imageBytes: number;
}

interface RecordTotals extends ReferenceTotals {
  records: number;
  /** The records' lengths, images included. */
  bytes: number;
}

type RelationId = Pick<BlockReference, "tablespace" | "database" | "relation">;

export interface WalStats extends WalRange, RecordTotals {
  /** Null for text, which does not say. */
  segmentSize: number | null;
  /** In order of id. */
  byRmgr: ({ rmgr: string } & RecordTotals)[];
  /** Every relation, the most referenced first. */
  byRelation: (RelationId & ReferenceTotals)[];
  hotBlocks: (RelationId & Pick<BlockReference, "fork" | "block"> & { blockRefs: number })[];
  /** By how much a count in `hotBlocks` may be too low. 0 below 131,072 distinct blocks. */
  hotBlocksUndercount: number;
  seconds: number;
}

interface Native {
  stats(request: object): NativeJob<WalStats>;
}

export const DEFAULT_TOP = 10;
const schema = { ...walSchema, top: integer(0, 100_000) };

/** Totals by resource manager and by relation, and the hottest blocks. Checks every CRC. */
export async function stats(wal: WalInput, options?: StatsOptions): Promise<WalStats> {
  return new Input(wal, checkOptions(options, schema)).use((request) =>
    runJob(() => addon<Native>().stats({ ...request, top: request.top ?? DEFAULT_TOP }), request),
  );
}
