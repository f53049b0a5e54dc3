// A record as far as text has described it.

import { BadLine } from "./bad-line.js";
import type { Kind } from "./kinds.js";
import type { Position } from "./position.js";
import type { Relation } from "./values.js";

export const BLOCK_SIZE = 8192;
export const MAX_BLOCK_ID = 32;
export const IMAGE_CODECS = ["none", "pglz", "lz4", "zstd"];

export interface Ref extends Relation {
  id: number;
  fork: number;
  block: number;
  hasImage: boolean;
  /** Redo restores the image. Without this, it is there for wal_consistency_checking. */
  appliesImage: boolean;
  willInit: boolean;
  /** As stored in the WAL; 0 where that is not known. */
  imageLength: number;
  holeOffset: number;
  holeLength: number;
  /** A place in `IMAGE_CODECS`. */
  codec: number;
}

const NO_DATA: readonly number[] = [];

export class Draft {
  readonly lsn: Position;
  /** Where it begins in the text. */
  readonly line: number;
  readonly refs: Ref[] = [];
  end: Position | undefined = undefined;
  rmgr: number | undefined = undefined;
  info: number | undefined = undefined;
  kind: Kind | undefined = undefined;
  length: number | undefined = undefined;
  xid = 0;
  /** Of all its images together. */
  imageBytes: number | undefined = undefined;
  /** As much of the main data as effects depend on, in words of 32 bits. */
  mainData = NO_DATA;
  /** Its text stops in the middle. */
  cutOff = false;

  constructor(lsn: Position, line: number) {
    this.lsn = lsn;
    this.line = line;
  }

  /** With no id, it takes the next one. */
  addRef(
    { tablespace, database, relation }: Relation,
    fork: number,
    block: number,
    given?: number,
  ): Ref {
    const next = this.refs.length === 0 ? 0 : (this.refs[this.refs.length - 1] as Ref).id + 1;
    const id = given ?? next;
    if (id > MAX_BLOCK_ID) {
      throw new BadLine(
        `a record can name at most ${MAX_BLOCK_ID + 1} blocks; give further ones an LSN of their own`,
      );
    }
    if (id < next) throw new BadLine("the block references are out of order");
    const ref: Ref = {
      tablespace,
      database,
      relation,
      id,
      fork,
      block,
      hasImage: false,
      appliesImage: false,
      willInit: id < 32 && (((this.kind?.initialisedBlocks ?? 0) >>> id) & 1) === 1,
      imageLength: 0,
      holeOffset: 0,
      holeLength: 0,
      codec: 0,
    };
    this.refs.push(ref);
    return ref;
  }

  /** Whether the record must have had references or images that the text does not show. */
  lacksRefs(): boolean {
    if (this.cutOff || (this.refs.length === 0 && this.kind?.namesBlocks)) return true;
    return (this.imageBytes ?? 0) > 0 && !this.refs.some((ref) => ref.hasImage);
  }
}
