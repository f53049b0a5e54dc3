// Generated configuration files are read as `postgres -C` reads them, and refused where it refuses.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { Monitor } from "../../lib/postgres/monitor.js";
import { readRecoverySettings } from "../../lib/postgres/settings.js";
import { Cluster } from "../harness/postgres/index.js";
import { describeEachServer, disposeAfterTest, OLDEST_AND_NEWEST } from "../support/servers.js";

const oneOf = (...choices: string[]) => fc.constantFrom(...choices);
const words = (text: string) => oneOf(...text.split(" "));
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((all) => all.join(""));
const perhapsQuoted = (value: fc.Arbitrary<string>) =>
  fc.oneof(
    value,
    value.map((text) => `'${text}'`),
  );

const number = words(
  "0 16 256 1000 1001 010 0x20 0X20 +32 -1 31.5 32.5 .5 1e2 1.e2 1.5e1 08 1_000",
);
const boolean = words("on off ON Of o true t FALSE fa yes n 1 0 01 2 try enabled");
const text = fc.string({
  unit: oneOf(..."a B7 _-.:/%#=é".split(""), "''", "\\'", "\\\\", "\\t", "\\101", "\\q"),
  maxLength: 6,
});

const TIMES = [
  ...[
    "2031-07-01T12:00:00Z",
    "2031-07-01T12:00:00+00:00",
    "2031-07-01 12:00:00.5 UTC",
    "2031-07-01 12:00 CEST",
  ],
  ...[
    "2031-07-01 12:00 CET",
    "2031-07-01 12:00 europe/berlin",
    "2031-07-01 12:00 Europe/Nowhere",
    "2031-07-01 12:00 pm",
  ],
  ...[
    "2031-07-01 24:00",
    "2031-07-01 25:00",
    "2031-07-01 12:61",
    "2031-13-01",
    "2031-02-30",
    "2031-07-01 12",
  ],
  ...[
    "2031-07-01 12:00+16",
    "2031-07-01 12:00-0330",
    "2031-07-01 12:00:00 +0000 UTC",
    "2031-07-01 12:00 Etc/GMT+2",
  ],
  ...[
    "Tue Jul 1 12:00:00 2031",
    "20310701T120000",
    "1935000000",
    "12:00",
    "yesterday",
    "latest",
    "2 hours ago",
  ],
];

/** For each setting: values, and what we make of it in the form that the server prints. */
const SETTINGS = {
  shared_buffers: [
    perhapsQuoted(joined(number, oneOf("", "MB", "kB", "GB", " MB", "mb", "M"))),
    (s) => s.sharedBuffers / 8192,
  ],
  maintenance_io_concurrency: [perhapsQuoted(number), (s) => s.ioConcurrency],
  fsync: [perhapsQuoted(boolean), (_, set) => (addon().settingIsOn(set) ? "on" : "off")],
  restore_command: [perhapsQuoted(text), (_, set) => set.value],
  recovery_min_apply_delay: [perhapsQuoted(joined(number, oneOf("", "ms", "min", "us", "H", "m")))],
  recovery_prefetch: [perhapsQuoted(boolean)],
  recovery_target: [oneOf("''", "immediate", "Immediate", "latest")],
  recovery_target_lsn: [oneOf("''", "'0/1A'", "0/1A", "'0/123456789'", "'0/000000001'", "'1A'")],
  recovery_target_name: [oneOf("''", "before", `'${"x".repeat(64)}'`)],
  recovery_target_action: [words("pause PROMOTE shutdown stop")],
  primary_slot_name: [oneOf("standby_1", "my-slot", "Slot")],
  promote_trigger_file: [oneOf("'/tmp/go'")],
  recovery_target_date: [oneOf("'2031-07-01'")],
} as Record<string, [fc.Arbitrary<string>, ((settings, set) => unknown)?]>;

const line = fc.oneof(
  ...Object.entries(SETTINGS).map(([name, [value]]) =>
    joined(
      oneOf("", " ", "\t"),
      fc.constant(name),
      oneOf(" = ", "=", " "),
      value,
      oneOf("", " # note", "#", "\r"),
    ),
  ),
);
const lines = fc.array(line, { maxLength: 1 });

describeEachServer(
  "settings",
  (installation) => {
    it("are read as the server reads them", async () => {
      const cluster = disposeAfterTest(await Cluster.create(installation, { segmentMb: 1 }));
      const pgdata = cluster.dataDir;
      mkdirSync(join(pgdata, "conf.d"));
      const base = readFileSync(join(pgdata, "postgresql.conf"), "utf8");
      const ask = (name: string) =>
        cluster.spawnTool("postgres", ["-D", pgdata, "-C", name]).outcome;
      let accepted = 0;

      const compare = async ([main, included, automatic]: string[][]) => {
        writeFileSync(
          join(pgdata, "postgresql.conf"),
          [base, ...main, "INCLUDE_DIR 'conf.d'"].join("\n"),
        );
        writeFileSync(join(pgdata, "conf.d", "site.conf"), included.join("\n"));
        writeFileSync(join(pgdata, "postgresql.auto.conf"), automatic.join("\n"));
        const all = [main, included, automatic].flat().join("\n");
        const { status, stderr } = await ask("port");
        const monitor = new Monitor({ pgdata });
        await monitor.look();
        const { obstacle } = monitor.estimate();
        monitor.close();
        expect(obstacle !== undefined, `${all}\n${stderr}${obstacle?.message}`).toBe(status !== 0);
        if (status !== 0) return;
        accepted++;
        const ours = readRecoverySettings(pgdata, installation.major);
        for (const [name, [, valueIn]] of Object.entries(SETTINGS)) {
          const set = addon()
            .readSettings(pgdata, {})
            .find((each) => each.name === name);
          if (valueIn && all.includes(name))
            expect(`${valueIn(ours, set)}\n`, all).toBe((await ask(name)).stdout);
        }
      };
      const numRuns = Number(process.env.WALAHEAD_SEEDS ?? 150);
      for (const files of fc.sample(fc.tuple(lines, lines, lines), {
        numRuns,
        seed: installation.major,
      }))
        await compare(files);
      for (const time of TIMES) await compare([[`recovery_target_time = '${time}'`], [], []]);
      for (const time of [
        "2031-07-01 12:00 CEST",
        "2031-07-01 12:00 PDT",
        "2031-07-01T12:00Z",
        "2031-07-01 24:30",
      ])
        await compare([["timezone = 'Europe/Berlin'"], [], [`recovery_target_time = '${time}'`]]);
      expect(accepted).toBeGreaterThan(numRuns / 5);
    });
  },
  OLDEST_AND_NEWEST,
);
