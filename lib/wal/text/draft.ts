// A record as far as text has described it.

import { BadLine } from "./bad-line.js";
import type { Kind } from "./kinds.js";
import type { Relation } from "./values.js";

export const BLOCK_SIZE = 8192;
export const MAX_BLOCK_ID = 32;
export const IMAGE_CODECS = ["none", "pglz", "lz4", "zstd"];

const OUT_OF_ORDER = "the block references are out of order";
const TOO_MANY = `a record can name at most ${MAX_BLOCK_ID + 1} blocks; give further ones an LSN of their own`;

export interface Image {
  /** Redo restores it. Otherwise it is there for wal_consistency_checking. */
  isApplied: boolean;
  /** As stored in the WAL. */
  length?: number;
  holeOffset?: number;
  holeLength?: number;
  /** A place in `IMAGE_CODECS`. */
  codec?: number;
}

export interface Ref {
  id: number;
  relation: Relation;
  fork: number;
  block: number;
  willInit: boolean;
  image?: Image;
}

export class Draft {
  end?: bigint;
  rmgr?: number;
  info?: number;
  kind?: Kind;
  length?: number;
  xid = 0;
  /** Of all its images together. */
  imageBytes?: number;
  /** As much of the main data as the text shows and the core looks into, in 32-bit words. */
  mainData: number[] = [];
  /** Its text stops in the middle. */
  cutOff = false;
  readonly refs: Ref[] = [];

  /** `line` is where it begins in the text. */
  constructor(
    readonly lsn: bigint,
    readonly line: number,
  ) {}

  /** With no id, it takes the next one. */
  addRef(relation: Relation, fork: number, block: number, given?: number): Ref {
    const next = (this.refs.at(-1)?.id ?? -1) + 1;
    const id = given ?? next;
    if (id > MAX_BLOCK_ID || id < next) throw new BadLine(id < next ? OUT_OF_ORDER : TOO_MANY);
    const willInit = id < 32 && (((this.kind?.initialisedBlocks ?? 0) >>> id) & 1) === 1;
    const ref = { id, relation, fork, block, willInit };
    this.refs.push(ref);
    return ref;
  }

  /** Whether the record must have had references or images that the text does not show. */
  lacksRefs(): boolean {
    if (this.cutOff || (this.refs.length === 0 && this.kind?.namesBlocks)) return true;
    return Boolean(this.imageBytes) && !this.refs.some((ref) => ref.image);
  }
}
