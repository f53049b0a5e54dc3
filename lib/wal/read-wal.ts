import { addon } from "../core/addon.js";
import type { Handle, NativeJob } from "../core/bindings/runtime.js";
import type { BlockReference, WalBatch, WalRange } from "../core/bindings/wal.js";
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

export interface WalRecord {
  lsn: bigint;
  /** As pg_waldump spells it. */
  rmgr: string;
  info: number;
  /** The record's total length. */
  length: number;
  xid: number;
  blocks: BlockReference[];
}

/** A resource manager's name as pg_waldump spells it, or undefined for an id that is not in use. */
export function rmgrName(id: number): string | undefined {
  return rmgrNames()[integer(0, 255)(id, "id")] ?? undefined;
}

type Step = IteratorResult<WalBatch, WalRange>;

/** Stays one batch ahead of its consumer, so that decoding and consuming overlap. */
async function* batches(input: SelectingInput): AsyncGenerator<WalBatch, WalRange, undefined> {
  let handle: Handle | undefined;
  let job: NativeJob<Step> | undefined;
  try {
    const request = await openSelection(input);
    const opened = addon().openRecords(request);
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

/** As `readWal`, but many times as fast: thousands of records at a time, in typed arrays. */
export function readWalBatches(
  wal: WalInput,
  options?: ReadWalOptions,
): AsyncGenerator<WalBatch, WalRange, undefined> {
  return batches(Input.of(wal, checkOptions(options, readSchema)));
}

function recordAt(batch: WalBatch, index: number): WalRecord {
  const columns = batch.blocks;
  const blocks: BlockReference[] = [];
  const end = batch.firstBlock[index + 1] as number;
  for (let i = batch.firstBlock[index] as number; i < end; i++) {
    blocks.push({
      tablespace: columns.tablespace[i] as number,
      database: columns.database[i] as number,
      relation: columns.relation[i] as number,
      fork: FORKS[columns.fork[i] as number] as Fork,
      block: columns.block[i] as number,
      image: columns.image[i] === 1,
      willInit: columns.willInit[i] === 1,
    });
  }
  return {
    lsn: batch.lsn[index] as bigint,
    rmgr: rmgrNames()[batch.rmgr[index] as number] as string,
    info: batch.info[index] as number,
    length: batch.length[index] as number,
    xid: batch.xid[index] as number,
    blocks,
  };
}

async function* recordsOf(
  batches: AsyncGenerator<WalBatch, WalRange | undefined, undefined>,
  signal: AbortSignal | undefined,
): AsyncGenerator<WalRecord, WalRange, undefined> {
  try {
    for (;;) {
      const { done, value } = await batches.next();
      if (done) return value as WalRange;
      for (let i = 0; i < value.lsn.length; i++) {
        throwIfAborted(signal);
        yield recordAt(value, i);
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
  return recordsOf(readWalBatches(wal, options), options?.signal);
}
