// What `dump --format text` writes:
//
//   0/1000080 Heap/INSERT info 0x00 length 8241 xid 813, 1663/5/16396 main 66 image

import { BadLine, quoted } from "./bad-line.js";
import { alphabet, Cursor, type Label, label } from "./cursor.js";
import type { Draft } from "./draft.js";
import { findKind } from "./kinds.js";
import type { Format, Reading } from "./reading.js";
import { DEFAULT_RELATION } from "./row.js";
import { isComment, isElision, isFence, isPrompt } from "./surroundings.js";
import {
  MAX_BLOCK,
  MAX_RECORD_LENGTH,
  MAX_UINT32,
  toFork,
  toNumber,
  toPosition,
  toRmgr,
} from "./values.js";

const [SLASH, COMMA, MAIN] = [label("/"), label(","), label("main")];
const [INFO, LENGTH, XID] = [label("info"), label("length"), label("xid")];
const [IMAGE, INIT, HEX] = [label("image"), label("init"), label("0x")];
const NAME = alphabet(/[^\s,/]/);
const WORD = alphabet(/[^\s,]/);

export const beginsDumpText = (trimmed: string): boolean =>
  /^[\da-f]+\/[\da-f]+\s+\S+\s+info\b/i.test(trimmed);

const isAside = (text: string): boolean =>
  text === "" || isComment(text) || isFence(text) || isPrompt(text) || isElision(text);

export class DumpText implements Format {
  readonly #reading: Reading;
  readonly #cursor = new Cursor();

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  read(line: string): void {
    this.#cursor.reset(line);
    this.#readLine();
  }

  readMany(lines: string): boolean {
    const cursor = this.#cursor;
    cursor.reset(lines);
    for (; cursor.at <= lines.length; cursor.at = cursor.end + 1) {
      cursor.end = cursor.lineEnd(cursor.at);
      this.#reading.line++;
      this.#readLine();
    }
    return true;
  }

  #readLine(): void {
    const cursor = this.#cursor;
    const lsn = cursor.position();
    if (!lsn && isAside(cursor.rest().trim())) return;
    const draft = this.#reading.beginOrContinue(lsn ?? toPosition(cursor.word(WORD)));
    draft.rmgr = toRmgr(cursor.word(NAME));
    const kind = cursor.take(SLASH) ? findKind(draft.rmgr, cursor.word(WORD)) : undefined;
    if (kind) this.#reading.versions.learnFrom(kind);
    draft.info = this.#numberAfter(INFO, "info", 0xff);
    draft.length = this.#numberAfter(LENGTH, "length", MAX_RECORD_LENGTH);
    draft.xid = this.#numberAfter(XID, "xid", MAX_UINT32);
    while (cursor.take(COMMA) && !cursor.ended) this.#readBlock(draft);
    if (cursor.ended) return;
    const rest = quoted(cursor.rest(cursor.next()));
    throw new BadLine(`expected "image", "init" or a comma, not ${rest}`);
  }

  end(): void {}

  #number(name: string, max: number): number {
    const cursor = this.#cursor;
    const number = cursor.take(HEX) ? cursor.number(16) : cursor.number();
    return toNumber(number < 0 ? cursor.word(WORD) : number, name, max);
  }

  #numberAfter(words: Label, name: string, max: number): number {
    if (!this.#cursor.take(words)) throw new BadLine(`"${name}" is missing`);
    return this.#number(name, max);
  }

  #readBlock(draft: Draft): void {
    const cursor = this.#cursor;
    const relation = cursor.relation() ?? {
      ...DEFAULT_RELATION,
      relation: toNumber(cursor.word(WORD), "relation"),
    };
    const fork = cursor.take(MAIN) ? 0 : toFork(cursor.word(WORD));
    const ref = draft.addRef(relation, fork, this.#number("block", MAX_BLOCK));
    ref.willInit = cursor.take(INIT);
    ref.hasImage = ref.appliesImage = cursor.take(IMAGE);
    ref.willInit ||= cursor.take(INIT);
  }
}
