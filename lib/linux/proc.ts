// What Linux tells about processes. They come and go, and much is hidden from other users, so
// nothing here throws: what cannot be read is undefined.
import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { uptime } from "node:os";

export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function readText(path: string): string | undefined {
  return attempt(() => readFileSync(path, "utf8"));
}

/** The number after `name` in a file of "name value" or "name: value" lines. */
export function numberIn(text: string | undefined, name: string): number | undefined {
  const digits = new RegExp(`^${name}:?\\s+(\\d+)`, "m").exec(text ?? "")?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export interface ProcessStat {
  name: string;
  /** "R" running, "D" waiting for a disk, "S" asleep, "T" stopped. */
  state: string;
  parent: number;
}

/** Undefined for a process that has ended, even if nobody has reaped it. */
export function statOf(pid: number): ProcessStat | undefined {
  const [, name, state, parent] =
    /^\d+ \((.*)\) (\S) (\d+)/s.exec(readText(`/proc/${pid}/stat`) ?? "") ?? [];
  if (name === undefined || state === undefined || state === "Z") return undefined;
  return { name, state, parent: Number(parent) };
}

/** The kernel gives a process's times in these, whatever its own clock. */
const TICKS_PER_SECOND = 100;

/** In seconds since 1970. */
export function startedAt(pid: number): number | undefined {
  const ticks = Number(readText(`/proc/${pid}/stat`)?.split(") ").at(-1)?.split(" ")[19]);
  const moment = Date.now() / 1000 - uptime() + ticks / TICKS_PER_SECOND;
  return Number.isNaN(moment) ? undefined : moment;
}

/** The time for which it has run, or has waited only for a core. */
export function cpuSecondsOf(pid: number): number | undefined {
  const [running = 0, waiting = 0] =
    readText(`/proc/${pid}/schedstat`)?.split(" ").map(Number) ?? [];
  return running > 0 ? (running + waiting) / 1e9 : undefined;
}

export function titleOf(pid: number): string | undefined {
  return readText(`/proc/${pid}/cmdline`)?.replaceAll("\0", " ").trim();
}

function numberedEntries(folder: string): number[] {
  return (attempt(() => readdirSync(folder)) ?? []).map(Number).filter(Number.isInteger);
}

export function allProcesses(): number[] {
  return numberedEntries("/proc");
}

export function childrenOf(pid: number): number[] {
  // Not every kernel is built with this file.
  const listed = readText(`/proc/${pid}/task/${pid}/children`);
  if (listed !== undefined) return listed.split(" ").filter(Boolean).map(Number);
  return allProcesses().filter((each) => statOf(each)?.parent === pid);
}

export function threadsOf(pid: number): number[] {
  return numberedEntries(`/proc/${pid}/task`);
}

export function descriptorsOf(pid: number): number[] {
  return numberedEntries(`/proc/${pid}/fd`);
}

export function openFileOf(pid: number, descriptor: number): string | undefined {
  return attempt(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`));
}

/** Compares inodes, since a process in a container knows the folder by another name. */
export function worksIn(pid: number, folder: string): boolean | undefined {
  return attempt(() => {
    const theirs = statSync(`/proc/${pid}/cwd`, { bigint: true });
    const ours = statSync(folder, { bigint: true });
    return theirs.dev === ours.dev && theirs.ino === ours.ino;
  });
}
