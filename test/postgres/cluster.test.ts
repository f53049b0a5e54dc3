// Finding the settings of a cluster that cannot be asked.
import { join } from "node:path";
import { expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { readRecoverySettings } from "../../lib/postgres/settings.js";
import { folderWith, tempFolder } from "../support/temp.js";

it("finds Debian's settings for a data directory that has never been started", () => {
  const [pgdata, other] = [tempFolder(), tempFolder()];
  const etc = folderWith({
    "15/broken/postgresql.conf": "not a setting at all",
    "16/other/postgresql.conf": `data_directory = '${other}'\nport = 1`,
    "18/main/postgresql.conf": `data_directory = '${pgdata}/'\ninclude_dir = 'conf.d'`,
    "18/main/conf.d/site.conf": "port = 2",
  });
  expect(addon().readSettings(pgdata, { debianRoot: etc })).toContainEqual(
    expect.objectContaining({ name: "port", value: "2" }),
  );
  expect(() => addon().readSettings(tempFolder(), { debianRoot: etc })).toThrow(/`configFile`/);
});

it("finds direct I/O wherever the server would, and the last mention wins", () => {
  const configuresDirectIo = (pgdata: string) => readRecoverySettings(pgdata, 18).directIo;
  const on = { "postgresql.conf": "debug_io_direct = 'wal, data'" };
  const off = { "postgresql.auto.conf": "debug_io_direct = '' # not data" };
  expect(configuresDirectIo(folderWith(on))).toBe(true);
  expect(configuresDirectIo(folderWith({ ...on, ...off }))).toBe(false);

  const etc = folderWith({
    "postgresql.conf": "include 'io.conf'",
    "io.conf": on["postgresql.conf"],
  });
  const options = `postgres "-c" "config_file=${join(etc, "postgresql.conf")}"`;
  expect(configuresDirectIo(folderWith({ "postmaster.opts": options }))).toBe(true);
});
