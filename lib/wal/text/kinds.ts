// The kinds of record, by the names that pg_waldump and pg_walinspect give them.

import { addon } from "../../core/addon.js";
import { rmgrNames } from "../rmgr-names.js";
import { WordCache } from "./word-cache.js";

export interface Kind {
  readonly rmgrName: string;
  /** Without "+INIT". */
  readonly name: string;
  readonly info: number;
  /** One bit for each block id that such a record always initialises. */
  readonly initialisedBlocks: number;
  /** The versions in which `info` has this meaning. */
  readonly since: number;
  readonly until: number;
  /** The oldest version that has the name, in any meaning. */
  readonly namedSince: number;
  /** Without a block reference, such a record must have been cut off. */
  readonly namesBlocks: boolean;
  /** Its description holds what a user wrote, which may look like anything. */
  readonly holdsAnyText: boolean;
}

const INIT_FLAG = 0x80;
const CHANGES_PAGES = /^(?:Heap2?|Btree|Hash|Gin|Gist|Sequence|SPGist|BRIN|Generic)\/|^XLOG\/FPI/;
const CHANGES_NO_PAGE =
  /\/(?:TRUNCATE|REWRITE|NEW_CID|CLEANUP_INFO|REUSE_PAGE|PAGE_REUSE|ASSIGN_LSN)$/;
const HOLDS_ANY_TEXT = /^LogicalMessage\/|\/(?:RESTORE_POINT|PREPARE)$/;

function listKinds(): Map<string, Kind>[] {
  const byRmgr = rmgrNames().map(() => new Map<string, Kind>());
  // Of a name's two meanings, the newer comes last and stays. The core corrects that by version.
  for (const { rmgr, hasInitFlag, ...operation } of addon().operations()) {
    const kinds = byRmgr[rmgr] as Map<string, Kind>;
    const rmgrName = rmgrNames()[rmgr] as string;
    const fullName = `${rmgrName}/${operation.name}`;
    const kind: Kind = {
      ...operation,
      rmgrName,
      namedSince: kinds.get(operation.name)?.since ?? operation.since,
      namesBlocks: CHANGES_PAGES.test(fullName) && !CHANGES_NO_PAGE.test(fullName),
      holdsAnyText: HOLDS_ANY_TEXT.test(fullName),
    };
    kinds.set(kind.name, kind);
    if (!hasInitFlag) continue;
    const initialisedBlocks = kind.initialisedBlocks | 1;
    kinds.set(`${kind.name}+INIT`, { ...kind, info: kind.info | INIT_FLAG, initialisedBlocks });
  }
  return byRmgr;
}

let kinds: Map<string, Kind>[] | undefined;
const caches: (WordCache<Kind> | undefined)[] = new Array(256).fill(undefined);

function kindsOf(rmgr: number): Map<string, Kind> {
  kinds ??= listKinds();
  return kinds[rmgr] as Map<string, Kind>;
}

function cacheFor(rmgr: number): WordCache<Kind> {
  caches[rmgr] = new WordCache((name) => kindsOf(rmgr).get(name));
  return caches[rmgr];
}

export const findKind = (rmgr: number, name: string): Kind | undefined =>
  (caches[rmgr] ?? cacheFor(rmgr)).get(name);

/** Whether `name` may be what is left of the name of a kind that has blocks. */
export const beginsKind = (rmgr: number, name: string): boolean =>
  [...kindsOf(rmgr)].some(([whole, kind]) => kind.namesBlocks && whole.startsWith(name));
