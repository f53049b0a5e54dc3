import { spawnSync } from "node:child_process";
import { it } from "vitest";

/** A test that needs another program. It is skipped without, unless servers are required. */
export function itWith(program: string) {
  const found = spawnSync("sh", ["-c", `command -v ${program}`]).status === 0;
  return it.skipIf(!found && process.env.WALAHEAD_REQUIRE_SERVERS !== "1");
}
