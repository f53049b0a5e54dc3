import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, onTestFinished, type TestContext } from "vitest";
import { atExit, temporaryFolder } from "../harness/postgres/cleanup.js";

/** A new empty folder, removed when the current test ends. Call it inside a test. */
export function tempFolder(): string {
  const folder = temporaryFolder("test");
  onTestFinished(folder.remove);
  return folder.path;
}

/** A new empty folder for a whole suite. Call it at the top of a file or inside `describe`. */
export function suiteFolder(): string {
  const folder = temporaryFolder("test");
  afterAll(() => folder.remove());
  return folder.path;
}

/** As `tempFolder`, where the page cache can be emptied: /tmp is often in memory. */
export function diskFolder(): string {
  const folder = temporaryFolder("test", process.env.TMPDIR ?? "/var/tmp");
  onTestFinished(folder.remove);
  return folder.path;
}

/** A tmpfs of 64 MB that lasts for the test, which is skipped where one cannot be mounted. */
export function smallDisk(context: TestContext): string {
  const folder = tempFolder();
  const mount = spawnSync("mount", ["-t", "tmpfs", "-o", "size=64m,mode=755", "tmpfs", folder]);
  if (mount.status !== 0) context.skip("mounting a small file system needs root");
  onTestFinished(atExit(() => execFileSync("umount", [folder])));
  return folder;
}

/** As `tempFolder`, holding these files, each with its text as a line. */
export function folderWith(files: Record<string, string | number>): string {
  const root = tempFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `${text}\n`);
  }
  return root;
}
