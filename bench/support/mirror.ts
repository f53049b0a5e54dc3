import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  utimesSync,
} from "node:fs";
import { join } from "node:path";
import { giveToServer } from "../../test/harness/postgres/index.js";

/** Makes `target` equal to `source`, copying only the files that differ in size or time. */
export function mirror(source: string, target: string): void {
  mkdirSync(target, { recursive: true });
  chmodSync(target, 0o700);
  giveToServer(target);
  const wanted = new Set(readdirSync(source));
  for (const name of readdirSync(target)) {
    if (!wanted.has(name)) rmSync(join(target, name), { recursive: true });
  }
  for (const name of wanted) {
    const [from, to] = [join(source, name), join(target, name)];
    const original = statSync(from);
    if (original.isDirectory()) {
      mirror(from, to);
      continue;
    }
    const copy = statSync(to, { throwIfNoEntry: false });
    if (copy?.size === original.size && Math.abs(copy.mtimeMs - original.mtimeMs) < 1) continue;
    copyFileSync(from, to);
    utimesSync(to, original.atime, original.mtime);
    giveToServer(to);
  }
}
