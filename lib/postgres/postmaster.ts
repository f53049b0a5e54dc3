import { readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";

/** What postmaster.pid says. A server that is starting has not written every line yet. */
export interface Postmaster {
  pid: number;
  /** When it started, and when it last wrote the file, in seconds since 1970. */
  startedAt?: number;
  writtenAt: number;
  port?: number;
  /** The socket's folder or "@" and its abstract name, or else the first address listened on. */
  host?: string;
  /** "starting", "ready", "standby" (no connections) or "stopping". */
  status?: string;
  /** Of its System V shared memory. */
  sharedMemory?: { key: number; id: number };
}

/** Undefined if there is no such file. The process that it names may be dead. */
export function readPostmaster(pgdata: string): Postmaster | undefined {
  let lines: string[];
  let writtenAt: number;
  try {
    const path = join(pgdata, "postmaster.pid");
    lines = readFileSync(path, "utf8").split("\n");
    writtenAt = statSync(path).mtimeMs / 1000;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
  const [pid, , startedAt, port, socketFolder, address, memory, status] = lines.map((line) =>
    line.trim(),
  );
  const [key, id] = memory?.split(/ +/).map(Number) ?? [];
  const wildcard = address === "*" || address === "0.0.0.0" || address === "::";
  // The server works in its data directory, so a relative folder starts there.
  const socket = socketFolder?.match(/^[^/@]/) ? resolve(pgdata, socketFolder) : socketFolder;
  return {
    // A single-user backend writes its process id negated.
    pid: Math.abs(Number(pid)) || 0,
    startedAt: Number(startedAt) || undefined,
    writtenAt,
    port: Number(port) || undefined,
    host: socket || (wildcard ? "localhost" : address) || undefined,
    status: status || undefined,
    sharedMemory: key && id !== undefined ? { key: key | 0, id } : undefined,
  };
}

export function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
