import { describe, expect, it } from "vitest";
import { MB } from "../../lib/core/units.js";
import { parseSegmentName } from "../../lib/postgres/segment-names.js";
import { parseStartupTitle } from "../../lib/postgres/server-processes.js";

describe("the startup process's title", () => {
  const segment = "0000000200000001000000A7";

  it.each([
    [`postgres: startup recovering ${segment}`, { segment, awaitsSegment: false }],
    [`postgres: startup   recovering ${segment}`, { segment }],
    [`postgres: 13/main: startup waiting for ${segment}`, { segment, awaitsSegment: true }],
    [`postgres: a: b: startup recovering ${segment} waiting`, { segment, awaitsQuery: true }],
    ["postgres: startup", { segment: undefined, awaitsQuery: false }],
  ])("is understood: %s", (title, activity) => {
    expect(parseStartupTitle(title)).toMatchObject(activity);
  });

  it.each([
    `postgres: archiver last was ${segment}`,
    "postgres: startup postgres [local] idle",
    "postgres: startup: checkpointer",
  ])("is not this: %s", (title) => {
    expect(parseStartupTitle(title)).toBeUndefined();
  });

  it("gives a position for any segment size", () => {
    expect(parseSegmentName(segment, 16 * MB)).toEqual({ timeline: 2, lsn: 0x1_a700_0000n });
    expect(parseSegmentName(segment, MB).lsn).toBe(0x1_0a70_0000n);
  });
});
