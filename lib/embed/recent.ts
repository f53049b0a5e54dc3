// The prefetcher's two memories of recent blocks, for programs that read ahead by themselves.

import { isUint32Array } from "node:util/types";
import { addon } from "../core/addon.js";
import type { Created, KeyCall } from "../core/bindings/recent.js";
import type { Handle } from "../core/bindings/runtime.js";
import { NativeObject } from "../core/handle.js";
import { integer, reject } from "../core/options.js";

/** A block of a relation's main fork. The `blocks` of a record from `readWal` have this shape. */
export interface BlockKey {
  tablespace: number;
  database: number;
  relation: number;
  /** Up to 4,294,967,294. */
  block: number;
  /** Any fork but `"main"` is refused: keys hold no fork, and the server prefetches no other. */
  fork?: string;
}

/** @internal */
export const MAX_CAPACITY = 2 ** 22;
/** @internal */
export const KEY_WORDS = 4;
const parseCapacity = integer(1, MAX_CAPACITY);

/**
 * What a `RecentHash` of that capacity really holds.
 * @internal
 */
export const hashCapacity = (asked: number): number =>
  2 ** Math.ceil(Math.log2(Math.max(asked, 4)));

/** The addon checks the four numbers, so that they are not checked twice on every call. */
function callWithKey(call: KeyCall, handle: Handle, key: BlockKey): boolean {
  if (typeof key !== "object" || key === null) reject("key", "an object", key);
  const { fork = "main" } = key;
  if (fork !== "main") reject("fork", "'main'", fork, typeof fork === "string");
  return call(handle, key.tablespace, key.database, key.relation, key.block);
}

/** Keys are exact: a block may be forgotten, but none is found that was never remembered. */
abstract class RecentBlocks extends NativeObject {
  /** The most blocks that it can hold. */
  readonly capacity: number;

  /** @internal */
  protected constructor({ handle, capacity }: Created) {
    super(handle);
    this.capacity = capacity;
  }

  /** Whether the block is there. Changes nothing. */
  has(key: BlockKey): boolean {
    return callWithKey(addon().recentHas, this.handle, key);
  }

  /** Whether the block was there. If not, it is added, perhaps in place of an older one. */
  remember(key: BlockKey): boolean {
    return callWithKey(addon().recentRemember, this.handle, key);
  }

  /**
   * `remember` for many blocks, in order. Each is four numbers: tablespace, database, relation and
   * block. The result has 1 for each block that was there, and 0 for the others.
   */
  rememberAll(keys: Uint32Array): Uint8Array {
    if (!isUint32Array(keys) || keys.length % KEY_WORDS !== 0) {
      reject("keys", "a Uint32Array with four numbers for each block", keys, isUint32Array(keys));
    }
    const found = new Uint8Array(keys.length / KEY_WORDS);
    addon().recentRememberAll(this.handle, keys, found);
    return found;
  }
}

/** The last `capacity` distinct blocks, searched one by one, as PostgreSQL keeps them. */
export class RecentWindow extends RecentBlocks {
  constructor(capacity: number = 4) {
    super(addon().createRecentWindow(parseCapacity(capacity, "capacity")));
  }
}

/**
 * Recent blocks in sets of two, at much the same cost whatever the capacity, which is rounded up to
 * a power of two, at least 4. A block is forgotten once two newer ones have entered its set.
 */
export class RecentHash extends RecentBlocks {
  constructor(capacity: number = 1024) {
    super(addon().createRecentHash(parseCapacity(capacity, "capacity")));
  }
}
