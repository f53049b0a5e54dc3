// The kinds of record, by the names that pg_waldump and pg_walinspect give them.

import { addon } from "../../core/addon.js";
import { releases } from "../../postgres/releases.js";
import { rmgrNames } from "../rmgr-names.js";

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

export function kindsOf(rmgr: number): Map<string, Kind> {
  kinds ??= listKinds();
  return kinds[rmgr] as Map<string, Kind>;
}

/** The versions that the text can have come from. */
export class Versions {
  readonly #firstWithColons = releases().find((each) => each.describesWithColons)
    ?.version as number;
  #oldest = 0;
  newest = releases().at(-1)?.version as number;

  /** A clue that contradicts the earlier ones is ignored. */
  #narrow(since: number, until = this.newest): void {
    if (since > this.newest || until < this.#oldest) return;
    this.#oldest = Math.max(this.#oldest, since);
    this.newest = Math.min(this.newest, until);
  }

  learnFrom(kind: Kind, description = ""): void {
    this.#narrow(kind.namedSince, kind.until);
    if (kind.rmgrName !== "Heap" && kind.rmgrName !== "Btree") return;
    if (description.startsWith("off:")) this.#narrow(this.#firstWithColons);
    else if (/^off\s?\d/.test(description)) this.#narrow(0, this.#firstWithColons - 1);
  }
}
