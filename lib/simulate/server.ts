// The server that `replay` and `analyze` imitate, and the policies that they compare.

import type { Policy } from "../core/bindings/simulate.js";
import { policyKinds } from "../core/bindings/simulate.js";
import {
  type Duration,
  duration,
  integer,
  listOf,
  oneOf,
  type Parser,
  reject,
  type Size,
  size,
} from "../core/options.js";
import { GB, KB } from "../core/units.js";
import { hashCapacity, MAX_CAPACITY } from "../embed/recent.js";
import { type CheckedPolicy, checkOwnPolicy, type OwnPolicy } from "./own-policy.js";

export interface ServerOptions {
  /** A list, which may have policies of your own, or names separated by commas. Default: all five. */
  policy?: readonly (Policy | OwnPolicy)[] | OwnPolicy | string;
  /** A cluster as it is before recovery, which gives the sizes and settings. It is only read. */
  pgdata?: string;
  /**
   * Where sizes are unknown: whether files are as at the WAL's `"start"` (the default; a standby or
   * a restored backup), or `"grown"` to their final size (after a crash).
   */
  assumeSizes?: "start" | "grown";
  /** `shared_buffers`. Default: the cluster's, or 128MB. */
  sharedBuffers?: Size;
  /** `maintenance_io_concurrency`. Default: the cluster's, or that version's. */
  ioConcurrency?: number;
  /** `wal_decode_buffer_size`. Default: the cluster's, or 512kB. */
  decodeBuffer?: Size;
  /** What one `restore_command` takes. Default: the WAL lies in `pg_wal`. */
  fetchTime?: Duration;
}

const policy: Parser<Policy | CheckedPolicy> = (value, name) => {
  if (typeof value === "object" && value !== null) return checkOwnPolicy(value as OwnPolicy, name);
  const spelled = typeof value === "string" ? value.toLowerCase() : "";
  const [, kind, capacity] = /^([a-z-]+)(?::(.*))?$/.exec(spelled) ?? [];
  if (!policyKinds.some((each) => each === kind)) {
    const wanted = `one of ${policyKinds.join(", ")}, perhaps with a capacity as in window:16`;
    reject(name, wanted, value, typeof value === "string");
  }
  if (capacity === undefined) return spelled as Policy;
  if (kind === "off") reject(name, "off with no capacity", value, true);
  if (!/^[1-9]\d*$/.test(capacity) || Number(capacity) > MAX_CAPACITY) {
    reject(name, `${kind} with a capacity from 1 to ${MAX_CAPACITY}`, value, true);
  }
  return spelled as Policy;
};

/**
 * A result keeps the name that it was asked for by, so this says where that misleads.
 * @internal
 */
export function warnOfHashSizes(options: {
  policy?: (Policy | CheckedPolicy)[];
  onWarning?: (message: string) => void;
}): void {
  for (const name of options.policy ?? []) {
    if (typeof name !== "string" || !name.startsWith("hash:")) continue;
    const held = hashCapacity(Number(name.slice("hash:".length)));
    if (name === `hash:${held}`) continue;
    options.onWarning?.(`${name} holds ${held} entries: a hash has a power of two, from 4.`);
  }
}

/**
 * The limits are the server's own.
 * @internal
 */
export const serverSchema = {
  policy: listOf(policy),
  assumeSizes: oneOf("start", "grown"),
  sharedBuffers: size(128 * KB, 8192 * GB),
  ioConcurrency: integer(0, 1000),
  decodeBuffer: size(64 * KB, GB),
  fetchTime: duration,
};
