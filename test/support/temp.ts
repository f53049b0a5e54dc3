import { afterAll, onTestFinished } from "vitest";
import { temporaryFolder } from "../../scripts/postgres/cleanup.js";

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
