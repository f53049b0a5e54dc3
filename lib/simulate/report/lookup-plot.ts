import { basename, dirname, join, resolve } from "node:path";
import { formatCount, plural, printable } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import { MB, sizeText } from "../../core/units.js";
import type { LookupPoint, LookupResult } from "../lookup-result.js";
import { capacityPlot } from "./capacity-plot.js";
import { colorOf } from "./charts.js";

/** A plot is posted without its table, so it says what it was made from. */
function caption({
  version,
  records,
  startLsn,
  endLsn,
  madeFrom,
  conditions,
}: LookupResult): string[] {
  const { iops, bytesPerSecond, latencySeconds, sharedBuffers, ioConcurrency } = conditions;
  const disk = conditions.warmCache
    ? "data files cached"
    : `${formatCount(iops)} IOPS, ${formatCount(bytesPerSecond / MB)} MiB/s, ` +
      `${Number((latencySeconds * 1000).toPrecision(3))} ms a read`;
  // A whole path would tell strangers more than they need.
  const [first, ...others] = madeFrom.wal.map((path) =>
    join(basename(dirname(resolve(path))), basename(resolve(path))),
  );
  const wal = `${printable(first ?? "the server")}${others.length > 0 ? ` and ${others.length} more` : ""}`;
  return [
    `walahead ${madeFrom.walahead} lookup: ${plural(records, "record")} of PostgreSQL ${version} in ${wal}, from ${formatLsn(startLsn)} to ${formatLsn(endLsn)}.`,
    `Predicted for ${disk}; shared_buffers ${sizeText(sharedBuffers)}, maintenance_io_concurrency ${ioConcurrency}.`,
    `Timed on ${madeFrom.cpu ?? "an unknown processor"}. A bar spans the fastest pass and the slowest.`,
  ];
}

export function lookupPlot(result: LookupResult): string {
  const pointsOf = (
    figure: (point: LookupPoint) => { value: number; range?: [number, number] } | null,
  ) =>
    result.points.flatMap((point) => {
      const place = figure(point);
      return place ? { series: point.policy, capacity: point.capacity, ...place } : [];
    });
  const panels = [
    {
      title: "Wasted prefetches",
      points: pointsOf((point) => ({ value: point.wastedPrefetches })),
    },
    {
      title: "A look-up, in ns",
      points: pointsOf(({ cost }) => cost && { value: cost.nsPerLookup, range: cost.nsRange }),
      log: true,
    },
    {
      title: "Predicted time of redo, in s",
      points: pointsOf((point) => ({ value: point.seconds })),
      level: { series: "off", value: result.off.seconds },
    },
  ].filter(({ points }) => points.length > 0);
  const policies = [...result.points.map(({ policy }) => policy), "off"];
  const colors = new Map(policies.map((policy) => [policy, colorOf(policy, policies)]));
  const title = "Wasted prefetches, look-up cost and time against capacity";
  return capacityPlot(title, panels, colors, caption(result));
}
