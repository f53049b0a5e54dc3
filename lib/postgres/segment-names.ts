import { addon } from "../core/addon.js";
import type { SegmentStart } from "../core/bindings/cluster.js";

export const isSegmentName = (name: string): boolean => /^[0-9A-F]{24}$/.test(name);

/** The name of the segment that holds `lsn`. */
export function segmentName(timeline: number, lsn: bigint, segmentSize: number): string {
  return addon().segmentName(timeline, lsn, segmentSize);
}

/** Where a segment begins, and on which timeline. */
export function parseSegmentName(name: string, segmentSize: number): SegmentStart {
  return addon().parseSegmentName(name, segmentSize);
}
