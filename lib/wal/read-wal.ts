import { addon } from "../core/addon.js";
import type { Handle, NativeJob } from "../core/bindings/runtime.js";
import type {
  BlockReference,
  Meanings,
  RecordDetails,
  WalBatch,
  WalRange,
} from "../core/bindings/wal.js";
import { FORKS, type Fork } from "../core/forks.js";
import { closeHandle } from "../core/handle.js";
import { runJob, throwIfAborted } from "../core/job.js";
import { checkOptions, integer } from "../core/options.js";
import { assuming } from "./from-cluster.js";
import { Input, type WalInput } from "./input.js";
import { rmgrNames } from "./rmgr-names.js";
import {
  openSelection,
  type ReadWalOptions,
  readSchema,
  type SelectingInput,
} from "./selection.js";

export interface WalRecord extends RecordDetails {
  lsn: bigint;
  /** As pg_waldump spells it. */
  rmgr: string;
  info: number;
  /** The record's total length. */
  length: number;
  xid: number;
  blocks: BlockReference[];
  /** As pg_waldump spells it, such as `COMMIT`. Null if it has no name. */
  operation: string | null;
  /** Where the next record may start. */
  endLsn: bigint;
  /** With the option `mainData`. */
  mainData?: Uint8Array;
}

const byte = integer(0, 255);

/** A resource manager's name as pg_waldump spells it, or undefined for an id that is not in use. */
export function rmgrName(id: number): string | undefined {
  return rmgrNames()[byte(id, "id")] ?? undefined;
}

const operationNames = new Map<number, string | null>();

function operationOf(version: number, rmgr: number, info: number): string | null {
  const key = (version << 16) | (rmgr << 8) | info;
  let name = operationNames.get(key);
  if (name === undefined) {
    name = addon().operationName(version, rmgr, info) || null;
    operationNames.set(key, name);
  }
  return name;
}

/** The operation of a batch's record, as pg_waldump spells it, or null if it has no name. */
export function operationName(version: number, rmgr: number, info: number): string | null {
  return operationOf(byte(version, "version"), byte(rmgr, "rmgr"), byte(info, "info"));
}

type Batch = WalBatch & { meanings?: Meanings };
type Step = IteratorResult<Batch, WalRange>;

/** Stays one batch ahead of its consumer, so that decoding and consuming overlap. */
async function* batches(
  input: SelectingInput,
  withMeanings: boolean,
): AsyncGenerator<Batch, WalRange, undefined> {
  let handle: Handle | undefined;
  let job: NativeJob<Step> | undefined;
  try {
    const request = await openSelection(input);
    const opened = addon().openRecords(
      { ...request, names: request.names && withMeanings },
      withMeanings,
    );
    handle = opened;
    const start = (): Promise<Step> => {
      const pending = runJob(() => {
        job = addon().nextBatch(opened);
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

const { names: _, mainData: __, ...batchSchema } = readSchema;

/**
 * As `readWal`, but many times as fast: thousands of records at a time, in typed arrays, and with no
 * names or details.
 */
export function readWalBatches(
  wal: WalInput,
  options?: Omit<ReadWalOptions, "names" | "mainData">,
): AsyncGenerator<WalBatch, WalRange, undefined> {
  return batches(Input.of(wal, checkOptions(options, batchSchema)), false);
}

function recordAt(batch: WalBatch, meanings: Meanings, index: number): WalRecord {
  const columns = batch.blocks;
  const { names, nameOfBlock, mainData, mainDataEnd } = meanings;
  const blocks: BlockReference[] = [];
  const end = batch.firstBlock[index + 1] as number;
  for (let i = batch.firstBlock[index] as number; i < end; i++) {
    const block: BlockReference = {
      tablespace: columns.tablespace[i] as number,
      database: columns.database[i] as number,
      relation: columns.relation[i] as number,
      fork: FORKS[columns.fork[i] as number] as Fork,
      block: columns.block[i] as number,
      image: columns.image[i] === 1,
      willInit: columns.willInit[i] === 1,
    };
    if (names.length > 0) block.name = names[nameOfBlock[i] as number];
    blocks.push(block);
  }
  const rmgr = batch.rmgr[index] as number;
  const info = batch.info[index] as number;
  const record: WalRecord = {
    lsn: batch.lsn[index] as bigint,
    rmgr: rmgrNames()[rmgr] as string,
    info,
    length: batch.length[index] as number,
    xid: batch.xid[index] as number,
    blocks,
    operation: operationOf(batch.version, rmgr, info),
    endLsn: batch.endLsn[index] as bigint,
  };
  if (mainDataEnd.length > 0)
    record.mainData = mainData.slice(mainDataEnd[index - 1] ?? 0, mainDataEnd[index]);
  return record;
}

async function* recordsOf(
  batches: AsyncGenerator<Batch, WalRange | undefined, undefined>,
  signal: AbortSignal | undefined,
): AsyncGenerator<WalRecord, WalRange, undefined> {
  try {
    for (;;) {
      const { done, value } = await batches.next();
      if (done) return value as WalRange;
      const meanings = value.meanings as Meanings;
      const details: [number, RecordDetails][] = JSON.parse(meanings.details);
      for (let i = 0, next = 0; i < value.lsn.length; i++) {
        throwIfAborted(signal);
        const record = recordAt(value, meanings, i);
        yield details[next]?.[0] === i ? Object.assign(record, details[next++]?.[1]) : record;
      }
    }
  } finally {
    await batches.return(undefined);
  }
}

/**
 * The records, in order. Damage is thrown after the records before it; leaving the loop early frees
 * everything. The generator's return value says where and why the WAL ended.
 */
export function readWal(
  wal: WalInput,
  options?: ReadWalOptions,
): AsyncGenerator<WalRecord, WalRange, undefined> {
  return recordsOf(
    batches(Input.of(wal, checkOptions(options, readSchema)), true),
    options?.signal,
  );
}
