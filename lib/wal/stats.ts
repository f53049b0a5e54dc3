import { addon } from "../core/addon.js";
import type { WalStats } from "../core/bindings/wal.js";
import { runJob } from "../core/job.js";
import { checkOptions, flag, integer } from "../core/options.js";
import { assuming, type WithNames, wantsNames } from "./from-cluster.js";
import { Input, type WalInput } from "./input.js";
import { type TimeRange, timeSchema, type WalOptions, walSchema } from "./source.js";

export interface StatsOptions extends WalOptions, TimeRange, WithNames {
  /** How many of the hottest blocks to report. Default 10. */
  top?: number;
}

export const DEFAULT_TOP = 10;
const schema = { ...walSchema, ...timeSchema, names: flag, top: integer(0, 100_000) };

/** Totals by resource manager and by relation, and the hottest blocks. Checks every CRC. */
export async function stats(wal: WalInput, options?: StatsOptions): Promise<WalStats> {
  const input = Input.of(wal, checkOptions(options, schema));
  return input.use(async (request) => {
    const top = request.top ?? DEFAULT_TOP;
    const names = wantsNames(request);
    const result = await runJob(() => addon().stats({ ...request, top, names }), request);
    return assuming({ ...result, seconds: input.parseSeconds + result.seconds }, request);
  });
}
