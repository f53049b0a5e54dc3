// JSON objects, one for each record: on a line each, spread over lines, or in an array. An object
// lists its pages in "blocks", or has the fields of one page itself.

import { messageOf } from "../../core/errors.js";
import { BadLine, quoted } from "./bad-line.js";
import type { Draft } from "./draft.js";
import { checkLength, checkParts, MAX_PARTS } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import {
  addBlock,
  DEFAULT_RELATION,
  emptyRow,
  Field,
  fieldsOf,
  type Row,
  toRecord,
} from "./row.js";
import { isComment, isFence, isPrompt } from "./surroundings.js";
import type { Value } from "./values.js";

type JsonObject = Record<string, unknown>;

/** What the keys of an object mean. Objects of one file nearly always have the same. */
interface Shape {
  keys: string[];
  fields: (Field | "blocks" | undefined)[];
}

const NO_SHAPE: Shape = { keys: [], fields: [] };
const MAX_UNKNOWN_KEYS = 8;
const NOT_OBJECTS = '"blocks" must be an array of objects';
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*){0,${MAX_PARTS}}"?`;
const STRING_OR_MARK = new RegExp(String.raw`${STRING}|[{}[\],]`, "g");
const STRING_WORD_OR_LAST_COMMA = new RegExp(
  String.raw`${STRING}|[^\s,:{}[\]"]+|,(?=\s*[}\]])`,
  "g",
);

