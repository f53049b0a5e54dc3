// JSON objects, one for each record: on a line each, spread over lines, or in an array. An object
// lists its pages in "blocks", or has the fields of one page itself.

import { messageOf } from "../../core/errors.js";
import { atLine, BadLine, quoted } from "./bad-line.js";
import { addDetails, DETAIL_KEYS, detailsInJson } from "./details.js";
import { checkLength, checkParts, MAX_PARTS } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { addBlock, DEFAULT_RELATION, type Field, fieldsOf, type Row, toRecord } from "./row.js";
import { isComment, isFence, isPrompt } from "./surroundings.js";
import type { Value } from "./values.js";

const MAX_UNKNOWN_KEYS = 8;
const NOT_OBJECTS = '"blocks" must be an array of objects';
const STRING_OR_MARK = new RegExp(
  String.raw`"[^"\\]*(?:\\.[^"\\]*){0,${MAX_PARTS}}"?|[{}[\],]`,
  "g",
);

export const beginsJson = (trimmed: string): boolean =>
  /^\[$|^(?:\[\s*)?\{\s*(?:$|["']?[\w ]+["']?\s*:)/.test(trimmed);

function parseObject(text: string): object {
  try {
    return JSON.parse(text);
  } catch (error) {
    const why = messageOf(error).replace(/(?: in JSON| after JSON|, (?:\.\.\.)?").*/s, "");
    throw new BadLine(`invalid JSON in ${quoted(text)}: ${why}`);
  }
}

function toValue(value: unknown, key: string, field: Field): Value | undefined {
  if (typeof value === "string") return value.trim() || undefined;
  if (typeof value !== "object" || value === null) return (value as Value | null) ?? undefined;
  const isList = Array.isArray(value) && value.every((flag) => typeof flag === "string");
  if (isList && field === "imageInfo") return value.join();
  throw new BadLine(`${quoted(key)} must be a single value`);
}

export class Json implements Format {
  readonly #reading: Reading;
  readonly #unknownKeys = new Set<string>();
  #hasNamedRelation = false;
  // The object that is being gathered.
  #text = "";
  #line = 0;
  #depth = 0;
  #parts = 0;
  #lastCharacter = "";

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  /** Finds where objects begin and end, so that an array is never held whole. */
  read(line: string): void {
    const text = line.trim();
    if (text === "" || isComment(text)) return;
    if (this.#depth === 0 && (isFence(text) || isPrompt(text))) return;
    // One object that is not closed would otherwise swallow all the others.
    const mayNest =
      /[[:]/.test(this.#lastCharacter) || (this.#lastCharacter === "," && this.#depth > 1);
    if (text.startsWith("{") && !mayNest) this.end();

    let start = 0;
    for (const { 0: token, index } of text.matchAll(STRING_OR_MARK)) {
      if (this.#depth === 0) {
        if (token !== "{") continue;
        this.#requireGap(text.slice(start, index));
        [start, this.#line, this.#parts] = [index, this.#reading.line, 0];
      }
      if (token.length === 1) checkParts(++this.#parts, "values in an object", this.#line);
      if (token === "{" || token === "[") this.#depth++;
      if ((token !== "}" && token !== "]") || --this.#depth > 0) continue;
      atLine(this.#line, () => this.#add(parseObject(this.#text + text.slice(start, index + 1))));
      [start, this.#text] = [index + 1, ""];
    }
    if (this.#depth === 0) this.#requireGap(text.slice(start));
    else this.#text += `${text.slice(start)}\n`;
    this.#lastCharacter = text.at(-1) as string;
    checkLength(this.#text.length, "the object that begins here", this.#line);
  }

  end(): void {
    if (this.#depth === 0) return;
    throw new BadLine(`invalid JSON: the object ${quoted(this.#text)} is not closed`, this.#line);
  }

  #requireGap(text: string): void {
    if (/[^\s[\],]/.test(text))
      throw new BadLine(`expected a JSON object, not ${quoted(text.trim())}`);
  }

  #toRow(entries: [string, unknown][]): Row {
    const row: Row = {};
    const fields = fieldsOf(entries.map(([key]) => key));
    for (const [i, [key, given]] of entries.entries()) {
      const field = fields[i];
      const value = field && field !== "unused" ? toValue(given, key, field) : undefined;
      if (field && value !== undefined) row[field] = value;
      if (field || this.#unknownKeys.size === MAX_UNKNOWN_KEYS) continue;
      this.#unknownKeys.add(quoted(key));
      this.#reading.remarks.add(`ignoring the unknown key ${quoted(key)}`);
    }
    this.#hasNamedRelation ||= fields.includes("relation");
    return row;
  }

  #add(object: object): void {
    const entries = Object.entries(object);
    const listed = entries.find(([key]) => key.trim().toLowerCase() === "blocks");
    const record = this.#toRow(
      entries.filter((entry) => entry !== listed && !DETAIL_KEYS.includes(entry[0])),
    );
    const blocks: unknown = listed?.[1] || [];
    if (!Array.isArray(blocks)) throw new BadLine(NOT_OBJECTS);
    if (blocks.length === 0 && Object.keys(record).length === 0)
      throw new BadLine("the object has no value for any of the keys lsn, rmgr, block and blocks");

    // What the record says of a relation holds for each of its blocks.
    const { tablespace, database, relation, fork } = record;
    const rows = blocks.map((entry): Row => {
      if (typeof entry !== "object" || entry === null || Array.isArray(entry))
        throw new BadLine(NOT_OBJECTS);
      const row = this.#toRow(Object.entries(entry));
      if (row.block === undefined) throw new BadLine('an entry in "blocks" has no "block"');
      return { tablespace, database, relation, fork, ...row };
    });
    const draft = toRecord(record, this.#reading, this.#line);
    if (DETAIL_KEYS.some((key) => key in object))
      addDetails(draft, detailsInJson({ ...object }, draft.xid));
    for (const row of rows.length === 0 || record.block !== undefined ? [record, ...rows] : rows) {
      addBlock(draft, row);
      if (!this.#hasNamedRelation || row.block === undefined || row.relation !== undefined)
        continue;
      const what = `there is a block but no relation, so it is taken as ${DEFAULT_RELATION.relation}`;
      this.#reading.remarks.add(what, this.#line);
    }
  }
}
