// A record's type and description, as pg_waldump and pg_walinspect word them.
//
// They give back the few parts of the main data that effects depend on. Those are laid out again as
// the server has them, so that the core's AddEffects stays the only interpreter of records.
// No pattern here needs a space, since wrapping may have taken any of them.

import type { Draft } from "./draft.js";
import { kindsOf, type Versions } from "./kinds.js";
import { checkParts } from "./limits.js";
import { toFork, toNumber } from "./values.js";

/** No resource manager gives this a meaning that effects depend on. */
const UNKNOWN_INFO = 0xf0;
const [DEFAULT_TABLESPACE, GLOBAL_TABLESPACE] = [1663, 1664];
const [XACT_HAS_PARTS, XACT_HAS_DROPS] = [0x80, 0x4];

/** "base/5/16384_vm", "global/1262" or "pg_tblspc/16395/PG_18_202506291/5/16411" */
const FILE = /(?:global|(?:base|pg_tblspc\/(\d+)\/\w+)\/(\d+))\/(\d+)(?:_(fsm|vm|init))?/g;

/** Tablespace, database and relation. */
function relationOf([, tablespace, database, relation]: RegExpMatchArray): number[] {
  const usual = database === undefined ? GLOBAL_TABLESPACE : DEFAULT_TABLESPACE;
  return [tablespace ?? usual, database ?? 0, relation as string].map((oid) =>
    toNumber(oid, "an OID"),
  );
}

/** Undefined if the text is cut off. */
function storageData(name: string, text: string): number[] | undefined {
  const [file] = text.matchAll(FILE);
  if (!file) return undefined;
  if (name === "CREATE") return [...relationOf(file), toFork(file[4] ?? "main")];
  const [, size, forks] = /to\s*(\d+)\s*blocks\s*flags\s*(\d+)/.exec(text) ?? [];
  if (!size || !forks) return undefined;
  return [toNumber(size, "a size"), ...relationOf(file), toNumber(forks, "flags")];
}

function describeDrops(draft: Draft, text: string): void {
  const paths = /;\s*rels:([^;]*)/.exec(text)?.[1];
  if (paths === undefined) return;
  const drops: number[] = [];
  for (const file of paths.matchAll(FILE)) {
    checkParts(drops.push(...relationOf(file)) / 3, "dropped relations in a record");
  }
  draft.info = (draft.info ?? 0) | XACT_HAS_PARTS;
  draft.mainData = [0, 0, XACT_HAS_DROPS, drops.length / 3].concat(drops);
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
      if (!kind.holdsAnyText) describeDrops(draft, text);
      break;
    case "Storage":
      draft.mainData = storageData(kind.name, text) ?? [];
      draft.cutOff = draft.mainData.length === 0;
      break;
    case "Database":
      draft.mainData = databaseData(text);
      break;
  }
}
