// PostgreSQL refuses to run as root, so under root its servers run as someone else.

import { chownSync, readFileSync } from "node:fs";
import { type Account, run } from "./processes.js";

function findAccount(): Account | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const users = readFileSync("/etc/passwd", "utf8")
    .split("\n")
    .map((line) => line.split(":"));
  const user =
    users.find(([name]) => name === "postgres") ?? users.find(([name]) => name === "nobody");
  if (!user) throw new Error('running PostgreSQL under root needs a user "postgres" or "nobody"');
  return { uid: Number(user[2]), gid: Number(user[3]) };
}

/** Who runs servers. Undefined when that is the current user. */
export const serverAccount = findAccount();

/** Lets the server write to one file or folder. */
export function giveToServer(path: string): void {
  if (serverAccount) chownSync(path, serverAccount.uid, serverAccount.gid);
}

/** Copies a file or a tree for a server to use. No holes are made: reading one costs no I/O. */
export async function copyForServer(source: string, target: string): Promise<void> {
  await run("cp", ["--archive", "--sparse=never", "--no-target-directory", source, target]);
  if (serverAccount)
    await run("chown", ["-R", `${serverAccount.uid}:${serverAccount.gid}`, target]);
}
