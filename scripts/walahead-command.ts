// Runs this checkout's command line as a user would, for tests and benchmarks.

import { fileURLToPath } from "node:url";
import { Child, type LaunchOptions } from "./postgres/processes.js";

export const WALAHEAD_BIN = fileURLToPath(new URL("../bin/walahead.js", import.meta.url));

export function spawnWalahead(args: readonly string[], options: LaunchOptions = {}): Child {
  return new Child(process.execPath, [WALAHEAD_BIN, ...args], options);
}
