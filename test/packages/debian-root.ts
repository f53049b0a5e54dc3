// Debian systems made by debootstrap, and kept in the cache.

import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cached, tool } from "../../packaging/tools.js";

/** Whatever is mounted or started in these namespaces ends with them. */
export const APART = ["--mount", "--pid", "--fork", "--kill-child"];

function bootstrapped(name: string, args: string[], finish: (root: string) => void): string {
  return cached(name, args, (root) => {
    tool("unshare", [...APART, "--mount-proc", "debootstrap", "--variant=minbase", ...args, root]);
    finish(root);
    rmSync(join(root, "var/cache/apt/archives"), { recursive: true });
  });
}

/** A database host with neither Node nor a compiler. Only ever use a copy. */
export function databaseHost(): string {
  const packages = "postgresql-15,systemd,man-db,bash-completion,zsh,fish";
  return bootstrapped("debian-12", [`--include=${packages}`, "bookworm"], () => {});
}

/** Debian 13's Node for arm64, with its libraries. Unpacking them runs no arm64 code. */
export function arm64NodeRoot(): string {
  const args = ["--foreign", "--arch=arm64", "--include=nodejs", "trixie"];
  return bootstrapped("debian-13-arm64", args, (root) => {
    const archives = join(root, "var/cache/apt/archives");
    for (const name of readdirSync(archives).filter((file) => file.endsWith(".deb"))) {
      const unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"';
      tool("sh", ["-c", unpack, join(archives, name), root]);
    }
  });
}
