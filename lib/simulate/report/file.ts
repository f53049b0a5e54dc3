// Where the HTML report goes.
import { existsSync } from "node:fs";
import { realpath, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { WalaheadError } from "../../core/errors.js";
import { asSystemError } from "../../core/system-error.js";
import type { AnalyzeResult } from "../analyze-result.js";

/** Fails before the work is done, rather than after. */
export async function checkReportPath(path: string): Promise<void> {
  let folder = await realpath(existsSync(path) ? path : dirname(path)).catch((error) => {
    throw asSystemError(Object.assign(error, { syscall: "write", path }));
  });
  for (; folder !== dirname(folder); folder = dirname(folder)) {
    if (!existsSync(join(folder, "global", "pg_control"))) continue;
    throw new WalaheadError(
      "REFUSED",
      `${path} is inside the data directory ${folder}. Write the report somewhere else.`,
    );
  }
}

export async function writeReport(path: string, result: AnalyzeResult): Promise<void> {
  // The chart library takes longer to load than most analyses take to run.
  const { renderHtml } = await import("./html.js");
  await writeFile(path, renderHtml(result)).catch((error) => {
    throw asSystemError(error, path);
  });
}
