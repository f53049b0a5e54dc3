// The programs that make the packages: those of the system, and those fetched from conda-forge.

import { type SpawnSyncOptions, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** Downloads are kept here, and shared by checkouts. */
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "walahead");

/** Its standard output. A failure throws, with all that the program said. */
export function tool(program: string, args: string[], options: SpawnSyncOptions = {}): string {
  const { status, error, stdout, stderr } = spawnSync(program, args, {
    maxBuffer: 1 << 28,
    ...options,
    encoding: "utf8",
  });
  if (status === 0) return stdout;
  const said = error?.message ?? `${stdout ?? ""}${stderr ?? ""}`;
  throw new Error(`${program} ${args.join(" ")} failed:\n${said}`);
}

export const isInstalled = (program: string): boolean =>
  spawnSync("sh", ["-c", 'command -v "$0"', program]).status === 0;

/** `sources` says where each program comes from. */
export function requirePrograms(sources: Record<string, string>): void {
  const missing = Object.entries(sources).filter(([program]) => !isInstalled(program));
  if (missing.length === 0) return;
  const list = missing.map(([program, source]) => `\n  ${program}, from ${source}`);
  throw new Error(`Install these first:${list.join("")}`);
}

/** A folder of the cache, which `fill` makes once for each `recipe`. */
export function cached(name: string, recipe: unknown, fill: (folder: string) => void): string {
  const digest = createHash("sha256").update(JSON.stringify(recipe)).digest("hex");
  const folder = join(CACHE, `${name}-${digest.slice(0, 8)}`);
  const whole = `${folder}.complete`;
  if (!existsSync(whole) || !existsSync(folder)) {
    for (const path of [whole, folder]) rmSync(path, { recursive: true, force: true });
    mkdirSync(CACHE, { recursive: true });
    fill(folder);
    writeFileSync(whole, "");
  }
  return folder;
}

export function installFromCondaForge(prefix: string, args: string[], env = {}): void {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  tool("micromamba", ["create", "--yes", "--prefix", prefix, ...channel, ...args], {
    env: { ...process.env, ...env },
  });
}

/** The prefix into which micromamba has installed what `args` ask for. */
export const fromCondaForge = (name: string, ...args: string[]): string =>
  cached(name, args, (prefix) => installFromCondaForge(prefix, args));
