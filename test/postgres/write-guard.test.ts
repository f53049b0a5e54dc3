// Every command that writes for its user keeps out of clusters in the same way.
import { readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { analyze, capture, replay } from "../../lib/index.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

describe.each([
  ["`output`", (pgdata, folder) => capture(pgdata, { output: join(folder, "trace") })],
  ["`html`", (pgdata, folder) => analyze(pgdata, { html: join(folder, "report.html") })],
  ["`scratch`", (pgdata, folder) => replay(pgdata, { scratch: folder })],
])("%s is refused", (flag, write) => {
  const expectRefused = async (pgdata: string, folder: string) => {
    const before = readdirSync(folder);
    await expect(write(pgdata, folder)).rejects.toMatchObject({
      code: "REFUSED",
      message: expect.stringContaining(
        `inside the data directory ${pgdata}. Choose another place with ${flag}`,
      ),
    });
    expect(readdirSync(folder)).toEqual(before);
  };

  it("in a data directory, also through a link", async () => {
    const pgdata = fixture(18).unpackDataDir();
    const link = join(tempFolder(), "link");
    symlinkSync(join(pgdata, "base"), link);
    for (const folder of [pgdata, link]) await expectRefused(pgdata, folder);
  });

  it("in a WAL folder that lies elsewhere", async () => {
    const pgdata = fixture(18).unpackDataDir();
    const wal = join(tempFolder(), "wal");
    renameSync(join(pgdata, "pg_wal"), wal);
    symlinkSync(wal, join(pgdata, "pg_wal"));
    await expectRefused(pgdata, wal);
  });
});
