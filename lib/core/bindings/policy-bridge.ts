// native/addon/policy_bridge.cc: the look-ups that native threads need JavaScript to answer.

import type { Handle, NativeJob } from "./runtime.js";

export interface PolicyBridgeBindings {
  openPolicyBridge(policies: { name: string; rememberOverwrites: boolean }[]): {
    handle: Handle;
    maxLookUps: number;
  };
  /** Resolves with true when there are look-ups to take, or with false if it is cancelled. */
  awaitLookUps(bridge: Handle): NativeJob<boolean>;
  /**
   * Fills the arrays, or gives false after `lingerMs`. `head` gets the run, the policy's index,
   * its capacity or 0, and the number of look-ups, which is 0 when that run is over.
   */
  takeLookUps(
    bridge: Handle,
    lingerMs: number,
    head: Uint32Array,
    keys: Uint32Array,
    lsns: BigUint64Array,
    overwritten: Uint8Array,
    pivotal: Uint8Array,
  ): boolean;
  /** `found` ends with the first pivotal look-up that is not found, if there is one. */
  answerLookUps(bridge: Handle, found: Uint8Array): void;
}
