import type { JoinResult, ScanResult } from "../../core/bindings/index-scan.js";
import { formatCount, formatSeconds, plural } from "../../core/format.js";

function workOf(scan: ScanResult): string {
  const fetches = `${formatCount(scan.heapFetches)} heap fetch${scan.heapFetches === 1 ? "" : "es"}`;
  return (
    `${plural(scan.heapReads, "heap page")} and ${plural(scan.indexReads, "index page")} read, ` +
    `${plural(scan.heapHits + scan.indexHits, "buffer hit")}, ${fetches}, ` +
    `I/O wait ${formatSeconds(scan.ioWaitSeconds)}`
  );
}

/** The statistics line and histogram of the "index prefetching" patch. */
function prefetchLines({ prefetch: { distance, histogram, ...counters } }: ScanResult): string[] {
  const figures = Object.entries(counters).map(([name, count]) => `${name}=${count}`);
  const buckets = histogram.flatMap((count, i) =>
    count === 0 ? [] : `[${2 ** i},${2 ** (i + 1)}) => ${count}`,
  );
  return [
    `Prefetch: distance=${distance.toFixed(3)} ${figures.join(" ")}`,
    ...(buckets.length > 0 ? [`          histogram ${buckets.join(", ")}`] : []),
  ];
}

export function renderScan(scan: ScanResult): string {
  return [
    `${plural(scan.rows, "row")} in ${formatSeconds(scan.seconds)}: ${workOf(scan)}`,
    ...prefetchLines(scan),
  ].join("\n");
}

export function renderJoin(join: JoinResult): string {
  const side = (name: string, scan: ScanResult) => [
    `${name}: ${plural(scan.rows, "row")}, ${workOf(scan)}`,
    ...prefetchLines(scan).map((line) => `  ${line}`),
  ];
  return [
    `${plural(join.rows, "row")} in ${formatSeconds(join.seconds)}: ` +
      `${plural(join.restores, "restore")}, ${plural(join.rescans, "rescan")}, ` +
      `I/O wait ${formatSeconds(join.ioWaitSeconds)}`,
    ...side("Outer", join.outer),
    ...side("Inner", join.inner),
  ].join("\n");
}
