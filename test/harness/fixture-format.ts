// What a folder under test/fixtures holds:
//
//   fixture.json            a FixtureFacts
//   wal/*.gz                segments of 1 MB, and history files
//   waldump.txt.gz          pg_waldump's output from startLsn to endLsn
//   waldump-blocks.txt.gz   the same with --bkp-details
//   pg_control.gz           of the data directory that the WAL applies to
//   PG_VERSION              likewise
//   files.json              that directory's relation files, as { path: bytes }
//
// The build that made the fixtures of 19 has no pg_waldump. Their text is that of pg_walinspect,
// which the same code words, in pg_waldump's layout.

import type { PrefetchCounters } from "./postgres/prefetch-counters.js";
import type { WalRange } from "./postgres/recording.js";

export interface FixtureFacts extends WalRange {
  major: number;
  /** Such as "18.6". */
  version: string;
  segmentSize: number;
  /** A real crash recovery of this WAL, from version 15 on. */
  recovery?: {
    settings: { sharedBuffers: string; ioConcurrency: number; decodeBuffer: string };
    counters: PrefetchCounters;
  };
  /** Where timeline 2 starts, and where timeline 1 went on to end. */
  timelineSwitch?: { switchLsn: string; abandonedEndLsn: string };
  /** The start of the record whose continuation was lost. */
  overwrittenLsn?: string;
}

/** The name of a file of pg_waldump's output. `abandoned` is timeline 1 to its own end. */
export function waldumpFileName({ blocks = false, abandoned = false } = {}): string {
  return `waldump${abandoned ? "-abandoned" : ""}${blocks ? "-blocks" : ""}.txt.gz`;
}
