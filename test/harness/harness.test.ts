import { existsSync } from "node:fs";
import { expect, it } from "vitest";
import { describeNewestServer, disposeAfterTest, startCluster } from "../support/servers.js";

describeNewestServer("the server harness", (installation) => {
  it("streams to a standby and promotes it", async () => {
    const primary = await startCluster(installation);
    const standby = await disposeAfterTest(await primary.standby()).start();
    await primary.sql("create table t as select generate_series(1, 100) n");
    await standby.waitForReplay(await primary.currentLsn());
    await standby.promote();
    await standby.sql("insert into t values (101)");
    expect(await standby.value("select count(*) from t")).toBe("101");
  });

  it("crashes a server, recovers a copy of it, and leaves nothing behind", async () => {
    const cluster = await startCluster(installation);
    await cluster.reload({ work_mem: "7MB" });
    await cluster.sql("create table t as select 42 n");
    await cluster.kill();
    const copy = await disposeAfterTest(await cluster.copy()).start();
    expect(copy.log()).toContain("redo starts at");
    const query = "select n, current_setting('work_mem') from t";
    expect(await copy.tool("psql", ["-Atc", query, copy.dsn])).toBe("42|7MB\n");
    await copy.dispose();
    expect(existsSync(copy.folder)).toBe(false);
  });
});
