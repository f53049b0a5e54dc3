// native/addon/recent.cc: the memories of recent blocks.
import type { Handle } from "./runtime.js";

export interface Created {
  handle: Handle;
  capacity: number;
}

export type KeyCall = (handle: Handle, ...key: [number, number, number, number]) => boolean;

export interface RecentBindings {
  createRecentWindow(capacity: number): Created;
  createRecentHash(capacity: number): Created;
  recentHas: KeyCall;
  recentRemember: KeyCall;
  recentRememberAll(handle: Handle, keys: Uint32Array, found: Uint8Array): void;
}
