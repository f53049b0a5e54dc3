// A restore never opens short. Each case also shows what the plain command makes of it.

import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { formatLsn, stats } from "../../lib/index.js";
import { archiveAll, archivingTo } from "../harness/postgres/archives.js";
import { run, waitFor } from "../harness/postgres/index.js";
import { segmentNames } from "../harness/postgres/recording.js";
import {
  makeRowSource,
  type RestoreOptions,
  Restoring,
  type Source,
  suiteSource,
  withAndWithout,
  withOwnArchive,
} from "../support/restoring.js";
import { describeEachServer, describeNewestServer, OLDEST_AND_NEWEST } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

const outcomes = (source: Source, options: RestoreOptions) =>
  withAndWithout(async (plain) => (await Restoring.start(source, { ...options, plain })).outcome());

/** From the first call that `trigger` holds for, every call fails for that long. */
const outage = (trigger: string, seconds: number): string =>
  `if ${trigger} && [ ! -e $work/down ]; then echo $(($(date +%s%3N) + ${seconds * 1000})) > $work/down.$$; mv -n $work/down.$$ $work/down; fi
   [ ! -e $work/down ] || [ $(date +%s%3N) -gt $(cat $work/down) ] || exit 1`;

/** Twelve calls in any two seconds. One call after another stays within that. */
const QUOTA = `now=$(date +%s%3N); echo $now >> $work/calls
  [ $(awk "\\$1 > $now - 2000" $work/calls | wc -l) -le 12 ] || exit 1; sleep 0.18`;

const printedTarget = (restoring: Restoring) => ({
  recovery_target_lsn: /recovery_target_lsn = '(\S+)'/.exec(restoring.said().join())[1],
  recovery_target_action: "promote",
});

describeEachServer(
  "the end of a restore",
  (installation) => {
    const source = suiteSource(installation, 40, makeRowSource);

    it("is not an outage", async () => {
      const before = outage(`[ $name = ${source.segments[21]} ]`, 3);
      const { ours, plain } = await withAndWithout(async (plain) => {
        const restoring = await Restoring.start(source, { before, plain });
        return { rows: await restoring.outcome(), said: restoring.said().join("\n") };
      });
      expect([ours.rows, plain.rows]).toEqual([40, 20]);
      expect(ours.said).toMatch(/The archive is down or refusing.* Trying again for up to \d+ s/);
    });

    it("is not a gap, and both ways to go on work", async () => {
      const missing = source.segments[11];
      const stopAtGap = async (plain: boolean) => {
        const own = await withOwnArchive(source);
        rmSync(join(own.archive, missing));
        const restoring = await Restoring.start(own, { plain });
        return { own, restoring, outcome: await restoring.outcome() };
      };
      const [plain, mended, accepted] = await Promise.all([true, false, false].map(stopAtGap));
      expect([plain.outcome, mended.outcome]).toEqual([10, "stopped"]);
      expect(mended.restoring.cluster.log()).toContain("exit code 200");
      expect(mended.restoring.said().join()).toContain(`${missing} is missing from the archive`);

      await run("cp", ["-a", join(source.archive, missing), mended.own.archive]);
      expect(await mended.restoring.outcomeOfRestart()).toBe(40);
      expect(await accepted.restoring.outcomeOfRestart(printedTarget(accepted.restoring))).toBe(10);
    });

    it.each([5, 39])(
      "is reached with a command that uses up its file, after a stop at row %i",
      async (row) => {
        const { ours, plain } = await withAndWithout(async (plain) => {
          const own = await withOwnArchive(source);
          const restoring = await Restoring.start(own, {
            before: "mv $file $path; exit",
            settings: { recovery_target_name: `row-${row}` },
            plain,
          });
          await waitFor("the pause", () => restoring.cluster.log().includes("pausing at the end"));
          const rows = await restoring.outcomeOfRestart({ recovery_target_name: "" });
          if (!plain) await restoring.expectNothingLeft();
          return { rows, left: readdirSync(own.archive), said: restoring.said().join("\n") };
        });
        expect([ours.rows, plain.rows]).toEqual([40, 40]);
        expect(ours.left).toEqual(plain.left);
        expect(ours.said).toContain("the command gives each file only once");
      },
    );
  },
  OLDEST_AND_NEWEST,
);

