// Runs this checkout's command line as a user would, for tests and benchmarks.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { copyRuntime } from "../../packaging/runtime-files.js";
import { temporaryFolder } from "./postgres/cleanup.js";
import { Child, type LaunchOptions } from "./postgres/processes.js";

export const WALAHEAD_BIN = fileURLToPath(new URL("../../bin/walahead.js", import.meta.url));

/** Another user may be unable to reach this checkout. The copy is removed at exit. */
function readableCopy(): string {
  const { path } = temporaryFolder("runtime");
  copyRuntime(path);
  execFileSync("chmod", ["-R", "a+rX", path]);
  return join(path, "bin/walahead.js");
}

export function spawnWalahead(args: readonly string[], options: LaunchOptions = {}): Child {
  const bin = options.account ? readableCopy() : WALAHEAD_BIN;
  return new Child(process.execPath, [bin, ...args], options);
}
