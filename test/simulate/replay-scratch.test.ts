import {
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { replay } from "../../lib/index.js";
import { waitFor } from "../harness/postgres/index.js";
import { runCli, startCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { diskFolder, smallDisk, tempFolder } from "../support/temp.js";

const LONG_RUN = ["replay", "demo", "--repeat", "1000"];

/** Every file's size and time, to show that none was written. */
function snapshot(folder: string) {
  return readdirSync(folder, { recursive: true }).map((name) => {
    const { size, mtimeMs } = statSync(join(folder, name));
    return [name, size, mtimeMs];
  });
}

describe("scratch files", () => {
  it("are removed, and the data directory is only read", async () => {
    const [dataDir, scratch] = [fixture(18).unpackDataDir(), tempFolder()];
    const before = snapshot(dataDir);
    await replay(dataDir, { scratch });
    expect(readdirSync(scratch)).toEqual([]);
    expect(snapshot(dataDir)).toEqual(before);
  });

  it.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("are removed on %s", async (signal, status) => {
    const scratch = tempFolder();
    const child = startCli([...LONG_RUN, "--scratch", scratch]);
    await waitFor("scratch files", () => readdirSync(scratch).length > 0);
    expect(await child.stop(signal)).toMatchObject({ status, stdout: "" });
    expect(readdirSync(scratch)).toEqual([]);
  });

  it("are removed when the signal aborts, after progress has been reported", async () => {
    const scratch = tempFolder();
    const controller = new AbortController();
    const onProgress = ({ phase }) => phase.startsWith("replaying") && controller.abort();
    const run = replay("demo", { scratch, repeat: 1000, signal: controller.signal, onProgress });
    await expect(run).rejects.toMatchObject({ code: "ABORTED" });
    expect(readdirSync(scratch)).toEqual([]);
  });

  it("take little room for relations of many gigabytes", async () => {
    const { unpackDataDir, relationFiles } = fixture(18);
    const dataDir = unpackDataDir();
    for (const name of Object.keys(relationFiles()).filter((path) =>
      /^base\/.*\/1\d{4}$/.test(path),
    )) {
      for (const suffix of ["", ".1", ".2"]) {
        writeFileSync(join(dataDir, name + suffix), "");
        truncateSync(join(dataDir, name + suffix), 2 ** 30);
      }
    }
    const { scratchBytes, policies } = await replay(dataDir, {
      policy: "off,merged",
      scratch: diskFolder(),
    });
    expect(scratchBytes).toBeLessThan(2 ** 30);
    expect(policies[0].digest).toBe(policies[1].digest);
  });

  it("are refused inside a data directory", async () => {
    const dataDir = fixture(18).unpackDataDir();
    mkdirSync(join(dataDir, "tmp"));
    await expect(replay(dataDir, { scratch: join(dataDir, "tmp") })).rejects.toMatchObject({
      code: "REFUSED",
    });
  });

  it("are refused above --max-scratch", async () => {
    const scratch = tempFolder();
    const { status, stderr } = await runCli([
      "replay",
      "demo",
      "--scratch",
      scratch,
      "--max-scratch",
      "1MB",
    ]);
    expect(status).toBe(1);
    expect(stderr).toMatch(
      /needs [\d.]+ MiB of scratch space in .* the limit is 1.0 MiB. Raise --max-scratch/,
    );
    expect(readdirSync(scratch)).toEqual([]);
  });

  it("are refused on a disk that they would fill", async (context) => {
    const scratch = smallDisk(context);
    writeFileSync(join(scratch, "filler"), Buffer.alloc(56 * 2 ** 20));
    const { status, stderr } = await runCli(["replay", "demo", "--scratch", scratch]);
    expect(status).toBe(1);
    expect(stderr).toContain(`${scratch}, but that disk has only 8.0 MiB free`);
    expect(readdirSync(scratch)).toEqual(["filler"]);
  });

  it("on tmpfs draw a warning, and count no reads", async (context) => {
    const warnings: string[] = [];
    const { policies } = await replay(fixture(18).unpackDataDir(), {
      scratch: smallDisk(context),
      onWarning: (message) => warnings.push(message),
    });
    expect(warnings).toEqual([
      expect.stringContaining("is on tmpfs"),
      expect.stringContaining("had no effect"),
    ]);
    expect(policies[0].reads).toBeNull();
  });
});

it("damaged WAL is reported before anything is written", async () => {
  const [wal, scratch] = [fixture(18).unpackWal(), tempFolder()];
  const segment = join(wal, readdirSync(wal).sort()[0]);
  const bytes = readFileSync(segment);
  bytes[100_000] ^= 0x10;
  writeFileSync(segment, bytes);
  const { status, stderr } = await runCli(["replay", wal, "--scratch", scratch]);
  expect(status).toBe(1);
  expect(stderr).toMatch(/^walahead: WAL is damaged at 0\/[0-9A-F]+: .* CRC.*\n$/);
  expect(stderr).toContain(segment);
  expect(readdirSync(scratch)).toEqual([]);
});
