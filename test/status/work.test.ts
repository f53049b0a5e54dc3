// The causes that are work for a disk, each provoked in a real server on one that is slow enough to
// hold it there. test/native/status_test.cc has the others, from recordings.

import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { pageCache, probe } from "../../lib/index.js";

import { type Disk, type RigSpec, rigObstacle, withDisk } from "../harness/disks/disks.js";
import { type Cluster, run, type Settings, waitFor } from "../harness/postgres/index.js";
import {
  commitSomething,
  evictFile,
  fileOf,
  HELD_BACK,
  makeTemplate,
  PAGES,
  touchEveryPage,
} from "../support/following.js";
import { describeNewestServer, disposeAfterTest } from "../support/servers.js";
import { processOf, statusOf, statusWhen } from "../support/status.js";

const READS_A_SECOND = 20;
const FEW_READS: RigSpec = { iops: READS_A_SECOND, throughput: 125 };

describeNewestServer("status of a server at work", (installation) => {
  let primary: Cluster;
  beforeAll(async () => {
    primary = await (await makeTemplate(installation)).start();
  });
  afterAll(() => primary.dispose());

  interface Backlog {
    spec?: RigSpec;
    settings?: Settings;
    load(): Promise<unknown>;
    /** Runs once the standby has all of the WAL. */
    prepare?(standby: Cluster): Promise<unknown>;
  }

  /** Lends `use` a standby that has just been let loose on the WAL of `load`. */
  function withBacklog({ spec, settings, load, prepare }: Backlog, use: (c: Cluster) => unknown) {
    return withDisk(spec, async (disk: Disk) => {
      const standby = await disk.atFullSpeed(async () => {
        const options = { parent: disk.path, settings: { ...HELD_BACK, ...settings } };
        const made = await (await primary.standby(options)).start({ cgroup: disk.cgroup });
        await commitSomething(primary);
        await load();
        await commitSomething(primary);
        await made.waitForReceipt(await primary.currentLsn());
        await prepare?.(made);
        return made;
      });
      try {
        await standby.reload({ recovery_min_apply_delay: 0 });
        await use(standby);
      } finally {
        disk.liftCaps();
        await standby.dispose();
      }
    });
  }

  const statusAt = (standby: Cluster, cause: string) =>
    statusWhen(standby, (s) => s.cause === cause, { dsn: standby.dsn });

  describe.skipIf(rigObstacle())("on a slow disk", () => {
    it("weighs a crashed server's WAL by its reads, when the cheap part comes first", async () => {
      const source = await disposeAfterTest(await makeTemplate(installation)).start();
      const file = await fileOf(source, "touched");
      await source.execute("checkpoint");
      await withDisk(FEW_READS, async (disk) => {
        const cluster = await source.copy({ parent: disk.path, settings: { fsync: true } });
        try {
          await cluster.start();
          await cluster.sql("select pg_logical_emit_message(true, 'pad', repeat('x', 30000000))");
          await touchEveryPage(cluster);
          await cluster.kill();
          await evictFile(cluster, file);
          await cluster.start({ cgroup: disk.cgroup, wait: false });
          await processOf(cluster, "startup");
          const status = await statusWhen(cluster, (s) => s.cause === "reads");
          expect(status).toMatchObject({ phase: "redo", endKind: "wal", source: "process" });
          expect(status.remedy).toContain("walahead follow");
          // Nine tenths of the bytes are behind it.
          expect(status.percent).toBeLessThan(30);
          expect(status.etaSeconds).toBeGreaterThan((0.6 * PAGES) / READS_A_SECOND);
          expect(status.etaSeconds).toBeLessThan((1.4 * PAGES) / READS_A_SECOND);
          expect(await probe({ pgdata: cluster.dataDir })).toMatchObject({ healthy: true });
        } finally {
          disk.liftCaps();
          await cluster.dispose();
        }
      });
    });

    it("says when a standby that waits for reads will have caught up, or that it will not", () => {
      const prepare = async (standby: Cluster) =>
        evictFile(standby, await fileOf(primary, "touched"));
      const load = async () => {
        await primary.sql("select pg_logical_emit_message(true, 'pad', repeat('x', 600000))");
        await touchEveryPage(primary);
      };
      return withBacklog({ spec: FEW_READS, load, prepare }, async (standby) => {
        const options = { dsn: standby.dsn };
        const closing = await statusWhen(standby, (s) => s.cause === "reads", options);
        expect(closing).toMatchObject({ closing: true, endKind: "received" });
        expect(closing.etaSeconds).toBeGreaterThan((0.6 * PAGES) / READS_A_SECOND);
        expect(closing.etaSeconds).toBeLessThan((1.4 * PAGES) / READS_A_SECOND);

        let falling: object | undefined;
        const asked = statusOf(standby, options).then((status) => {
          falling = status;
        });
        await waitFor("an answer", () => touchEveryPage(primary).then(() => falling));
        await asked;
        expect(falling).toMatchObject({ closing: false, etaSeconds: null });
      });
    });

    it("does not offer follow for the copying of a database", async () => {
      const strategy = installation.major >= 15 ? "strategy file_copy" : "";
      const load = () => primary.execute(`create database copied ${strategy}`);
      const prepare = (standby: Cluster) => pageCache("evict", join(standby.dataDir, "base", "1"));
      await withBacklog({ spec: FEW_READS, load, prepare }, async (standby) => {
        expect((await statusAt(standby, "other-reads")).remedy).not.toContain("walahead follow");
      });
      await primary.execute("drop database copied");
    });

    it("names reads of the WAL", () => {
      const load = () =>
        primary.sql("select pg_logical_emit_message(true, '', repeat('x', 3e7::int))");
      const prepare = async (standby: Cluster) => {
        await run("sync", ["--file-system", standby.walDir]);
        await pageCache("evict", standby.walDir);
      };
      const settings = { wal_decode_buffer_size: "64kB" };
      // The kernel reads WAL in large requests, so only a cap on bytes makes that last.
      const spec = { ...FEW_READS, throughput: 4 };
      return withBacklog({ spec, load, prepare, settings }, async (standby) => {
        // The probe, since a forecast would bring that WAL into the cache.
        const { remedy } = await waitFor("that cause", async () => {
          const result = await probe({ pgdata: standby.dataDir, dsn: standby.dsn });
          return result.cause === "wal-reads" && result;
        });
        expect(remedy).not.toContain("walahead follow");
      });
    });

    it("names writes", () => {
      const spec = { ...FEW_READS, latencyMs: 20, shared: true };
      const settings = { shared_buffers: "128kB", fsync: true };
      return withBacklog(
        { spec, settings, load: () => touchEveryPage(primary) },
        async (standby) => {
          expect((await statusAt(standby, "writes")).remedy).not.toContain("walahead follow");
        },
      );
    });
  });
});
