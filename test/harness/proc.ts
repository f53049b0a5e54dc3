// What Linux tells about processes. They come and go, and much is hidden from other users, so
// nothing here throws: what cannot be read is undefined.
import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { attempt } from "../../lib/core/errors.js";

export function readText(path: string): string | undefined {
  return attempt(() => readFileSync(path, "utf8"));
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
