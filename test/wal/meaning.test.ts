// What records mean, against the server's own descriptions; and ranges by time.

import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { moment } from "../../lib/core/moment.js";
import { capture, findTargets, operationName, readWalBatches, stats } from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { describeEachServer, majorsFrom, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { attempt, linesOf, lsnOf, meaningOf, parseMeanings, readAll } from "../support/wal.js";

describe.each(FIXTURE_MAJORS)("the WAL of version %i", (major) => {
  const { compressedWalDir: wal, startLsn: start, endLsn: end, waldump } = fixture(major);

  it("means what pg_waldump says, record for record, also as text", async () => {
    const expected = parseMeanings(waldump());
    for (const kind of ["subxids", "dropped", "created", "truncated", "restorePoint"])
      expect(
        expected.some((each) => each[kind]?.length > 0),
        kind,
      ).toBe(true);
    expect(linesOf((await readAll(wal, { start, end })).map(meaningOf))).toEqual(linesOf(expected));
    const ends = (all) => linesOf(all.filter(({ time }) => time));
    expect(ends((await readAll(Buffer.from(waldump()))).map(meaningOf))).toEqual(ends(expected));
  });

  it("has its first and last commit in stats", async () => {
    const times = parseMeanings(waldump()).filter(({ operation }) =>
      operation.startsWith("COMMIT"),
    );
    expect(await stats(wal, { start, end })).toMatchObject({
      firstCommitTime: times[0].time,
      lastCommitTime: times.at(-1).time,
    });
  });
});

describeEachServer(
  "pg_walinspect",
  (installation) => {
    it("gives the same end and main data length for each record", async () => {
      const cluster = await startCluster(installation, { settings: { wal_keep_size: "64MB" } });
      const start = await cluster.value("select pg_current_wal_insert_lsn()");
      await cluster.execute(
        "create extension pg_walinspect",
        "select pg_switch_wal()",
        "create table t ()",
      );
      const end = await cluster.value("select pg_current_wal_flush_lsn()");
      const real = await cluster.sql(
        "select end_lsn, main_data_length, record_type from pg_get_wal_records_info($1, $2)",
        [start, end],
      );
      const records = await readAll(cluster.walDir, { start, end, mainData: true });
      expect(
        records.map(({ endLsn, mainData, operation }) => [endLsn, mainData.length, operation]),
      ).toEqual(real.map((row) => [lsnOf(row.end_lsn), row.main_data_length, row.record_type]));
    });
  },
  majorsFrom(18),
);

const WAL = fixture(18).compressedWalDir;
const all = await readAll(WAL);
const ends = all.filter(({ transaction }) => transaction);

it("gives the main data only on request", async () => {
  const options = { rmgr: "XLOG", mainData: true };
  const point = (await readAll(WAL, options)).find(({ restorePoint }) => restorePoint);
  expect(Buffer.from(point.mainData).toString("latin1", 8, 16)).toBe("halfway\0");
  const args = ["dump", WAL, "--rmgr", "XLOG", "--format", "jsonl"];
  const hex = Buffer.from(point.mainData).toString("hex");
  expect((await runCli([...args, "--main-data"])).stdout).toContain(`"mainData":"${hex}"`);
  expect((await runCli(args)).stdout).not.toContain("mainData");
});

it("names a batch's operations", async () => {
  const { value: batch } = await readWalBatches(WAL, { limit: 1, rmgr: "Transaction" }).next();
  expect(operationName(batch.version, batch.rmgr[0], batch.info[0])).toBe("COMMIT");
  expect(batch.endLsn[0]).toBe(ends[0].endLsn);
});

it("finds a prepared transaction's end by its xid", async () => {
  const prepared = ends.find(({ operation }) => operation === "COMMIT_PREPARED");
  expect((await readAll(WAL, { xid: prepared.transaction.xid })).at(-1)).toEqual(prepared);
});

describe("a range by time", () => {
  it.each([1, 12, ends.length - 3])(
    "runs from after the transaction before number %i",
    async (first) => {
      const [since, until] = [first, first + 1].map((index) => ends[index].transaction.time);
      const expected = all.filter(
        ({ lsn }) => lsn > ends[first - 1].lsn && lsn < ends[first + 2].lsn,
      );
      const { records, warnings } = await attempt(WAL, { since, until });
      expect([linesOf(records), warnings]).toEqual([linesOf(expected), []]);
      expect(await stats(WAL, { since, until })).toMatchObject({ records: expected.length });
    },
  );

  it.each([
    { since: "2999-01-01" },
    { start: all[5].lsn, end: all[5].lsn },
    { start: all.at(-1).endLsn },
  ])("may be empty: %o", async (range) => {
    expect(await attempt(WAL, range)).toMatchObject({ records: [], range: { version: 18 } });
    expect(await stats(WAL, range)).toMatchObject({ records: 0, lastCommitTime: null });
  });

  it("is refused for a trace, as are targets", async () => {
    const output = join(tempFolder(), "trace");
    await capture(WAL, { output });
    for (const options of [
      { since: "yesterday" },
      { until: "now" },
      { mainData: true },
      { follow: true },
    ])
      expect((await attempt(output, options)).error?.message).toContain("Give the WAL itself");
    await expect(findTargets(output)).rejects.toThrow("Give the WAL itself");
  });
});

describe("a time as people type it", () => {
  // A Tuesday, at 02:30 in Berlin.
  const parse = (text: string) => {
    vi.stubEnv("TZ", "Europe/Berlin");
    vi.useFakeTimers({ now: Date.parse("2031-07-01T00:30:00Z") });
    try {
      return moment(text, "since");
    } finally {
      vi.useRealTimers();
      vi.unstubAllEnvs();
    }
  };

  it.each([
    ["2 hours ago", "2031-06-30T22:30:00Z"],
    ["2 Hours", "2031-06-30T22:30:00Z"],
    ["3 days ago", "2031-06-28T00:30:00Z"],
    ["yesterday", "2031-06-29T22:00:00Z"],
    ["yesterday 14:00", "2031-06-30T12:00:00Z"],
    ["23:15", "2031-06-30T21:15:00Z"],
    ["friday", "2031-06-26T22:00:00Z"],
    ["July 20 3pm", "2030-07-20T13:00:00Z"],
    ["2031-06-01", "2031-05-31T22:00:00Z"],
    [" 2031-06-01 12:00:00 UTC ", "2031-06-01T12:00:00Z"],
    ["2031-06-01 12:00:00.5+05:30", "2031-06-01T06:30:00Z", 500_000n],
    ["2031-06-01 12:00:00.000007+00", "2031-06-01T12:00:00Z", 7n],
    ["2031-06-01T12:00:00.123456Z", "2031-06-01T12:00:00Z", 123_456n],
  ])("%s", (text, iso, microseconds = 0n) => {
    expect(parse(text)).toBe(BigInt(Date.parse(iso)) * 1000n + microseconds);
  });

  it.each(["01/02/2031", "2 huors ago", "2031-07-01 25:00", "", "soon"])(
    "is refused: %j",
    (text) => {
      expect(() => parse(text)).toThrow("since must be a time such as");
    },
  );
});
