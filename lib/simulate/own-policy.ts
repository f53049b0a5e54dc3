// A policy of one's own: what the caller gives, and how it is checked and named.

import { type Policy, policyKinds } from "../core/bindings/simulate.js";
import { printable } from "../core/format.js";
import {
  callback,
  type Duration,
  duration,
  flag,
  integer,
  isOptionError,
  optionError,
  type Parser,
  reject,
} from "../core/options.js";
import { MAX_CAPACITY } from "../embed/recent.js";

/** One entry in each array for each block. */
export interface LookUpDetails {
  /** The record that names the block. */
  lsns: BigUint64Array;
  /** 1 where redo will overwrite the block, so that no answer has it prefetched. */
  overwritten: Uint8Array;
}

/** What a prefetcher remembers. `RecentWindow` and `RecentHash` are two of these. */
export interface BlockMemory {
  /**
   * Gets blocks in WAL order, each as four numbers: tablespace, database, relation and block. For
   * each it gives true or 1 to skip it as recent, and false or 0 to prefetch it. The arrays are
   * used again after the call.
   */
  rememberAll(keys: Uint32Array, details: LookUpDetails): ArrayLike<boolean | number>;
  /** Gets the LSN of each checkpoint's record, after the blocks before it and before those after it. */
  checkpoint?(lsn: bigint): void;
}

/** The server's prefetcher, with a memory of your own in place of its window. */
export interface OwnPolicy {
  /** Up to 64 characters, with no colon. Results have it, and the capacity if one is set. */
  name: string;
  /** Makes an empty memory for each run. Runs may overlap, so they must share no state. */
  create(capacity?: number): BlockMemory;
  /** Passed to `create`. A sweep of `window`, and `lookup`, pass their own. */
  capacity?: number;
  /** Blocks with an image or WILL_INIT are looked up too, as under `window-fpw`. Default false. */
  rememberOverwrites?: boolean;
  /** A call that takes longer is stopped, and fails the work. Default 10s; 0 for no limit. */
  timeout?: Duration;
}

/** @internal */
export interface CheckedPolicy extends OwnPolicy {
  rememberOverwrites: boolean;
  timeout: number;
  /** What `create` is a method of. */
  given: OwnPolicy;
}

const MAX_NAME_CHARACTERS = 64;
const DEFAULT_TIMEOUT_MS = 10_000;

const policyName: Parser<string> = (value, name) => {
  if (typeof value !== "string") reject(name, "a string", value);
  const fits = value.trim() !== "" && value.length <= MAX_NAME_CHARACTERS;
  if (!fits || value.includes(":") || printable(value) !== value || /\p{Cs}/u.test(value)) {
    reject(name, `1 to ${MAX_NAME_CHARACTERS} printable characters with no colon`, value, true);
  }
  if (policyKinds.some((kind) => kind === value.toLowerCase())) {
    reject(name, "other than a built-in policy's", value, true);
  }
  return value;
};

/**
 * The object may have other members.
 * @internal
 */
export function checkOwnPolicy(given: OwnPolicy, option: string): CheckedPolicy {
  const check = <T>(member: keyof OwnPolicy, parse: Parser<T>, fallback?: T): T => {
    try {
      return parse(given[member] ?? fallback, member);
    } catch (error) {
      if (!isOptionError(error)) throw error;
      const kind = error instanceof TypeError ? TypeError : RangeError;
      throw optionError(option, `has a policy of your own whose ${error.message}`, kind);
    }
  };
  return {
    name: check("name", policyName),
    create: check("create", callback<OwnPolicy["create"]>()),
    capacity:
      given.capacity === undefined ? undefined : check("capacity", integer(1, MAX_CAPACITY)),
    rememberOverwrites: check("rememberOverwrites", flag, false),
    timeout: check("timeout", duration, DEFAULT_TIMEOUT_MS),
    given,
  };
}

/**
 * One of each name. The same policy may be given at several capacities.
 * @internal
 */
export function distinctOwn(policies: readonly (Policy | CheckedPolicy)[] = []): CheckedPolicy[] {
  const byName = new Map<string, CheckedPolicy>();
  for (const policy of policies.filter((each) => typeof each === "object")) {
    const { create, rememberOverwrites } = byName.get(policy.name) ?? policy;
    if (create !== policy.create || rememberOverwrites !== policy.rememberOverwrites) {
      throw optionError("policy", `has two different policies named "${policy.name}"`);
    }
    byName.set(policy.name, policy);
  }
  return [...byName.values()];
}

/** @internal */
export function nameOf(policy: Policy | OwnPolicy): Policy {
  if (typeof policy === "string") return policy;
  return policy.capacity === undefined ? policy.name : `${policy.name}:${policy.capacity}`;
}
