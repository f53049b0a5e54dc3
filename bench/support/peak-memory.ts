// The peak resident memory of one walahead command.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "../../test/harness/postgres/index.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import { jsonOf } from "./replay.js";

// The process saves its own status as it exits. Polling from outside could miss a late peak, and
// getrusage() would count the pages that it shared with us before exec.
const SAVE_STATUS = `
  import { readFileSync, writeFileSync } from "node:fs";
  process.on("exit", () => writeFileSync(process.env.STATUS_FILE, readFileSync("/proc/self/status")));
`;

export async function peakResidentBytes(args: readonly string[]): Promise<number> {
  const folder = temporaryFolder("status");
  try {
    const STATUS_FILE = join(folder.path, "status");
    const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(SAVE_STATUS)}`;
    const env = { ...process.env, NODE_OPTIONS, STATUS_FILE };
    await jsonOf(spawnWalahead([...args, "--json"], { env }));
    return Number(/VmHWM:\s+(\d+) kB/.exec(readFileSync(STATUS_FILE, "utf8"))?.[1]) * 1024;
  } finally {
    folder.remove();
  }
}
