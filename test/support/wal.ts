// Reading pg_waldump's output independently of the product, and changing real WAL in exact places.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parseLsn } from "../../lib/core/lsn.js";
import {
  type ReadWalOptions,
  readWal,
  type WalaheadError,
  type WalInput,
  type WalRange,
  type WalRecord,
} from "../../lib/index.js";

export const SEGMENT = 2 ** 20;
export const PAGE = 8192;

export const lsnOf = (text: string | undefined): bigint => parseLsn(text ?? "") as bigint;

/** A time in ISO 8601, as the server writes it. */
export const asSetting = (time: string): string => time.replace("T", " ").replace("Z", "+00");

/** What pg_waldump says of a record: all but `info` and `willInit`. */
export function visible({ lsn, rmgr, length, xid, blocks }: WalRecord) {
  return { lsn, rmgr, length, xid, blocks: blocks.map(({ willInit: _, ...block }) => block) };
}

/** A trace has no times, names or subtransactions. */
export function traced({ restorePoint: _, transaction, ...record }: WalRecord): WalRecord {
  const xid = record.xid || null;
  return transaction
    ? { ...record, transaction: { ...transaction, xid, time: null, subxids: null } }
    : record;
}

export function parseWaldump(text: string) {
  return text.split(/^(?=rmgr: )/m).map((entry) => {
    const head = /^rmgr: (\w+) +len \(rec\/tot\): +\d+\/ *(\d+), tx: +(\d+), lsn: (\S+),/.exec(
      entry,
    );
    const refs = entry.matchAll(
      /blkref #\d+: rel (\d+)\/(\d+)\/(\d+)(?: fork (\w+))? blk (\d+)( \(?FPW)?/g,
    );
    const blocks = Array.from(refs, (ref) => ({
      tablespace: Number(ref[1]),
      database: Number(ref[2]),
      relation: Number(ref[3]),
      fork: ref[4] ?? "main",
      block: Number(ref[5]),
      image: ref[6] !== undefined,
    }));
    return {
      lsn: lsnOf(head?.[4]),
      rmgr: head?.[1],
      length: Number(head?.[2]),
      xid: Number(head?.[3]),
      blocks,
    };
  });
}

export function meaningOf({ operation, transaction, created, truncated, restorePoint }: WalRecord) {
  return {
    operation,
    prepared: operation?.endsWith("_PREPARED") ? transaction?.xid : undefined,
    time: transaction?.time,
    subxids: transaction?.subxids,
    dropped: transaction?.dropped.map(({ path }) => path),
    created: created?.path,
    truncated: truncated && `${truncated.path} to ${truncated.blocks}`,
    restorePoint: restorePoint?.name,
  };
}

/** The same, from pg_waldump's lines in UTC. */
export function parseMeanings(text: string) {
  return Array.from(
    text.matchAll(/^rmgr: (\w+) .*?desc: (\S+) ?(.*)/gm),
    ([, rmgr, operation, rest]) => {
      const [, prepared, date, time, fraction] =
        (/^(COMMIT|ABORT)/.test(operation) && /^(?:(\d+): )?(\S+) ([\d:]+)\.?(\d*)/.exec(rest)) ||
        [];
      const list = (name: string) =>
        date && (new RegExp(`; ${name}: ([^;]*)`).exec(rest)?.[1].split(" ") ?? []);
      return {
        operation,
        prepared: prepared && Number(prepared),
        time: date && `${date}T${time}.${fraction.padEnd(6, "0")}Z`,
        subxids: list("subxacts")?.map(Number),
        dropped: list("rels"),
        created: rmgr === "Storage" && operation === "CREATE" ? rest : undefined,
        truncated: rmgr === "Storage" ? /^\S+ to \d+/.exec(rest)?.[0] : undefined,
        restorePoint: operation === "RESTORE_POINT" ? rest : undefined,
      };
    },
  );
}

export interface Reading {
  records: WalRecord[];
  warnings: string[];
  range?: WalRange;
  error?: WalaheadError;
}

/** Reads to the end or to the error. */
export async function attempt(wal: WalInput, options: ReadWalOptions = {}): Promise<Reading> {
  const reading: Reading = { records: [], warnings: [] };
  const records = readWal(wal, { ...options, onWarning: (text) => reading.warnings.push(text) });
  try {
    for (;;) {
      const next = await records.next();
      if (next.done) return { ...reading, range: next.value };
      reading.records.push(next.value);
    }
  } catch (error) {
    return { ...reading, error: error as WalaheadError };
  }
}

export async function readAll(wal: WalInput, options?: ReadWalOptions): Promise<WalRecord[]> {
  const { records, error } = await attempt(wal, options);
  if (error) throw error;
  return records;
}

/** One line for each record. Thousands of these compare far faster than objects do. */
export function linesOf(records: readonly object[]): string[] {
  return records.map((record) =>
    JSON.stringify(record, (_, value) => (typeof value === "bigint" ? value.toString(16) : value)),
  );
}

/** The paths of a folder's segments, in order. */
export function segmentsIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => /^[0-9A-F]{24}$/.test(name));
  return names.sort().map((name) => join(folder, name));
}

export async function expectRecords(
  wal: WalInput,
  expected: WalRecord[],
  options?: ReadWalOptions,
) {
  const { records, warnings, error } = await attempt(wal, { names: false, ...options });
  expect({ error, warnings }).toEqual({ warnings: [] });
  expect(linesOf(records)).toEqual(linesOf(expected));
}

export function editFile(path: string, edit: (bytes: Buffer) => unknown): void {
  const bytes = readFileSync(path);
  const result = edit(bytes);
  writeFileSync(path, Buffer.isBuffer(result) ? result : bytes);
}

/** Edits the segment of 1 MB that holds `lsn`; `at` is its offset there. */
export function editAt(
  folder: string,
  lsn: bigint,
  edit: (bytes: Buffer, at: number) => unknown,
): void {
  const number = (Number(lsn) >> 20).toString(16).toUpperCase().padStart(16, "0");
  editFile(join(folder, `00000001${number}`), (bytes) => edit(bytes, Number(lsn) % SEGMENT));
}

export function flipBit(bytes: Buffer, at: number, bit = 0): void {
  bytes.writeUInt8(bytes.readUInt8(at) ^ (1 << bit), at);
}

export function crc32c(...pieces: Buffer[]): number {
  let crc = -1;
  for (const byte of Buffer.concat(pieces)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc >>> 0;
}

export const isWithinPage = ({ lsn, length }: WalRecord): boolean =>
  (Number(lsn) % PAGE) + length <= PAGE;

/** Edits a record that lies within one page, and repairs its CRC so that deeper checks are met. */
export function patchRecord(
  folder: string,
  { lsn, length }: WalRecord,
  edit: (record: Buffer) => void,
): void {
  editAt(folder, lsn, (bytes, at) => {
    const record = bytes.subarray(at, at + length);
    edit(record);
    record.writeUInt32LE(crc32c(record.subarray(24), record.subarray(0, 20)), 20);
  });
}
