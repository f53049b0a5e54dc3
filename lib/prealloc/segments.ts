// The segments of one timeline in a pg_wal folder, by number.

import { existsSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { syncPath, withDescriptor } from "../core/files.js";
import { hasErrno } from "../core/system-error.js";
import { isSegmentName, parseSegmentName, segmentName } from "../postgres/segment-names.js";

const PAGE_HEADER_BYTES = 24;
const PAGE_LSN_OFFSET = 8;

export const timelineOf = (name: string, segmentSize: number): number =>
  parseSegmentName(name, segmentSize).timeline;

export const segmentNumber = (name: string, segmentSize: number): number =>
  Number(parseSegmentName(name, segmentSize).lsn / BigInt(segmentSize));

export class SegmentFolder {
  constructor(
    readonly path: string,
    readonly timeline: number,
    readonly segmentSize: number,
  ) {}

  nameOf(segment: number): string {
    return segmentName(this.timeline, this.#startOf(segment), this.segmentSize);
  }

  #startOf(segment: number): bigint {
    return BigInt(segment) * BigInt(this.segmentSize);
  }

  pathOf(segment: number): string {
    return join(this.path, this.nameOf(segment));
  }

  /** Those present after `segment`, in ascending order. */
  after(segment: number): number[] {
    return readdirSync(this.path)
      .filter((name) => isSegmentName(name) && timelineOf(name, this.segmentSize) === this.timeline)
      .map((name) => segmentNumber(name, this.segmentSize))
      .filter((each) => each > segment)
      .sort((a, b) => a - b);
  }

  /** A new segment begins with zeros, and a recycled one with the LSN of its former name. */
  holdsWal(segment: number): boolean {
    const header = Buffer.alloc(PAGE_HEADER_BYTES);
    try {
      withDescriptor(this.pathOf(segment), (fd) => readSync(fd, header));
    } catch (error) {
      // A running server may have recycled it since the folder was listed.
      if (!hasErrno(error, "ENOENT")) throw error;
    }
    return header.readBigUInt64LE(PAGE_LSN_OFFSET) === this.#startOf(segment);
  }

  isKnownToArchiver(segment: number): boolean {
    const status = join(this.path, "archive_status", this.nameOf(segment));
    return existsSync(`${status}.ready`) || existsSync(`${status}.done`);
  }

  /** Makes the names that were added or removed durable. */
  sync(): void {
    syncPath(this.path);
  }
}
