// Installing as users do, and what every installation must be able to do.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { run } from "../harness/postgres/index.js";
import { fixture } from "./fixtures.js";
import { tempFolder } from "./temp.js";

// npm passes its settings for this checkout down through the environment.
export const npmEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_(local_|global_)?prefix)/.test(name),
  ),
);
export const npm = (cwd: string, ...args: string[]) =>
  run("npm", [...args, "--prefer-offline"], { cwd, env: npmEnv });

export async function project(...install: string[]): Promise<string> {
  const folder = tempFolder();
  writeFileSync(join(folder, "package.json"), '{ "private": true }');
  await npm(folder, "install", ...install);
  return folder;
}

export async function expectMainJob(walahead: string, options = {}) {
  const call = async (...args: string[]) =>
    JSON.parse(await run(walahead, [...args, "--json"], { cwd: tempFolder(), ...options }));
  const demo = await call("demo");
  expect(demo.policies).toHaveLength(5);
  expect(new Set(demo.policies.map(({ digest }) => digest)).size).toBe(1);
  const { unpackDataDir, recovery } = fixture(18);
  const own = await call("replay", unpackDataDir(), "--policy", "window");
  expect(own.policies[0].counters).toEqual(recovery.counters);

  const cwd = tempFolder();
  const history = "00000002.history";
  await run(`${walahead}-restore`, [history, "fetched", "echo %f > %p"], { cwd, ...options });
  expect(readFileSync(join(cwd, "fetched"), "utf8")).toBe(`${history}\n`);
}

/** A folder of scripts, each of which runs a command with its own arguments added. */
export function wrappers(commands: Record<string, string[]>): string {
  const folder = tempFolder();
  for (const [name, words] of Object.entries(commands)) {
    const script = `#!/bin/sh\nexec ${words.map((word) => `'${word}'`).join(" ")} "$@"\n`;
    writeFileSync(join(folder, name), script, { mode: 0o755 });
  }
  return folder;
}
