// What `dump --format text` writes:
//
//   0/1000080 Heap/INSERT info 0x00 length 8241 xid 813, 1663/5/16396 main 66 image

import { BadLine, quoted } from "./bad-line.js";
import type { Draft } from "./draft.js";
import { findKind } from "./kinds.js";
import type { Format, Reading } from "./reading.js";
import { addBlock, emptyRow, Field, toRecord } from "./row.js";
import { isComment, isElision, isFence, isPrompt } from "./surroundings.js";

const HEAD =
  /^(\w\S*)\s+([^\s/]+)(?:\/(\S*))?\s+info\s+([^\s,]+)\s+length\s+([^\s,]+)\s+xid\s+([^\s,]+)\s*/;
const BLOCK = /,\s*([^\s,]+)\s+([^\s,]+)\s+([^\s,]+)([^,]*)/y;

export const beginsDumpText = (trimmed: string): boolean =>
  /^[\da-f]+\/[\da-f]+\s+\S+\s+info\b/i.test(trimmed);

function unreadableHead(text: string): BadLine {
  const missing = ["info", "length", "xid"].find(
    (label) => !new RegExp(`\\s${label}\\s+\\S`).test(text),
  );
  return new BadLine(
    missing ? `"${missing}" is missing` : `expected a line of dump's, not ${quoted(text)}`,
  );
}

export class DumpText implements Format {
  readonly #reading: Reading;
  readonly #row = emptyRow();

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  read(line: string): void {
    const text = line.trim();
    const head = HEAD.exec(text);
    if (!head) {
      if (text === "" || isComment(text) || isFence(text) || isPrompt(text) || isElision(text))
        return;
      throw unreadableHead(text);
    }
    const row = this.#row;
    row[Field.Lsn] = head[1];
    row[Field.Rmgr] = head[2];
    row[Field.Info] = head[4];
    row[Field.Length] = head[5];
    row[Field.Xid] = head[6];
    const draft = toRecord(row, this.#reading);
    const kind = findKind(draft.rmgr as number, head[3] ?? "");
    if (kind) this.#reading.versions.learnFrom(kind);
    for (let at = head[0].length; at < text.length; ) at = this.#readBlock(draft, text, at);
  }

  end(): void {}

  /** Returns where it ends. */
  #readBlock(draft: Draft, text: string, at: number): number {
    BLOCK.lastIndex = at;
    const block = BLOCK.exec(text);
    if (!block) {
      if (text.slice(at) === ",") return text.length;
      throw new BadLine(
        `expected a comma, a relation, a fork and a block, not ${quoted(text.slice(at))}`,
      );
    }
    const row = this.#row;
    row[Field.Relation] = block[1];
    row[Field.Fork] = block[2];
    row[Field.Block] = block[3];
    row[Field.Image] = row[Field.WillInit] = false;
    for (const flag of block[4] ? (block[4].slice(0, 64).match(/\S+/g) ?? []) : []) {
      if (flag !== "image" && flag !== "init") {
        throw new BadLine(`expected "image" or "init", not ${quoted(flag)}`);
      }
      row[flag === "image" ? Field.Image : Field.WillInit] = true;
    }
    addBlock(draft, row);
    return BLOCK.lastIndex;
  }
}
