// The inputs that each fuzzer starts from, all cut from the test fixtures.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync, inflateSync } from "node:zlib";
import { capture, readWal, type WalRecord } from "../../lib/index.js";
import { SUPPORTED_MAJORS, temporaryFolder } from "../../test/harness/postgres/index.js";

const FIXTURES = fileURLToPath(new URL("../../test/fixtures", import.meta.url));
const PAGE = 8192;
const SEGMENT = 2 ** 20;

const unzip = (...path: string[]): Buffer => gunzipSync(readFileSync(join(FIXTURES, ...path)));
const walOf = (major: number): string => join(FIXTURES, `${major}/wal`);
const segmentsOf = (major: number): Buffer[] =>
  readdirSync(walOf(major))
    .sort()
    .map((name) => unzip(`${major}/wal`, name));
const prefixed = (prefix: number[], bytes: Buffer): Buffer =>
  Buffer.concat([Buffer.from(prefix), bytes]);
const uint16 = (value: number): number[] => [value & 0xff, value >> 8];

/** A record's bytes, without the page headers between them. */
function bytesOf({ lsn, length }: WalRecord, wal: Buffer): Buffer {
  const parts: Buffer[] = [];
  for (let at = Number(lsn - wal.readBigUInt64LE(8)), left = length; left > 0; ) {
    const size = Math.min(left, PAGE - (at % PAGE));
    parts.push(wal.subarray(at, at + size));
    left -= size;
    at += size + ((at + size) % SEGMENT === 0 ? 40 : 24);
  }
  return Buffer.concat(parts);
}

/** One record of each type and rough size, after its version's index. */
async function records(): Promise<Buffer[]> {
  const seeds = new Map<string, Buffer>();
  for (const [index, major] of SUPPORTED_MAJORS.entries()) {
    const wal = Buffer.concat(segmentsOf(major));
    for await (const record of readWal(walOf(major))) {
      if (record.length > 2 * PAGE) continue;
      const kind = [major, record.rmgr, record.info, record.blocks.length, record.length >> 10];
      seeds.set(kind.join(), prefixed([index], bytesOf(record, wal)));
    }
  }
  return [...seeds.values()];
}

/** Version 13's records whose only block has a compressed image with a hole, and nothing else. */
async function pglzImages(): Promise<Buffer[]> {
  const wal = Buffer.concat(segmentsOf(13));
  const images: Buffer[] = [];
  for await (const record of readWal(walOf(13), { rmgr: "XLOG" })) {
    if (record.blocks.length !== 1) continue;
    const bytes = bytesOf(record, wal);
    const [flags, holeLength] = [bytes.readUInt8(32), bytes.readUInt16LE(33)];
    if ((flags & 3) === 3) images.push(prefixed(uint16(PAGE - holeLength), bytes.subarray(51)));
  }
  return images;
}

/** A whole trace, and the expanded frames of short stretches. */
async function traces(): Promise<Buffer[]> {
  const folder = temporaryFolder("seeds");
  const output = join(folder.path, "trace");
  const starts: bigint[] = [];
  for await (const { lsn } of readWal(walOf(18))) starts.push(lsn);
  const seeds: Buffer[] = [];
  for (let first = 0; first + 100 < starts.length; first += 100) {
    await capture(walOf(18), { output, start: starts[first], end: starts[first + 100] });
    const file = readFileSync(output);
    const columns = inflateSync(file.subarray(112, 112 + file.readUInt32LE(92)));
    seeds.push(...(first === 0 ? [file, prefixed([1, 1, 0], columns)] : []));
    seeds.push(prefixed([0, ...uint16(file.readUInt32LE(88))], columns));
  }
  folder.remove();
  return seeds;
}

function btreePages(): Buffer[] {
  return ["id", "dup", "label"].flatMap((name) => {
    const file = unzip("btree", `${name}.gz`);
    const pages = Math.min(file.length / PAGE, 12);
    return Array.from({ length: pages }, (_, block) =>
      prefixed([block === 0 ? 4 : block % 4], file.subarray(block * PAGE, (block + 1) * PAGE)),
    );
  });
}

export const SEEDS: Record<string, () => Buffer[] | Promise<Buffer[]>> = {
  wal: () => SUPPORTED_MAJORS.flatMap(segmentsOf).map((segment) => segment.subarray(0, 3 * PAGE)),
  record: records,
  pglz: pglzImages,
  trace: traces,
  control: () =>
    SUPPORTED_MAJORS.map((major) => unzip(`${major}`, "pg_control.gz").subarray(0, 512)),
  btree: btreePages,
};
