// Tests that need other programs or libraries. Without them they are skipped, unless
// WALAHEAD_REQUIRE_SERVERS=1 makes them run and fail.

import { spawnSync } from "node:child_process";
import { it } from "vitest";

const FIND = 'command -v "$0" || /sbin/ldconfig -p | grep -F "\t$0 ("';

export const canUse = (...tools: string[]): boolean =>
  process.env.WALAHEAD_REQUIRE_SERVERS === "1" ||
  tools.every((tool) => spawnSync("sh", ["-c", FIND, tool]).status === 0);

export const itWith = (...tools: string[]) => it.runIf(canUse(...tools));
