import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import type { Child, LaunchOptions, Outcome } from "../harness/postgres/processes.js";
import { spawnWalahead, WALAHEAD_BIN } from "../harness/walahead-command.js";

export interface CliResult extends Outcome {
  /** Standard output as one JSON document. Throws, showing standard error, if it is not one. */
  json<T = unknown>(): T;
}

/** Runs `walahead ...args` to its end, whatever its exit status. */
export async function runCli(
  args: readonly string[],
  options: LaunchOptions = {},
): Promise<CliResult> {
  const outcome = await spawnWalahead(args, options).outcome;
  const json = () => {
    try {
      return JSON.parse(outcome.stdout);
    } catch (cause) {
      const message = `walahead ${args.join(" ")} printed no JSON (status ${outcome.status})`;
      throw new Error(`${message}:\n${outcome.stderr}`, { cause });
    }
  };
  return { ...outcome, json };
}

/** Starts `walahead ...args` in the background. It is stopped when the current test ends. */
export function startCli(args: readonly string[], options: LaunchOptions = {}): Child {
  const child = spawnWalahead(args, options);
  onTestFinished(child.stopSync);
  return child;
}

/** Where there is no second core, no thread decodes ahead. */
export function runOnOneCore(args: string[]): { stdout: string; stderr: string } {
  const [, core] = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"));
  const command = ["--cpu-list", core, process.execPath, WALAHEAD_BIN, ...args];
  return spawnSync("taskset", command, { encoding: "utf8", maxBuffer: 2 ** 28 });
}
