// Where the HTML report and the plot go.

import { access, constants, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { addon } from "../../core/addon.js";
import { WalaheadError } from "../../core/errors.js";
import { type JobOptions, runJob } from "../../core/job.js";
import { pathList } from "../../core/options.js";
import { asSystemError } from "../../core/system-error.js";
import type { Wal } from "../../wal/source.js";

const statIfPresent = (path: string) => stat(path).catch(() => undefined);

/**
 * Awaits the import of a module that draws. The chart libraries are optional, and take longer to load
 * than most analyses take to run.
 */
export function withCharts<Module>(importing: Promise<Module>, flag: string): Promise<Module> {
  return importing.catch((cause: NodeJS.ErrnoException) => {
    if (!cause.code?.endsWith("MODULE_NOT_FOUND")) throw cause;
    throw new WalaheadError(
      "MISSING_PACKAGE",
      `${flag} needs the chart libraries, which are not installed. Install the .deb or .rpm ` +
        "walahead-charts, or with npm install walahead again with --include=optional.",
      { cause },
    );
  });
}

/** Fails before the work is done, rather than after. */
export async function checkOutputPath(
  path: string,
  flag: string,
  wal: Wal,
  { pgdata }: { pgdata?: string },
): Promise<void> {
  const inputs = [...pathList(wal, "wal"), ...pathList(pgdata ?? [], "pgdata")];
  addon().requireOutsideClusters(path, inputs, flag);
  await access((await statIfPresent(path)) ? path : dirname(path), constants.W_OK).catch(
    (error) => {
      throw asSystemError(Object.assign(error, { syscall: "write", path }));
    },
  );
}

export async function writeRendered(path: string, text: string, job: JobOptions) {
  const earlier = await statIfPresent(path);
  if (!earlier || earlier.isFile()) {
    await runJob(() => addon().writeOutput(path, text), { signal: job.signal });
    return;
  }
  // A pipe or a device holds no earlier report, and must not be replaced.
  await writeFile(path, text).catch((error) => {
    throw asSystemError(error, path);
  });
}
