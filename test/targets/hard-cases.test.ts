// Mistakes that a backup overlaps, and catalogs whose files have changed.

import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { findTargets } from "../../lib/index.js";
import { archiveAll, archivingTo, backUp } from "../harness/postgres/archives.js";
import { Cluster } from "../harness/postgres/index.js";
import { describeEachServer, disposeAfterTest, OLDEST_AND_NEWEST } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

const filled = (name: string) =>
  `create table ${name} as select n as id, 0 as v from generate_series(1, 1200) n`;
const found = async (...args) =>
  (await findTargets(...args)).targets.map(({ kind, relations }) =>
    [kind, ...relations.map(({ name, table }) => name ?? table ?? "?")].join(" "),
  );

describeEachServer(
  "targets",
  (installation) => {
    async function serverWith(...tables: string[]) {
      const folder = tempFolder();
      const [base, archive] = [join(folder, "base"), join(folder, "archive")];
      const settings = { ...archivingTo(archive), autovacuum: false };
      const server = disposeAfterTest(
        await Cluster.create(installation, { segmentMb: 1, settings }),
      );
      await server.start();
      await server.execute(...tables.map(filled));
      const position = async () => {
        await server.execute("select pg_switch_wal()", "checkpoint");
        return server.value("select redo_lsn::text from pg_control_checkpoint()");
      };
      return { server, base, archive, position };
    }

    it("call a rewrite that spans the backup a rewrite, and name the rows that follow it", async () => {
      const { server, base, archive } = await serverWith("a", "b");
      const slow = await server.connect();
      await slow.query("begin; alter table a alter v type bigint");
      await backUp(server, base);
      await slow.query("commit").finally(() => slow.end());
      await server.sql("begin; alter table b alter v type bigint; update b set v = 1; commit");
      await archiveAll(server, archive);
      expect(await found([base, archive])).toEqual([
        "rewrite public.a",
        "rewrite public.b",
        "update public.b",
      ]);
    });

    it("say that a mistake within the backup needs an earlier one", async () => {
      const { server, base, archive } = await serverWith("a", "b");
      const [start, stop] =
        installation.major < 15
          ? ["pg_start_backup('', true, false)", "pg_stop_backup(false, false)"]
          : ["pg_backup_start('', true)", "pg_backup_stop(false)"];
      await server.sql(`select ${start}`);
      cpSync(server.dataDir, base, { recursive: true, filter: (path) => !/pg_wal\/./.test(path) });
      await server.sql("drop table a");
      writeFileSync(
        join(base, "backup_label"),
        await server.value(`select labelfile from ${stop}`),
      );
      await server.sql("drop table b");
      await archiveAll(server, archive);
      expect((await findTargets([base, archive])).targets).toMatchObject([
        { withinBackup: true, command: expect.stringContaining("--pgdata EARLIER_BACKUP ") },
        { withinBackup: false, command: expect.stringContaining(`--pgdata ${base} `) },
      ]);
    });

    it("lose no drop to a rewrite of pg_class", async () => {
      const { server, archive, position } = await serverWith("a", "b", "c", "d");
      const first = await position();
      await server.execute("drop table a", "vacuum full pg_class");
      const second = await position();
      await server.execute("drop table b", "analyze d");
      await position();
      await server.execute("drop table c", "checkpoint");
      await archiveAll(server, archive);
      const withServer = await found([server.dataDir, archive], { start: first });
      expect(withServer).toEqual(["drop public.a", "drop public.b", "drop public.c"]);
      // The first update in place shows which file is pg_class.
      expect(await found(archive, { start: second })).toEqual(["unknown ?", "drop c"]);
    });
  },
  OLDEST_AND_NEWEST,
);
