// How other commands learn that `follow` runs beside a cluster. It holds an abstract socket, which
// needs no file and goes with its process.

import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { createServer } from "node:net";
import { attempt, readText } from "../linux/proc.js";

/** By inode, since a container knows the folder by another name. */
function nameFor(pgdata: string): string {
  const { dev, ino } = statSync(pgdata, { bigint: true });
  return `walahead-follow-${dev}-${ino}-`;
}

/** Returns a function that takes it back. */
export function announceFollower(pgdata: string): () => void {
  const server = createServer((socket) => socket.destroy());
  // Only advice depends on it.
  server.on("error", () => {});
  server.listen(`\0${nameFor(pgdata)}${randomUUID()}`).unref();
  return () => void server.close();
}

export const isFollowed = (pgdata: string): boolean =>
  attempt(() => readText("/proc/net/unix")?.includes(`@${nameFor(pgdata)}`)) ?? false;
