// native/addon/text.cc: what lib/wal/text needs of the core.

import type { Handle, NativeJob } from "./runtime.js";

export interface TextFile {
  handle: Handle;
  /** In bytes; 0 if it is compressed. */
  size: number;
}

/** See ParsedText in include/walahead/wal/source.h. */
export interface ParsedText {
  spool: string;
  version: number;
  failure: string;
}

/** A kind of record; see Operation in native/wal/operations.h. */
export interface Operation {
  rmgr: number;
  info: number;
  name: string;
  initialisedBlocks: number;
  since: number;
  until: number;
  hasInitFlag: boolean;
}

export interface TextBindings {
  /** Null unless the path is a file, and none of the binary kinds that the core reads. */
  openTextFile(path: string): NativeJob<TextFile | null>;
  /** The next bytes, expanded; none at the end. */
  readTextFile(handle: Handle): NativeJob<Buffer>;
  operations(): Operation[];
}
