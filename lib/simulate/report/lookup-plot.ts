import { formatCount, plural } from "../../core/format.js";
import { MB, sizeText } from "../../core/units.js";
import type { LookupPoint, LookupResult } from "../lookup-result.js";
import { capacityPlot } from "./capacity-plot.js";
import { colorOf } from "./charts.js";

/** A plot is posted without its table, so it says what it was made from. */
function caption({ version, records, conditions }: LookupResult): string {
  const { iops, bytesPerSecond, latencySeconds, sharedBuffers, ioConcurrency } = conditions;
  const disk = conditions.warmCache
    ? "data files cached"
    : `${formatCount(iops)} IOPS, ${formatCount(bytesPerSecond / MB)} MiB/s, ` +
      `${Number((latencySeconds * 1000).toPrecision(3))} ms a read`;
  return (
    `walahead lookup: ${plural(records, "record")} of PostgreSQL ${version}; ${disk}; ` +
    `shared_buffers ${sizeText(sharedBuffers)}, maintenance_io_concurrency ${ioConcurrency}.`
  );
}

export function lookupPlot(result: LookupResult): string {
  const pointsOf = (figure: (point: LookupPoint) => number | undefined) =>
    result.points.flatMap((point) => {
      const value = figure(point);
      return value === undefined ? [] : { series: point.policy, capacity: point.capacity, value };
    });
  const panels = [
    { title: "Wasted prefetches", points: pointsOf((point) => point.wastedPrefetches) },
    { title: "A look-up, in ns", points: pointsOf(({ cost }) => cost?.nsPerLookup), log: true },
    { title: "Predicted time of redo, in s", points: pointsOf((point) => point.seconds) },
  ].filter(({ points }) => points.length > 0);
  const policies = result.points.map(({ policy }) => policy);
  const colors = new Map(policies.map((policy) => [policy, colorOf(policy, policies)]));
  return capacityPlot("Wasted prefetches, look-up cost and time against capacity", panels, colors, [
    caption(result),
  ]);
}
