import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { fixture } from "../support/fixtures.js";
import { describeEachServer } from "../support/servers.js";
import { run } from "./postgres/index.js";

describeEachServer("a fixture's stand-in data directory", ({ major, binDir }) => {
  it("has the redo point, the relation sizes and the WAL that the fixture states", async () => {
    const { startLsn, endLsn, unpackDataDir, relationFiles, waldump } = fixture(major);
    const dataDir = unpackDataDir();
    const env = { TZ: "UTC", LC_ALL: "C" };

    const control = await run(join(binDir, "pg_controldata"), [dataDir], { env });
    expect(/REDO location: +(\S+)/.exec(control)?.[1]).toBe(startLsn);
    for (const [path, bytes] of Object.entries(relationFiles())) {
      expect(statSync(join(dataDir, path)).size).toBe(bytes);
    }
    // Minor releases reword the descriptions, so only the record headers are compared.
    const headers = (text: string) => text.match(/^rmgr: .*?desc:/gm);
    const args = ["-p", join(dataDir, "pg_wal"), "-s", startLsn, "-e", endLsn];
    const dumped = headers(await run(join(binDir, "pg_waldump"), args, { env }));
    expect(dumped?.length).toBeGreaterThan(1000);
    expect(dumped).toEqual(headers(waldump()));
  });
});

it("the overwrite fixture names the record that was lost", () => {
  const { overwrittenLsn, waldump } = fixture("overwrite");
  expect(/OVERWRITE_CONTRECORD lsn (\S+);/.exec(waldump())?.[1]).toBe(overwrittenLsn);
});
