// Where the HTML report goes.

import { access, constants, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { addon } from "../../core/addon.js";
import { WalaheadError } from "../../core/errors.js";
import { type JobOptions, runJob } from "../../core/job.js";
import { asSystemError } from "../../core/system-error.js";
import type { AnalyzeResult } from "../analyze-result.js";

const statIfPresent = (path: string) => stat(path).catch(() => undefined);

/** The chart libraries are optional, and take longer to load than most analyses take to run. */
async function loadRenderer() {
  try {
    return (await import("./html.js")).renderHtml;
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.endsWith("MODULE_NOT_FOUND")) throw cause;
    throw new WalaheadError(
      "MISSING_PACKAGE",
      "the HTML report needs the chart libraries, which are not installed. Install the .deb or " +
        ".rpm walahead-charts, or with npm install walahead again with --include=optional.",
      { cause },
    );
  }
}

/** Fails before the work is done, rather than after. */
export async function checkReportPath(path: string, inputs: string[]): Promise<void> {
  addon().requireOutsideClusters(path, inputs, "--html");
  await access((await statIfPresent(path)) ? path : dirname(path), constants.W_OK).catch(
    (error) => {
      throw asSystemError(Object.assign(error, { syscall: "write", path }));
    },
  );
  await loadRenderer();
}

export async function writeReport(path: string, result: AnalyzeResult, job: JobOptions) {
  const renderHtml = await loadRenderer();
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
