import { readFileSync, statSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { attempt } from "../linux/proc.js";
import type { ServerAddress } from "./connection.js";

/** What postmaster.pid says. A server that is starting has not written every line yet. */
export interface Postmaster {
  pid: number;
  /** When it started, and when it last wrote the file, in seconds since 1970. */
  startedAt?: number;
  writtenAt: number;
  port?: number;
  /** The socket's folder, or else the first address that the server listens on. */
  host?: string;
  /** "starting", "ready", "standby" (no connections) or "stopping". */
  status?: string;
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
  const [pid, , startedAt, port, socketFolder, address, , status] = lines.map((line) =>
    line.trim(),
  );
  const wildcard = address === "*" || address === "0.0.0.0" || address === "::";
  return {
    // A single-user backend writes its process id negated.
    pid: Math.abs(Number(pid)) || 0,
    startedAt: Number(startedAt) || undefined,
    writtenAt,
    port: Number(port) || undefined,
    host: socketFolder || (wildcard ? "localhost" : address) || undefined,
    status: status || undefined,
  };
}

export function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** How to reach that server when the user has not said. */
export function localTarget({ host, port }: Postmaster): ServerAddress {
  // pg would take $USER, which containers and service managers often leave unset.
  const user = process.env.PGUSER ?? attempt(() => userInfo().username);
  return { host, port, user, database: process.env.PGDATABASE ?? "postgres" };
}
