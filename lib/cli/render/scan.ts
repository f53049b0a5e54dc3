import type { ScanResult } from "../../core/bindings/index-scan.js";
import { formatSeconds, plural } from "../../core/format.js";

/** The figures of a scan, with the statistics line and histogram of the "index prefetching" patch. */
export function renderScan({ rows, heapReads, indexReads, seconds, prefetch }: ScanResult): string {
  const { distance, histogram, ...counters } = prefetch;
  const figures = Object.entries(counters).map(([name, count]) => `${name}=${count}`);
  const buckets = histogram.flatMap((count, i) =>
    count === 0 ? [] : `[${2 ** i},${2 ** (i + 1)}) => ${count}`,
  );
  return [
    `${plural(rows, "row")} in ${formatSeconds(seconds)}: ` +
      `${plural(heapReads, "heap page")} and ${plural(indexReads, "index page")} read`,
    `Prefetch: distance=${distance.toFixed(3)} ${figures.join(" ")}`,
    ...(buckets.length > 0 ? [`          histogram ${buckets.join(", ")}`] : []),
  ].join("\n");
}
