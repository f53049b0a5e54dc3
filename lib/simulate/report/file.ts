// Where the HTML report goes.

import { access, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { addon } from "../../core/addon.js";
import { asSystemError } from "../../core/system-error.js";
import type { AnalyzeResult } from "../analyze-result.js";

/** Fails before the work is done, rather than after. */
export async function checkReportPath(path: string, inputs: string[]): Promise<void> {
  addon().requireOutsideClusters(path, inputs, "--html");
  await access(dirname(path)).catch((error) => {
    throw asSystemError(Object.assign(error, { syscall: "write", path }));
  });
}

export async function writeReport(path: string, result: AnalyzeResult): Promise<void> {
  // The chart library takes longer to load than most analyses take to run.
  const { renderHtml } = await import("./html.js");
  await writeFile(path, renderHtml(result)).catch((error) => {
    throw asSystemError(error, path);
  });
}
