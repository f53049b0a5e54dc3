// The least time in which a volume can do a recovery's I/O, worked out from the WAL alone.

import { readWal } from "../../lib/wal/read-wal.js";
import type { RigSpec } from "../../test/harness/disks/disks.js";
import type { Workload } from "./workloads.js";

const BLOCK_BYTES = 8192;
const REQUEST_BLOCKS = 32;

interface Work {
  requests: number;
  blocks: number;
}

/** What covers each fork's sorted blocks, if a request may span gaps of up to `gap`. */
function cover(forks: number[][], gap: number): Work {
  const work = { requests: 0, blocks: 0 };
  for (const blocks of forks) {
    let [first, last] = [Number.NEGATIVE_INFINITY, Number.NEGATIVE_INFINITY];
    for (const block of blocks) {
      if (block - last > gap + 1 || block - first >= REQUEST_BLOCKS) {
        work.requests++;
        [first, last] = [block, block - 1];
      }
      work.blocks += block - last;
      last = block;
    }
  }
  return work;
}

/**
 * Each page whose first use is a read is read once, and each page that is used is written once,
 * with unlimited memory and foresight. Reads may bridge gaps; writes cannot.
 */
export async function leastIoSeconds(workload: Workload, spec: RigSpec): Promise<number> {
  const forks = new Map<string, Map<number, boolean>>();
  for await (const record of readWal(workload.walDir, { start: workload.startLsn })) {
    for (const { database, relation, fork, block, image, willInit } of record.blocks) {
      const name = `${database}/${relation}/${fork}`;
      const isRead = forks.get(name) ?? new Map<number, boolean>();
      forks.set(name, isRead);
      if (!isRead.has(block)) isRead.set(block, !image && !willInit && !workload.warmCache);
    }
  }
  const blocksWhere = (counts: (isRead: boolean) => boolean): number[][] =>
    [...forks.values()].map((uses) =>
      [...uses].flatMap(([block, isRead]) => (counts(isRead) ? block : [])).sort((a, b) => a - b),
    );
  const read = blocksWhere((isRead) => isRead);
  const writes = cover(
    blocksWhere(() => spec.shared === true),
    0,
  );
  const times = Array.from({ length: REQUEST_BLOCKS }, (_, gap) => {
    const reads = cover(read, gap);
    return Math.max(
      (reads.requests + writes.requests) / spec.iops,
      ((reads.blocks + writes.blocks) * BLOCK_BYTES) / (spec.throughput * 2 ** 20),
    );
  });
  return Math.min(...times);
}
