// Where the HTML report goes.

import { access, constants, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { addon } from "../../core/addon.js";
import { type JobOptions, runJob } from "../../core/job.js";
import { asSystemError } from "../../core/system-error.js";
import type { AnalyzeResult } from "../analyze-result.js";

const statIfPresent = (path: string) => stat(path).catch(() => undefined);

/** Fails before the work is done, rather than after. */
export async function checkOutputPath(path: string, inputs: string[], flag: string): Promise<void> {
  addon().requireOutsideClusters(path, inputs, flag);
  await access((await statIfPresent(path)) ? path : dirname(path), constants.W_OK).catch(
    (error) => {
      throw asSystemError(Object.assign(error, { syscall: "write", path }));
    },
  );
}

export async function writeReport(path: string, result: AnalyzeResult, job: JobOptions) {
  // The chart library takes longer to load than most analyses take to run.
  const { renderHtml } = await import("./html.js");
  const html = renderHtml(result);
  const earlier = await statIfPresent(path);
  if (!earlier || earlier.isFile()) {
    await runJob(() => addon().writeOutput(path, html), { signal: job.signal });
    return;
  }
  // A pipe or a device holds no earlier report, and must not be replaced.
  await writeFile(path, html).catch((error) => {
    throw asSystemError(error, path);
  });
}
