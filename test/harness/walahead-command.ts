// Runs this checkout's command line as a user would, for tests and benchmarks.

import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { copyRuntime, ROOT } from "../../packaging/runtime-files.js";
import { temporaryFolder } from "./postgres/cleanup.js";
import { Child, type LaunchOptions } from "./postgres/processes.js";

export const WALAHEAD_BIN = fileURLToPath(new URL("../../bin/walahead.js", import.meta.url));

/** Another user may be unable to reach this checkout. The copy is removed at exit. */
export function readableWalahead(): string {
  const { path } = temporaryFolder("runtime");
  copyRuntime(path);
  execFileSync("chmod", ["-R", "a+rX", path]);
  return join(path, "bin/walahead.js");
}

let restoreProgram: string | undefined;

/** walahead-restore, where a server's user can run it. */
export function walaheadRestore(): string {
  if (restoreProgram) return restoreProgram;
  const { path } = temporaryFolder("restore");
  const built = process.env.WALAHEAD_RESTORE ?? join(ROOT, "build/Release/walahead-restore");
  restoreProgram = join(path, "bin/walahead-restore");
  cpSync(join(ROOT, "bin/walahead-restore"), restoreProgram);
  cpSync(built, join(path, "build/Release/walahead-restore"));
  execFileSync("chmod", ["-R", "a+rX", path]);
  return restoreProgram;
}

export function spawnWalahead(args: readonly string[], options: LaunchOptions = {}): Child {
  const bin = options.account ? readableWalahead() : WALAHEAD_BIN;
  return new Child(process.execPath, [bin, ...args], options);
}