/** People type bare words and last commas. As strings, numbers also keep all 64 bits. */
function parseTyped(text: string): JsonObject {
  let tokens = 0;
  // A key and its value are two.
  for (const _ of text.matchAll(STRING_WORD_OR_LAST_COMMA))
    checkParts(++tokens / 2, "values in an object");
  const strict = text.replace(STRING_WORD_OR_LAST_COMMA, (token) => {
    if (token === "," || token === "null") return token === "," ? "" : token;
    return JSON.stringify(
      token.startsWith('"') ? token.slice(1, -1).replaceAll("\\/", "/") : token,
    );
  });
  try {
    return JSON.parse(strict);
  } catch (error) {
    const why = messageOf(error).replace(/(?: in JSON| after JSON|, (?:\.\.\.)?").*/s, "");
    throw new BadLine(`invalid JSON in ${quoted(text)}: ${why}`);
  }
}

function parseStrict(text: string): JsonObject | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function toValue(value: unknown, key: string, field: Field): Value | undefined {
  if (typeof value === "string") return value.trim() || undefined;
  if (typeof value !== "object") return value as Value;
  if (value === null) return undefined;
  const isList = Array.isArray(value) && value.every((flag) => typeof flag === "string");
  if (isList && field === Field.ImageInfo) return value.join();
  throw new BadLine(`${quoted(key)} must be a single value`);
}

export const beginsJson = (trimmed: string): boolean => /^(?:\[\s*(?:\{|$)|\{)/.test(trimmed);

export class Json implements Format {
  readonly #reading: Reading;
  readonly #shapes: [record: Shape, block: Shape] = [NO_SHAPE, NO_SHAPE];
  readonly #rows: [record: Row, block: Row] = [emptyRow(), emptyRow()];
  readonly #unknown = new Set<string>();
  /** Whether lines are whole objects in strict JSON. Finding out costs an exception each time. */
  #strictLines = true;
  #strictObjects = true;
  #sawRelation = false;
  /** The entries of "blocks" in the last record. */
  #blocks: unknown;
  // The object that is being gathered.
  #text = "";
  #line = 0;
  #depth = 0;
  #parts = 0;
  /** The last of its characters that is no space. */
  #last = "";

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  read(line: string): void {
    const text = line.trim();
    if (this.#depth === 0 && this.#readWhole(text)) return;
    if (text === "" || isComment(text)) return;
    if (this.#depth === 0 && (isFence(text) || isPrompt(text))) return;
    // One object that is not closed would otherwise swallow all the others.
    if (text.startsWith("{") && !/[[:]/.test(this.#last) && (this.#last !== "," || this.#depth < 2))
      this.end();
    this.#gather(text);
  }

  /** As one array they are parsed sooner, since each object shows the next one's keys. */
  readMany(lines: string): boolean {
    if (this.#depth > 0 || !this.#strictLines || lines.length > MAX_PARTS) return false;
    const texts = lines.split("\n").map((line) => (line.endsWith(",") ? line.slice(0, -1) : line));
    const objects: unknown = parseStrict(`[${texts.join()}]`);
    if (!Array.isArray(objects) || objects.length !== texts.length || !objects.every(isObject))
      return false;
    for (let i = 0; i < texts.length; i++) {
      this.#add(objects[i] as JsonObject, texts[i] as string, ++this.#reading.line);
    }
    return true;
  }

  end(): void {
    if (this.#depth === 0) return;
    throw new BadLine(`invalid JSON: the object ${quoted(this.#text)} is not closed`, this.#line);
  }

  /** The usual line: one object, and perhaps an array's comma. */
  #readWhole(line: string): boolean {
    const text = line.endsWith(",") ? line.slice(0, -1) : line;
    if (
      !this.#strictLines ||
      text.length > MAX_PARTS ||
      !text.startsWith("{") ||
      !text.endsWith("}")
    )
      return false;
    const object = parseStrict(text);
    this.#strictLines = object !== undefined;
    if (object) this.#add(object, text, this.#reading.line);
    return this.#strictLines;
  }

  /** Finds where objects begin and end, so that an array is never held whole. */
  #gather(text: string): void {
    let start = 0;
    if (this.#depth > 0 && !/[{}[\]]/.test(text) && text.length < 80) {
      checkParts(++this.#parts, "values in an object", this.#line);
    } else {
      for (const { 0: token, index } of text.matchAll(STRING_OR_MARK)) {
        if (this.#depth === 0) {
          this.#requireGap(text.slice(start, token.startsWith('"') ? undefined : index));
          start = token === "{" ? index : index + 1;
          if (token === "}") this.#requireGap(token);
          if (token !== "{") continue;
          [this.#line, this.#parts] = [this.#reading.line, 0];
        }
        if (token === "{" || token === "[") this.#depth++;
        if (token.length === 1) checkParts(++this.#parts, "values in an object", this.#line);
        if ((token === "}" || token === "]") && --this.#depth === 0) {
          this.#addGathered(this.#text + text.slice(start, index + 1));
          start = index + 1;
        }
      }
    }
    if (this.#depth === 0) {
      this.#requireGap(text.slice(start));
      return;
    }
    this.#text += `${text.slice(start)}\n`;
    this.#last = text.at(-1) as string;
    checkLength(this.#text.length, "the object that begins here", this.#line);
  }

  #requireGap(text: string): void {
    if (text.trim() !== "") throw new BadLine(`expected a JSON object, not ${quoted(text.trim())}`);
  }

  #addGathered(text: string): void {
    this.#text = "";
    try {
      const object = this.#strictObjects ? parseStrict(text) : undefined;
      this.#strictObjects = object !== undefined;
      this.#add(object ?? parseTyped(text), text, this.#line);
    } catch (error) {
      throw error instanceof BadLine ? new BadLine(error.message, this.#line) : error;
    }
  }

  #learnShape(object: JsonObject, level: 0 | 1): void {
    const keys = Object.keys(object);
    const fields = fieldsOf(keys).map((field, i) => {
      const key = keys[i] as string;
      if (level === 0 && key.trim().toLowerCase() === "blocks") return "blocks";
      if (field === undefined && this.#unknown.size < MAX_UNKNOWN_KEYS) {
        this.#unknown.add(quoted(key));
        this.#reading.remarks.add(`ignoring the unknown key ${quoted(key)}`);
      }
      return field === Field.Unused ? undefined : field;
    });
    this.#shapes[level] = { keys, fields };
    this.#rows[level].fill(undefined);
    this.#sawRelation ||= fields.includes(Field.Relation);
  }

  /** False if the object's keys are not those of the last one. */
  #fill(object: JsonObject, level: 0 | 1): boolean {
    const { keys, fields } = this.#shapes[level];
    const row = this.#rows[level];
    let i = 0;
    for (const key in object) {
      if (key !== keys[i]) return false;
      const field = fields[i++];
      if (field === "blocks") this.#blocks = object[key];
      else if (field !== undefined) row[field] = toValue(object[key], key, field);
    }
    return i === keys.length;
  }

  /** Valid until the next call for this level. */
  #toRow(object: JsonObject, level: 0 | 1): Row {
    if (!this.#fill(object, level)) {
      this.#learnShape(object, level);
      this.#fill(object, level);
    }
    return this.#rows[level];
  }

  #addBlock(draft: Draft, row: Row, line: number): void {
    addBlock(draft, row);
    if (this.#sawRelation && row[Field.Block] !== undefined && row[Field.Relation] === undefined) {
      const what = `there is a block but no relation, so it is taken as ${DEFAULT_RELATION.relation}`;
      this.#reading.remarks.add(what, line);
    }
  }

  #addEntry(draft: Draft, entry: unknown, record: Row, line: number): void {
    if (!isObject(entry)) throw new BadLine(NOT_OBJECTS);
    const row = this.#toRow(entry, 1);
    if (row[Field.Block] === undefined) throw new BadLine('an entry in "blocks" has no "block"');
    // What the record says of a relation holds for each of its blocks.
    for (let field = Field.Tablespace; field <= Field.Fork; field++) row[field] ??= record[field];
    this.#addBlock(draft, row, line);
    for (let field = Field.Tablespace; field <= Field.Fork; field++) row[field] = undefined;
  }

  #add(object: JsonObject, text: string, line: number): void {
    this.#blocks = undefined;
    const record = this.#toRow(object, 0);
    const lsn = record[Field.Lsn];
    if (typeof lsn === "number" && !Number.isSafeInteger(lsn)) this.#toRow(parseTyped(text), 0);
    const blocks = this.#blocks === "" ? [] : (this.#blocks ?? []);
    if (!Array.isArray(blocks)) throw new BadLine(NOT_OBJECTS);
    if (blocks.length === 0 && record.every((value) => value === undefined)) {
      throw new BadLine("the object has no value for any of the keys lsn, rmgr, block and blocks");
    }
    const draft = toRecord(record, this.#reading, line);
    if (blocks.length === 0 || record[Field.Block] !== undefined)
      this.#addBlock(draft, record, line);
    for (const entry of blocks) this.#addEntry(draft, entry, record, line);
  }
}
