// What a look-up costs a JavaScript caller: one call at a time, and in a typed-array batch.

import { type BlockKey, RecentHash, RecentWindow, readWal } from "../../lib/index.js";
import { interleave, median } from "../support/report.js";

export interface CallCost {
  structure: string;
  capacity: number;
  nsPerCall: number;
  nsPerBatchedLookup: number;
}

const MAX_KEYS = 200_000;

async function readKeys(wal: string[], start?: string): Promise<BlockKey[]> {
  const keys: BlockKey[] = [];
  for await (const { blocks } of readWal(wal, { start })) {
    keys.push(...blocks.filter((block) => block.fork === "main"));
    if (keys.length >= MAX_KEYS) break;
  }
  return keys;
}

export async function measureCalls(
  wal: string[],
  start: string | undefined,
  repeat: number,
): Promise<CallCost[]> {
  const keys = await readKeys(wal, start);
  const words = Uint32Array.from(
    keys.flatMap((key) => [key.tablespace, key.database, key.relation, key.block]),
  );
  const costs: CallCost[] = [];
  for (const [structure, recent] of [
    ["window", new RecentWindow()],
    ["hash", new RecentHash()],
  ] as const) {
    const oneByOne = () => {
      for (const key of keys) recent.remember(key);
    };
    const samples = await interleave(
      [oneByOne, () => recent.rememberAll(words)],
      repeat,
      (pass) => {
        const began = performance.now();
        pass();
        return ((performance.now() - began) * 1e6) / keys.length;
      },
    );
    const [nsPerCall, nsPerBatchedLookup] = samples.map(median) as [number, number];
    costs.push({ structure, capacity: recent.capacity, nsPerCall, nsPerBatchedLookup });
    recent.close();
  }
  return costs;
}
