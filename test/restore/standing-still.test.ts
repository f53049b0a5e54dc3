// What was fetched before a server stood still is not handed over after it.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { archiveAll, archivingTo } from "../harness/postgres/archives.js";
import { run, waitFor } from "../harness/postgres/index.js";
import { HELD_BACK } from "../support/following.js";
import {
  makeRowSource,
  Restoring,
  suiteSource,
  withAndWithout,
  withOwnArchive,
} from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";

describeNewestServer("a standby", (installation) => {
  const source = suiteSource(installation, 40, makeRowSource);
  // The server's own look-ahead would take these small segments early, with or without us.
  const settings = { recovery_prefetch: false };

  /** A standby that has replayed four rows. With walahead-restore, its spool holds the next ones. */
  async function withSpool(plain: boolean) {
    const own = await withOwnArchive(source);
    const options = {
      plain,
      standby: true,
      settings,
      holdAt: source.segments[5],
      before: "sleep 0.05",
    };
    const restoring = await Restoring.start(own, options);
    await waitFor("the hold", () =>
      restoring.cluster.log().includes(`file "${source.segments[4]}"`),
    );
    if (!plain) await waitFor("the spool", () => restoring.spooled().includes(source.segments[9]));
    return { restoring, cluster: restoring.cluster, archive: own.archive };
  }

  const takeOut = (archive: string) => {
    for (const name of source.segments.slice(8)) rmSync(join(archive, name));
  };

  const waitEvent = "select wait_event from pg_stat_activity where backend_type = 'startup'";

  it.each([
    ["is paused", "RecoveryPause", "select pg_wal_replay_pause()"],
    ["is in an apply delay", "RecoveryApplyDelay", "select 1"],
  ])(
    "that %s does not replay WAL which is then taken out of its archive",
    async (_, event, sql) => {
      const rows = await withAndWithout(async (plain) => {
        const { restoring, cluster, archive } = await withSpool(plain);
        await cluster.reload(HELD_BACK);
        await cluster.sql(sql);
        restoring.allow("go");
        await waitFor("it to stand still", async () => (await cluster.value(waitEvent)) === event);
        await sleep(200);
        takeOut(archive);
        await cluster.promote();
        return restoring.outcome();
      });
      expect(rows).toEqual({ ours: 7, plain: 7 });
    },
  );

  it("that is promoted on its way gets only what its archive then has", async () => {
    const rows = await withAndWithout(async (plain) => {
      const { restoring, cluster, archive } = await withSpool(plain);
      takeOut(archive);
      await cluster.sql("select pg_promote(false)");
      restoring.allow("go");
      return restoring.outcome();
    });
    expect(rows).toEqual({ ours: 7, plain: 7 });
  });

  it("that is delayed follows a new primary, when its archive becomes that one's", async () => {
    const theirs = await withOwnArchive(source);
    takeOut(theirs.archive);
    const successor = await Restoring.start(theirs, {
      plain: true,
      settings: archivingTo(theirs.archive),
    });
    await successor.outcome();
    await successor.cluster.sql("insert into t select generate_series(1, 93)");
    await archiveAll(successor.cluster, theirs.archive);

    const rows = await withAndWithout(async (plain) => {
      const { restoring, cluster, archive } = await withSpool(plain);
      await cluster.reload({ ...HELD_BACK, wal_retrieve_retry_interval: "50ms" });
      restoring.allow("go");
      await waitFor(
        "the delay",
        async () => (await cluster.value(waitEvent)) === "RecoveryApplyDelay",
      );
      await sleep(200);
      await run("sh", ["-c", `rm -r ${archive} && cp -a ${theirs.archive} ${archive}`]);
      await cluster.reload({ recovery_min_apply_delay: 0 });
      const count = () => cluster.value<number>("select count(*)::int from t");
      return waitFor("either timeline", async () => (await count()) > 7 && count());
    });
    expect(rows).toEqual({ ours: 100, plain: 100 });
  });
});
