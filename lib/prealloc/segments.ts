// The segments of one timeline in a pg_wal folder, by number.
import { closeSync, existsSync, fsyncSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { hasErrno } from "../core/system-error.js";

const PAGE_HEADER_BYTES = 24;
const PAGE_LSN_OFFSET = 8;

export const isSegmentName = (name: string): boolean => /^[0-9A-F]{24}$/.test(name);
export const timelineOf = (name: string): number => Number.parseInt(name.slice(0, 8), 16);

export function segmentNumber(name: string, segmentSize: number): number {
  const field = (start: number) => Number.parseInt(name.slice(start, start + 8), 16);
  return field(8) * (2 ** 32 / segmentSize) + field(16);
}

export class SegmentFolder {
  constructor(
    readonly path: string,
    readonly timeline: number,
    readonly segmentSize: number,
  ) {}

  nameOf(segment: number): string {
    const perLog = 2 ** 32 / this.segmentSize;
    return [this.timeline, Math.floor(segment / perLog), segment % perLog]
      .map((field) => field.toString(16).toUpperCase().padStart(8, "0"))
      .join("");
  }

  pathOf(segment: number): string {
    return join(this.path, this.nameOf(segment));
  }

  /** Those present after `segment`, in ascending order. */
  after(segment: number): number[] {
    return readdirSync(this.path)
      .filter((name) => isSegmentName(name) && timelineOf(name) === this.timeline)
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
    return header.readBigUInt64LE(PAGE_LSN_OFFSET) === BigInt(segment) * BigInt(this.segmentSize);
  }

  isKnownToArchiver(segment: number): boolean {
    const status = join(this.path, "archive_status", this.nameOf(segment));
    return existsSync(`${status}.ready`) || existsSync(`${status}.done`);
  }

  /** Makes the names that were added or removed durable. */
  sync(): void {
    withDescriptor(this.path, fsyncSync);
  }
}

function withDescriptor(path: string, use: (fd: number) => void): void {
  const fd = openSync(path, "r");
  try {
    use(fd);
  } finally {
    closeSync(fd);
  }
}
