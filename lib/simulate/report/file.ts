// Where the HTML report and the plot go.

import { addon } from "../../core/addon.js";
import type { OutputRequest } from "../../core/bindings/output.js";
import { WalaheadError } from "../../core/errors.js";
import { runJob } from "../../core/job.js";
import { pathList } from "../../core/options.js";
import { resolveCluster } from "../../postgres/cluster.js";
import type { Wal } from "../../wal/source.js";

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
        "walahead-charts, or with npm put them beside walahead: npm install @observablehq/plot linkedom",
      { cause },
    );
  });
}

/** Fails before the work is done, rather than after. What it returns writes the text. */
export function prepareOutput(
  path: string,
  kind: OutputRequest["kind"],
  wal: Wal,
  { pgdata, signal }: { pgdata?: string; signal?: AbortSignal },
): (text: string) => Promise<number> {
  const inputs = [...pathList(wal, "wal").map(resolveCluster), ...pathList(pgdata ?? [], "pgdata")];
  const request = { path, kind, inputs };
  addon().checkOutput(request);
  return (text) => runJob(() => addon().writeOutput(request, text), { signal });
}