describeNewestServer("the end of a restore", (installation) => {
  const source = suiteSource(installation, 40, makeRowSource);

  it("is not a quota that our own fetches have used up, in a restore or a promotion", async () => {
    const promoted = withAndWithout(async (plain) => {
      const restoring = await Restoring.start(source, { before: QUOTA, standby: true, plain });
      await restoring.cluster.waitUntilReady();
      await restoring.cluster.promote();
      return restoring.outcome();
    });
    const all = { ours: 40, plain: 40 };
    expect(await Promise.all([outcomes(source, { before: QUOTA }), promoted])).toEqual([all, all]);
  });

  it("is not an error that differs from the archive's way of saying absent", async () => {
    const last = source.segments.at(-2);
    const before = `[ -e $file ] || exit 74; [ $name \\< ${last} ] || exit 1`;
    const { ours, plain } = await withAndWithout(async (plain) => {
      const restoring = await Restoring.start(source, { before, plain, flags: "--max-wait 2s" });
      return { outcome: await restoring.outcome(), said: restoring.said().join("\n") };
    });
    expect([ours.outcome, plain.outcome]).toEqual(["stopped", 39]);
    expect(ours.said).toMatch(/not how this archive says that a file is absent. Trying again/);
  });

  it("is believed where history files fail in another way than segments", async () => {
    const before = "case $name in *.history) exit 3 ;; esac";
    expect(await outcomes(source, { before })).toEqual({ ours: 40, plain: 40 });
  });

  it("is not a fetch that dies in mid-write", async () => {
    const before = `[ $name \\< ${source.segments.at(-2)} -o ! -e $file ] || { head -c 9000 $file > $path; exit 1; }`;
    expect(await outcomes(source, { before, flags: "--max-wait 1s" })).toEqual({
      ours: "stopped",
      plain: 39,
    });
  });

  it("is not the end of the backup's own WAL, with an archive that never answers", async () => {
    const { ours, plain } = await withAndWithout(async (plain) => {
      const options = { before: "exit 1", plain, flags: "--max-wait 1s" };
      const restoring = await Restoring.prepare(source, options);
      await run("cp", ["-a", join(source.archive, source.segments[0]), restoring.cluster.walDir]);
      return { restoring, outcome: await restoring.outcomeOfRestart() };
    });
    expect([ours.outcome, plain.outcome]).toEqual(["stopped", 0]);
    expect(await ours.restoring.outcomeOfRestart(printedTarget(ours.restoring))).toBe(0);
  });

  it("is not the end of an old timeline, after an outage at the start", async () => {
    const own = await withOwnArchive(source);
    const target = { recovery_target_name: "row-5", recovery_target_action: "promote" };
    const branch = await Restoring.start(source, {
      plain: true,
      settings: { ...target, ...archivingTo(own.archive) },
    });
    await branch.outcome();
    await branch.cluster.sql("insert into t select generate_series(1, 95)");
    await archiveAll(branch.cluster, own.archive);
    const before = "mkdir $work/first 2>/dev/null && exit 1";
    expect(await outcomes(own, { before })).toEqual({ ours: 100, plain: 40 });
  });

  it("lies at a gap that pg_wal fills, or that the target comes before, no more than elsewhere", async () => {
    const own = await withOwnArchive(source);
    const [missing, held] = [source.segments[11], join(tempFolder(), "held")];
    renameSync(join(own.archive, missing), held);
    const filled = await Restoring.prepare(own);
    await run("cp", ["-a", held, join(filled.cluster.walDir, missing)]);
    const settings = { recovery_target_name: "row-10", recovery_target_action: "promote" };
    const before = await Restoring.start(own, { settings });
    expect(await Promise.all([filled.outcomeOfRestart(), before.outcome()])).toEqual([40, 10]);
  });

  it("is reached with a command that copies most files and moves the last ones, after a stop", async () => {
    const rows = await withAndWithout(async (plain) => {
      const own = await withOwnArchive(source);
      const restoring = await Restoring.start(own, {
        before: `sleep 0.05; [ $name \\< ${source.segments[12]} ] || { mv $file $path; exit; }`,
        settings: { recovery_target_name: "row-9", recovery_prefetch: false },
        plain,
      });
      await waitFor("the pause", () => restoring.cluster.log().includes("pausing at the end"));
      return restoring.outcomeOfRestart({ recovery_target_name: "" });
    });
    expect(rows).toEqual({ ours: 40, plain: 40 });
  });

  it("is that of the timeline which is asked for, or of the last that has segments", async () => {
    const own = await withOwnArchive(source);
    const { endLsn } = await stats(join(source.archive, source.segments[30]));
    writeFileSync(join(own.archive, "00000002.history"), `1\t${formatLsn(endLsn)}\ttrial\n`);
    const [latest, current] = await Promise.all([
      outcomes(own, {}),
      outcomes(own, { settings: { recovery_target_timeline: "current" } }),
    ]);
    expect([latest.ours, current.ours]).toEqual([latest.plain, 40]);
  });

  it("is not a segment that stops early, with others after it", async () => {
    const own = await withOwnArchive(source);
    const path = join(own.archive, source.segments[11]);
    writeFileSync(path, readFileSync(path).fill(0, 64));
    expect(await outcomes(own, {})).toEqual({ ours: "stopped", plain: 10 });
  });

  it("is not a record that was fetched ahead without its end", async () => {
    const own = await makeRowSource(installation, 0);
    onTestFinished(own.dispose);
    await own.primary.sql("alter table t alter filler set storage plain");
    for (let n = 0; n < 1500; n += 10)
      await own.primary.sql(
        "insert into t select n, repeat('x', 7000) from generate_series(1, 10) n",
      );
    await archiveAll(own.primary, own.archive);
    // Zeros within the one record that begins in a segment and ends in the next.
    const segments = segmentNames(own.archive).filter((name) => name >= own.segments[0]);
    const inRecord = (name: string) => readFileSync(join(own.archive, name)).subarray(-64);
    const torn = segments.slice(5).find((name) => inRecord(name).equals(Buffer.alloc(64, "x")));
    const zeros =
      "cp $file $path; dd if=/dev/zero of=$path bs=64 seek=16383 count=1 conv=notrunc; exit";
    const before = `[ $name != ${torn} ] || [ $ahead = 0 ] || { ${zeros}; }`;
    expect(await outcomes(own, { before })).toEqual({ ours: 1500, plain: 1500 });

    const always = await outcomes(own, { before: `[ $name != ${torn} ] || { ${zeros}; }` });
    expect(always.ours).toBe("stopped");
    expect(always.plain).toBeLessThan(1500);
  });

  it("is not sought among timelines without end, when history files come out empty", async () => {
    const { ours, plain } = await withAndWithout(async (plain) => {
      const restoring = await Restoring.start(source, {
        before: "cat $file | cat > $path; exit",
        plain,
      });
      const isOver = () => !restoring.cluster.running || restoring.runs().length > 50;
      await waitFor("the server to stop, or to go on and on", isOver);
      return { runs: restoring.runs().length, said: restoring.said().join() };
    });
    expect(plain.runs).toBeGreaterThan(50);
    expect(ours).toEqual({
      runs: 1,
      said: expect.stringMatching(/2.history .* left an empty file/),
    });
  });

  it("need not be proven for a standby that is promoted with its archive gone", async () => {
    const { ours, plain } = await withAndWithout(async (plain) => {
      const before = "[ ! -e $work/gone ] || exit 1";
      const restoring = await Restoring.start(source, { before, standby: true, plain });
      await waitFor("the end", () => restoring.cluster.log().includes("waiting for WAL to become"));
      restoring.allow("gone");
      const calls = restoring.runs().length;
      await restoring.cluster.promote();
      return {
        rows: await restoring.outcome(),
        ours: restoring
          .runs()
          .slice(calls)
          .filter((run) => run.ahead),
      };
    });
    expect([ours, plain]).toEqual([0, 1].map(() => ({ rows: 40, ours: [] })));
  });

  const reading = (restoreCommand: string) => stats(source.base, { restoreCommand });

  it("is proven for a reader too: not a gap of eight segments", async () => {
    const { archive } = await withOwnArchive(source);
    for (const name of source.segments.slice(11, 19)) rmSync(join(archive, name));
    await expect(reading(`cp ${archive}/%f %p`)).rejects.toMatchObject({
      code: "WAL_MISSING",
      message: expect.stringContaining(source.segments[11]),
    });
  });

  it("is proven for a reader too: not a fetch that dies in mid-write", async () => {
    const last = source.segments.at(-1);
    await expect(reading(`cp ${source.archive}/%f %p && [ %f != ${last} ]`)).rejects.toMatchObject({
      code: "RESTORE_FAILED",
      message: expect.stringContaining(`${last} wrote part of a file`),
    });
  });

  it("is proven for a reader too: not an outage", async () => {
    const script = join(tempFolder(), "fetch");
    const down = outage(`[ $1 = ${source.segments[21]} ]`, 2);
    writeFileSync(script, `work=$(dirname $0); ${down}; cp ${source.archive}/$1 $2`);
    const { endLsn } = await reading(`sh ${script} %f %p`);
    expect(endLsn).toBe((await stats(source.archive)).endLsn);
  });
});
