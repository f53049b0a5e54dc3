// walahead-restore under real servers, when things go wrong. No transaction may be lost.

import { spawnSync } from "node:child_process";
import { readdirSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { waitUntilOpen } from "../harness/postgres/archives.js";
import { giveToServer, waitFor } from "../harness/postgres/index.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import { killHard, Restoring, suiteSource } from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";
import { smallDisk } from "../support/temp.js";

const SEGMENT_BYTES = 2 ** 20;

describeNewestServer("a restore is complete", (installation) => {
  const source = suiteSource(installation);

  it("when fetches fail at random", async () => {
    // The controls at either end work, or the trial and the proof could take any length of time.
    const [first, last] = [source.segments[2], source.segments.at(-3)];
    const works = `[ $ahead = 0 ] || [ $name \\< ${first} ] || [ $name \\> ${last} ]`;
    const before = `${works} || [ $(od -An -N1 -tu1 /dev/urandom) -ge 110 ] || exit 1`;
    const restoring = await Restoring.start(source, { before: `sleep 0.02; ${before}` });
    await restoring.expectRestored(source.contents);
    expect(
      restoring.runs().some(({ name, status }) => status === 1 && source.segments.includes(name)),
    ).toBe(true);
  });

  it("when fetches fail whenever more than four run at once", async () => {
    const before = `touch $work/busy.$$; crowd=$(ls $work | grep -c ^busy); sleep 0.25; rm $work/busy.$$; [ $crowd -le 4 ] || exit 1`;
    const restoring = await Restoring.start(source, { before });
    await restoring.expectRestored(source.contents);
    const runs = restoring.runs().filter(({ name }) => source.segments.includes(name));
    expect(runs.some(({ status }) => status === 1)).toBe(true);
    // It learns the limit, rather than falling back to one at a time.
    const own = runs.filter(({ ahead, status }) => !ahead && status === 0);
    expect(own.length).toBeLessThan(source.segments.length / 2);
  });

  it("when fetches exit with 0 and leave something else", async () => {
    const [, , , ...names] = source.segments;
    const zero = (page: number, count: number) =>
      `cp $file $path; dd if=/dev/zero of=$path bs=8k seek=${page} count=${count} conv=notrunc`;
    const wrongs = [
      ": > $path",
      "true",
      `head -c ${SEGMENT_BYTES / 2} $file > $path`,
      `cp ${source.archive}/${source.segments[1]} $path`,
      zero(60, 4),
      zero(64, 64),
      zero(127, 1),
      "cp $file $path; printf xxxx | dd of=$path bs=1 seek=500000 conv=notrunc",
      "cp $file $path; printf xxxx | dd of=$path bs=1 seek=24 conv=notrunc",
    ];
    const cases = wrongs.map((wrong, i) => `${names[2 * i]}) ${wrong}; exit 0 ;;`).join("\n");
    const restoring = await Restoring.start(source, {
      before: `[ $ahead = 0 ] || case $name in ${cases} esac`,
    });
    await restoring.expectRestored(source.contents);
    const ownFinds = restoring
      .runs()
      .flatMap(({ name, ahead, status }) => (!ahead && status === 0 ? name : []));
    expect(ownFinds).toEqual(expect.arrayContaining(wrongs.map((_, i) => names[2 * i])));
  });

  it.each(["the supplier", "its keeper", "both of them", "a fetch"])(
    "after kill -9 of %s at many moments",
    async (victim) => {
      const restoring = await Restoring.start(source, { before: "sleep 0.1", flags: "--jobs 3" });
      const { cluster } = restoring;
      const victims = () => {
        if (victim === "a fetch")
          return restoring
            .runs()
            .flatMap(({ ahead, status, pid }) =>
              ahead && status === undefined && restoring.processes().includes(pid) ? pid : [],
            )
            .slice(-1);
        const [keeper, supplier] = restoring.background();
        if (!supplier) return [];
        if (victim === "both of them") return [keeper, supplier];
        return [victim === "the supplier" ? supplier : keeper];
      };
      let kills = 0;
      for (
        let turn = 0;
        cluster.running && !cluster.log().includes(`file "${source.segments.at(-4)}"`);
        turn++
      ) {
        await sleep((turn * 37) % 200);
        const pids = victims();
        pids.forEach(killHard);
        kills += Math.sign(pids.length);
      }
      // A supplier that has lost its keeper serves to the end.
      expect(kills).toBeGreaterThan(victim === "its keeper" ? 0 : 2);
      await restoring.expectRestored(source.contents);
    },
  );

  it("when the spool's disk is small, and then full", async (context) => {
    const disk = smallDisk(context);
    giveToServer(disk);
    const free = () => statfsSync(disk).bavail * statfsSync(disk).bsize;
    writeFileSync(join(disk, "other"), Buffer.alloc(free() - 12 * SEGMENT_BYTES));
    const restoring = await Restoring.start(source, {
      holdAt: source.segments[12],
      flags: `--spool ${disk}`,
    });
    await waitFor("the spool to fill", () => restoring.spooled().includes(source.segments[13]));
    expect(free()).toBeGreaterThanOrEqual(6 * SEGMENT_BYTES);

    await waitFor("the spool to give way", () => {
      spawnSync("sh", ["-c", `cat /dev/zero >> ${disk}/other`]);
      return restoring.spooled().length === 0;
    });
    spawnSync("sh", ["-c", `cat /dev/zero >> ${disk}/other`]);
    restoring.allow("go");
    await restoring.expectRestored(source.contents);
    expect(restoring.cluster.log()).toContain("the spool's disk is nearly full");
    expect(readdirSync(disk)).toEqual(["other"]);
  });
});

describeNewestServer("a restore", (installation) => {
  const source = suiteSource(installation);

  it("is complete when a fetch hangs, and goes on meanwhile", async () => {
    const before = `[ $name != ${source.segments[5]} ] || ! first || { sleep 1000 & wait; }`;
    const restoring = await Restoring.start(source, { before });
    await waitFor("the last segment", () =>
      restoring.cluster.log().includes(`file "${source.segments.at(-1)}"`),
    );
    const hung = () => restoring.runs().find(({ name }) => name === source.segments[5]);
    await restoring.expectRestored(source.contents);
    expect(hung().status).toBe(143);
  });

  it.each([
    ["in another way than for an absent file", "exit 2", "true"],
    ["although a later segment has come", "exit 1", "[ $name != LATER ]"],
  ])(
    "is complete when fetching ahead makes the archive refuse for a while, %s",
    async (_, refusal, applies) => {
      const [tripping, later] = source.segments.slice(10);
      const trip = `[ $ahead$name != 1${tripping} ] || ! first || { sleep 0.3; (sleep 2; touch $work/over) >/dev/null 2>&1 & }`;
      const refuse = `[ -e $work/over ] || [ ! -e $file ] || [ $name \\< ${tripping} ] || ! ${applies.replace("LATER", later)} || ${refusal}`;
      const restoring = await Restoring.start(source, { before: `${trip}; ${refuse}` });
      await restoring.expectRestored(source.contents);
      const tries = restoring.runs().filter(({ name, ahead }) => name === tripping && !ahead);
      expect(tries.length).toBeGreaterThan(1);
    },
  );

  it("is complete when the background process stands still", async () => {
    const restoring = await Restoring.start(source, { before: "sleep 0.05", flags: "--jobs 2" });
    await waitFor("some segments", () =>
      restoring.cluster.log().includes(`file "${source.segments[3]}"`),
    );
    const [, supplier] = restoring.background();
    process.kill(supplier, "SIGSTOP");
    await waitUntilOpen(restoring.cluster).finally(() => process.kill(supplier, "SIGCONT"));
    await restoring.expectRestored(source.contents);
    expect(restoring.cluster.log().match(/does not answer/g)).toHaveLength(1);
  });

  it("is complete when the spool cannot be made", async () => {
    const restoring = await Restoring.start(source, { flags: "--spool /nonexistent" });
    await restoring.expectRestored(source.contents);
    expect(restoring.cluster.log()).toContain(
      "nothing is fetched ahead: could not make a folder in /nonexistent",
    );
  });

  it("is complete when the % signs were not doubled", async () => {
    const restoring = await Restoring.prepare(source);
    restoring.cluster.configure({
      restore_command: `${walaheadRestore()} %f %p "${restoring.command}"`,
    });
    await restoring.cluster.start({ wait: false });
    await restoring.expectRestored(source.contents);
    expect(restoring.cluster.log()).toMatch(/supplied \d\d segments/);
  });

  it("removes what a killed run has left, and hands none of it over", async () => {
    const restoring = await Restoring.start(source, { standby: true, holdAt: source.segments[4] });
    const { cluster } = restoring;
    await waitFor("the spool to fill", () => restoring.spooled().length > 2);
    restoring.background().forEach(killHard);
    await cluster.kill();
    const left = restoring.spooled();
    for (const name of left)
      writeFileSync(join(restoring.spool, "segments", name), Buffer.alloc(SEGMENT_BYTES / 2), {
        flag: "a",
      });
    restoring.allow("go");
    await cluster.start();
    await cluster.promote();
    await restoring.expectRestored(source.contents);
  });

  it("fetches a segment that was still growing again when it is wanted", async () => {
    const partial = source.segments[10];
    const before = `[ $name != ${partial} ] || [ -e $work/grown ] || { head -c 300000 $file > $path; truncate -s 1M $path; exit 0; }`;
    const restoring = await Restoring.start(source, {
      before,
      holdAt: source.segments[8],
    });
    await waitFor("the partial segment", () =>
      restoring.runs().some(({ name, status }) => name === partial && status === 0),
    );
    restoring.allow("grown");
    restoring.allow("go");
    await restoring.expectRestored(source.contents);
  });

  it.each([
    ["a bad flag", { flags: "--jobs lots" }, "--jobs must be a whole number"],
    ["a command with no %f", { command: () => "cp /archive/file %p" }, "needs both %f"],
    [
      "a command that cannot be run",
      { command: () => "/nonexistent/fetch %f %p" },
      "command not found",
    ],
    [
      "a command that is killed",
      { before: "case $name in *7) kill -9 $$ ;; esac" },
      "could not restore file",
    ],
    [
      "an empty file",
      { before: "case $name in *7) : > $path; exit 0 ;; esac" },
      "left an empty file",
    ],
    [
      "a damaged segment",
      {
        before:
          "case $name in *7) cp $file $path; dd if=/dev/zero of=$path bs=8k seek=9 count=1 conv=notrunc; exit 0 ;; esac",
      },
      "is damaged after",
    ],
  ])("stops without promoting at %s", async (_, options, message) => {
    const restoring = await Restoring.start(source, options);
    const { cluster } = restoring;
    await waitFor("the server to stop", () => !cluster.running);
    expect(cluster.log()).toContain(message);
    expect(cluster.log()).not.toContain("selected new timeline");
    await restoring.expectNothingLeft();
  });

  it("leaves a standby running while a segment is only half in the archive", async () => {
    const before = `[ $name != ${source.segments[6]} ] || [ -e $work/whole ] || { head -c 1000 $file > $path; exit 0; }`;
    const restoring = await Restoring.start(source, {
      before,
      standby: true,
      settings: { wal_retrieve_retry_interval: "100ms" },
    });
    await waitFor("the complaint", () =>
      restoring.cluster.log().includes("told that it is not there yet"),
    );
    restoring.allow("whole");
    await waitFor("the last segment", () =>
      restoring.cluster.log().includes(`file "${source.segments.at(-1)}"`),
    );
    await restoring.cluster.promote();
    await restoring.expectRestored(source.contents);
  });
});
