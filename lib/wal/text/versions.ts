import type { Kind } from "./kinds.js";

const OLDEST = 13;
const NEWEST = 18;
/** From this version on, descriptions say "off: 1" for "off 1". */
const FIRST_WITH_COLONS = 16;

/** The versions that the text can have come from. */
export class Versions {
  #oldest = OLDEST;
  #newest = NEWEST;

  get newest(): number {
    return this.#newest;
  }

  /** A clue that contradicts the earlier ones is ignored. */
  #narrow(since: number, until: number): void {
    if (since > this.#newest || until < this.#oldest) return;
    this.#oldest = Math.max(this.#oldest, since);
    this.#newest = Math.min(this.#newest, until);
  }

  learnFrom(kind: Kind, description = ""): void {
    this.#narrow(kind.namedSince, kind.until);
    if (this.#oldest >= FIRST_WITH_COLONS || this.#newest < FIRST_WITH_COLONS) return;
    if (kind.rmgrName !== "Heap" && kind.rmgrName !== "Btree") return;
    if (description.startsWith("off:")) this.#narrow(FIRST_WITH_COLONS, NEWEST);
    else if (/^off ?\d/.test(description)) this.#narrow(OLDEST, FIRST_WITH_COLONS - 1);
  }
}
