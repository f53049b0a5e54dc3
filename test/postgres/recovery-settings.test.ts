import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readRecoverySettings } from "../../lib/postgres/settings.js";
import { fixture } from "../support/fixtures.js";
import { describeNewestServer, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

function settingsOf(version: number, files: Record<string, string>) {
  const pgdata = tempFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(pgdata, name), text);
  return readRecoverySettings(pgdata, version);
}

it.each([
  [18, "", { sharedBuffers: 2 ** 27, prefetches: true, ioConcurrency: 16 }],
  [17, "", { prefetches: true, ioConcurrency: 10 }],
  [14, "", { prefetches: false }],
  [18, "recovery_prefetch = try", { prefetches: true }],
  [18, "Recovery_Prefetch 'OFF' # for walahead", { prefetches: false }],
  [18, "maintenance_io_concurrency = 0", { prefetches: false }],
  [18, "maintenance_io_concurrency = 256", { ioConcurrency: 256 }],
  [18, "shared_buffers = 1024", { sharedBuffers: 2 ** 23 }],
  [18, "shared_buffers = '2GB'", { sharedBuffers: 2 ** 31 }],
  [18, "shared_buffers = plenty", { sharedBuffers: 2 ** 27 }],
  [18, "recovery_init_sync_method = SyncFS", { usesSyncfs: true }],
])("PostgreSQL %i with %j", (version, text, expected) => {
  expect(settingsOf(version, { "postgresql.conf": text })).toMatchObject(expected);
});

it("lets ALTER SYSTEM have the last word, and knows a standby by its signal file", () => {
  const files = {
    "postgresql.conf": "recovery_prefetch = on",
    "postgresql.auto.conf": "recovery_prefetch = 'off'",
    "standby.signal": "",
  };
  expect(settingsOf(18, files)).toMatchObject({ prefetches: false, isStandby: true });
});

describeNewestServer("a target's time", (installation) => {
  const abbreviations =
    "Z UTC GMT WET BST CET CEST MET MEST EET EEST AST ADT EST EDT CST CDT MST MDT PST PDT AKST AKDT HST SAST HKT JST KST AWST ACST AEST AEDT NZST NZDT";

  it("is read as the server reads it, or not at all", async () => {
    const cluster = await startCluster(installation);
    const pgdata = fixture(18).unpackDataDir();
    writeFileSync(join(pgdata, "recovery.signal"), "");
    const timeOf = (time: string, zone: string) => {
      const lines = `recovery_target_time = '${time}'\ntimezone = '${zone}'`;
      writeFileSync(join(pgdata, "postgresql.auto.conf"), lines);
      return readRecoverySettings(pgdata, 18).target.inWal?.time;
    };
    const times = [
      ...["2031-03-30", "2031-03-30 03:30", "2031-10-26 04:00:00.25", "2031-07-01T12:00:00Z"],
      // The clocks skip the first and repeat the second; the last two follow a zone's rule.
      ...["2031-03-30 02:30", "2031-10-26 02:30", "2045-01-15 10:00", "2045-07-15 10:00"],
      ...["2031-07-01 12:00:00+02", "2031-07-01 12:00:00.000001-0330", "2031-07-01 12:00:00 UTC"],
      ...["2031-01-01 12:00:00 America/St_Johns", "2031/7/1 9:05+1", "2031-07-01 12:00+530"],
      ...abbreviations.split(" ").map((name) => `2031-07-01 12:00:00.2 ${name}`),
    ];
    for (const zone of ["GMT", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"]) {
      await cluster.sql(`set timezone = '${zone}'`);
      for (const time of zone.startsWith("A") ? times.slice(0, 14) : times) {
        const sql = "select (extract(epoch from $1::timestamptz) * 1e6)::int8";
        expect(timeOf(time, zone), `${time} ${zone}`).toBe(
          BigInt(await cluster.value(sql, [time])),
        );
      }
    }
    for (const time of ["yesterday", "2031-07-01 12:00 IST", "2031-13-01", "2031-02-30"]) {
      expect(timeOf(time, "GMT")).toBeUndefined();
    }
  });
});
