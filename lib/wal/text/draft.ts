// A record as far as text has described it.

import { BadLine } from "./bad-line.js";
import type { Kind } from "./kinds.js";
import { type Position, place } from "./position.js";
import type { Relation } from "./values.js";

export const BLOCK_SIZE = 8192;
export const MAX_BLOCK_ID = 32;
export const IMAGE_CODECS = ["none", "pglz", "lz4", "zstd"];

const OUT_OF_ORDER = "the block references are out of order";
const TOO_MANY = `a record can name at most ${MAX_BLOCK_ID + 1} blocks; give further ones an LSN of their own`;

export class Ref implements Relation {
  tablespace = 0;
  database = 0;
  relation = 0;
  id = 0;
  fork = 0;
  block = 0;
  hasImage = false;
  /** Redo restores the image. Without this, it is there for wal_consistency_checking. */
  appliesImage = false;
  willInit = false;
  /** As stored in the WAL; 0 where that is not known. */
  imageLength = 0;
  holeOffset = 0;
  holeLength = 0;
  /** A place in `IMAGE_CODECS`. */
  codec = 0;
}

const NO_DATA = new Uint32Array();

/** One draft serves for every record in turn, so that a row allocates next to nothing. */
export class Draft {
  readonly lsn: Position = { high: 0, low: 0 };
  /** Where it begins in the text. */
  line = 0;
  end: Position | undefined;
  rmgr: number | undefined;
  info: number | undefined;
  kind: Kind | undefined;
  length: number | undefined;
  xid = 0;
  /** Of all its images together. */
  imageBytes: number | undefined;
  /** As much of the main data as effects depend on. */
  mainData: Uint32Array = NO_DATA;
  /** Its text stops in the middle. */
  cutOff = false;
  refCount = 0;
  readonly #refs = Array.from({ length: MAX_BLOCK_ID + 1 }, () => new Ref());

  reset(lsn: Position, line: number): void {
    place(this.lsn, lsn);
    this.line = line;
    this.end = this.rmgr = this.info = this.kind = this.length = this.imageBytes = undefined;
    this.xid = this.refCount = 0;
    this.mainData = NO_DATA;
    this.cutOff = false;
  }

  ref(index: number): Ref {
    return this.#refs[index] as Ref;
  }

  /** With no id, it takes the next one. */
  addRef(relation: Relation, fork: number, block: number, given?: number): Ref {
    const next = this.refCount === 0 ? 0 : this.ref(this.refCount - 1).id + 1;
    const id = given ?? next;
    if (id > MAX_BLOCK_ID || id < next) throw new BadLine(id < next ? OUT_OF_ORDER : TOO_MANY);
    const ref = this.ref(this.refCount++);
    ref.tablespace = relation.tablespace;
    ref.database = relation.database;
    ref.relation = relation.relation;
    ref.id = id;
    ref.fork = fork;
    ref.block = block;
    ref.hasImage = ref.appliesImage = false;
    ref.willInit =
      this.kind !== undefined && id < 32 && ((this.kind.initialisedBlocks >>> id) & 1) === 1;
    ref.imageLength = ref.holeOffset = ref.holeLength = ref.codec = 0;
    return ref;
  }

  /** Whether the record must have had references or images that the text does not show. */
  lacksRefs(): boolean {
    if (this.cutOff || (this.refCount === 0 && this.kind?.namesBlocks)) return true;
    if (!this.imageBytes) return false;
    return !this.#refs.slice(0, this.refCount).some((ref) => ref.hasImage);
  }
}
