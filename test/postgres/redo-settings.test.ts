import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readRedoSettings } from "../../lib/postgres/redo-settings.js";
import { tempFolder } from "../support/temp.js";

function settingsOf(version: number, files: Record<string, string>) {
  const pgdata = tempFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(pgdata, name), text);
  return readRedoSettings(pgdata, version);
}

it.each([
  [18, "", { sharedBuffers: 2 ** 27, prefetches: true, lookahead: 64, syncs: true }],
  [17, "", { prefetches: true, lookahead: 40 }],
  [14, "", { prefetches: false, lookahead: 0 }],
  [18, "recovery_prefetch = try", { prefetches: true }],
  [18, "Recovery_Prefetch 'OFF' # for walahead", { prefetches: false }],
  [18, "maintenance_io_concurrency = 0", { prefetches: false }],
  [18, "maintenance_io_concurrency = 256", { lookahead: 1024 }],
  [18, "shared_buffers = 1024", { sharedBuffers: 2 ** 23 }],
  [18, "shared_buffers = '2GB'", { sharedBuffers: 2 ** 31 }],
  [18, "shared_buffers = plenty", { sharedBuffers: 2 ** 27 }],
  [18, "fsync = off", { syncs: false }],
])("PostgreSQL %i with %j", (version, text, expected) => {
  expect(settingsOf(version, { "postgresql.conf": text })).toMatchObject(expected);
});

it("lets ALTER SYSTEM have the last word, and knows a standby by its signal file", () => {
  const files = {
    "postgresql.conf": "recovery_prefetch = on",
    "postgresql.auto.conf": "recovery_prefetch = 'off'",
    "standby.signal": "",
  };
  expect(settingsOf(18, files)).toMatchObject({ prefetches: false, isStandby: true });
});
