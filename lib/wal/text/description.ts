// A record's type and description, as pg_waldump and pg_walinspect word them.
// No pattern here needs a space, since wrapping may have taken any of them.

import { addDetails, type Details } from "./details.js";
import type { Draft } from "./draft.js";
import { kindsOf, type Versions } from "./kinds.js";
import { type Relation, toNumber } from "./values.js";

/** No resource manager gives this a meaning that effects depend on. */
const UNKNOWN_INFO = 0xf0;
const [DEFAULT_TABLESPACE, GLOBAL_TABLESPACE] = [1663, 1664];

/** "base/5/16384_vm", "global/1262" or "pg_tblspc/16395/PG_18_202506291/5/16411" */
const FILE = /(?:global|(?:base|pg_tblspc\/(\d+)\/\w+)\/(\d+))\/(\d+)(?:_(fsm|vm|init))?/g;

/** A zone's abbreviation could stand for several. */
const TIME = /(\d{4}-\d\d-\d\d)\s*(\d\d:\d\d:\d\d(?:\.\d+)?)\s*(?:UTC|GMT|([+-]\d\d):?(\d\d)?)/;

function relationOf([, tablespace, database, relation]: RegExpMatchArray): Relation {
  const usual = database === undefined ? GLOBAL_TABLESPACE : DEFAULT_TABLESPACE;
  return {
    tablespace: toNumber(tablespace ?? usual, "an OID"),
    database: toNumber(database ?? 0, "an OID"),
    relation: toNumber(relation as string, "an OID"),
  };
}

/** Empty if the text is cut off. */
function storageDetails(name: string, text: string): Details {
  const [file] = text.matchAll(FILE);
  if (!file) return {};
  if (name === "CREATE") return { created: [relationOf(file), file[4] ?? "main"] };
  const [, size, forks] = /to\s*(\d+)\s*blocks\s*flags\s*(\d+)/.exec(text) ?? [];
  return size && forks ? { truncated: [relationOf(file), size, forks] } : {};
}

function transactionDetails(text: string): Details {
  const [, date, time, hours = "+00", minutes = "00"] = TIME.exec(text.slice(0, 80)) ?? [];
  const paths = /;\s*rels:([^;]*)/.exec(text)?.[1] ?? "";
  // Wrapping may have joined two of them, or split one.
  const subxids = /;\s*subxacts:([^;]*)/.exec(text)?.[1]?.match(/\d+/g) ?? [];
  const areWhole = subxids.every(
    (xid, i) => Number(xid) < 2 ** 32 && Math.abs(xid.length - (subxids[i - 1] ?? xid).length) < 2,
  );
  return {
    time: date && `${date}T${time}${hours}:${minutes}`,
    prepared: /^(\d{1,10}):/.exec(text)?.[1],
    subxids: areWhole ? subxids : [],
    dropped: Array.from(paths.matchAll(FILE), relationOf),
  };
}

/** The database that is made or dropped is named last: "copy dir 1663/4 to 1663/16462". */
function databaseData(text: string): number[] {
  const database = /\/(\d+)[^/]*$/.exec(text.slice(text.lastIndexOf("/")))?.[1];
  return database === undefined ? [] : [toNumber(database, "a database")];
}

const PRUNE_FREES_SPACE = 0xe0;

/** Each kind of heap record keeps its flags in one of its first eight bytes, so all eight get them. */
function heapData(name: string, text: string): number[] {
  const flags = name.startsWith("PRUNE_")
    ? PRUNE_FREES_SPACE * Number(/(?:nredirected|ndead|nunused):\s*[1-9]|vm_flags/.test(text))
    : Number(/flags:?\s*(0x[\dA-Fa-f]{2})/.exec(text)?.[1] ?? 0);
  return [flags * 0x01010101, flags * 0x01010101];
}

/** `name` is the record's type, such as "INSERT+INIT", and `text` stops before any blkref. */
export function describe(
  draft: Draft,
  rmgr: number,
  name: string,
  text: string,
  versions: Versions,
): void {
  const kind = kindsOf(rmgr).get(name);
  draft.kind = kind;
  if (!kind) {
    // A type that the server has no name for: "UNKNOWN (10)".
    const code = /^UNKNOWN\s*\(([\dA-Fa-f]{1,2})\)/.exec(name + text.slice(0, 8))?.[1];
    draft.info = code === undefined ? UNKNOWN_INFO : Number.parseInt(code, 16);
    // It may be what is left of a longer name.
    draft.cutOff =
      !/\w/.test(text) &&
      [...kindsOf(rmgr)].some(([whole, each]) => each.namesBlocks && whole.startsWith(name));
    return;
  }
  draft.info = kind.info;
  versions.learnFrom(kind, text);
  switch (kind.rmgrName) {
    case "Heap":
    case "Heap2":
      draft.mainData = heapData(kind.name, text);
      break;
    case "Transaction":
      if (/^(?:COMMIT|ABORT)/.test(kind.name)) addDetails(draft, transactionDetails(text));
      break;
    case "Storage":
      addDetails(draft, storageDetails(kind.name, text));
      draft.cutOff = draft.mainData.length === 0;
      break;
    case "Database":
      draft.mainData = databaseData(text);
      break;
  }
}
