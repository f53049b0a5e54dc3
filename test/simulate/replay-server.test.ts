import { join } from "node:path";
import { expect, it } from "vitest";
import { replay } from "../../lib/index.js";
import { Cluster, giveToServer } from "../harness/postgres/index.js";
import { prefetchCounters } from "../harness/postgres/prefetch-counters.js";
import { RECORDING_SETTINGS, record, supplyWal } from "../harness/postgres/recording.js";
import {
  describeEachServer,
  disposeAfterTest,
  majorsFrom,
  startCluster,
} from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

describeEachServer(
  "window against a live recovery",
  (installation) => {
    it("agrees with settings that are not the defaults, and a pool that overflows", async () => {
      const primary = await startCluster(installation, { settings: RECORDING_SETTINGS });
      await primary.execute(
        "create table t as select i, i % 97 as k, repeat('x', 200) as pad from generate_series(1, 40000) i",
        "create index on t (i)",
        "create index on t (k)",
      );
      const folder = tempFolder();
      giveToServer(folder);
      const { startLsn } = await record(primary, folder, (cluster) =>
        cluster.execute(
          "update t set k = k + 1 where i % 7 = 0",
          "delete from t where i > 30000",
          "vacuum t",
          "create table u as select * from t where i % 3 = 0",
          "update t set k = k + 1 where i % 11 = 0",
          "drop table u",
        ),
      );

      const recovering = disposeAfterTest(await Cluster.copyOf(installation, join(folder, "base")));
      supplyWal(join(folder, "wal"), recovering.walDir);
      recovering.configure({
        shared_buffers: "4MB",
        maintenance_io_concurrency: 5,
        wal_decode_buffer_size: "64kB",
      });
      const real = await prefetchCounters(await recovering.start());

      const { policies } = await replay(join(folder, "wal"), {
        pgdata: join(folder, "base"),
        start: startLsn,
        policy: "window",
        warmCache: true,
        sharedBuffers: "4MB",
        ioConcurrency: 5,
        decodeBuffer: "64kB",
      });
      expect(real.prefetch).toBeGreaterThan(1000);
      for (const [name, count] of Object.entries(real)) {
        expect(Math.abs(policies[0].counters[name] - count), name).toBeLessThanOrEqual(
          Math.max(25, count * 0.005),
        );
      }
    });
  },
  majorsFrom(15),
);
