import { expect, it } from "vitest";
import { run } from "../harness/postgres/index.js";
import { fixture } from "../support/fixtures.js";
import { diskFolder } from "../support/temp.js";

const example = (name: string, ...args: string[]) =>
  run(process.execPath, [`examples/${name}.mjs`, ...args], {
    env: { ...process.env, TMPDIR: diskFolder() },
  });

it("wal-analysis finds the relation with the most images, as pg_waldump has it", async () => {
  const { compressedWalDir, waldump } = fixture(18);
  const images = new Map<string, number>();
  for (const [, name] of waldump({ blocks: true }).matchAll(
    /rel \d+\/(\d+\/\d+) fork \w+ blk \d+ \(FPW/g,
  )) {
    images.set(name, (images.get(name) ?? 0) + 1);
  }
  const [name, count] = [...images].sort((a, b) => b[1] - a[1])[0];
  expect(await example("wal-analysis", compressedWalDir)).toMatch(
    new RegExp(`│ 0 +│ '${name}' +│ \\d+ +│ ${count} `),
  );
});

it("custom-log has its file read ahead in fewer requests than blocks", async () => {
  const [additions, blocks, reads] = (await example("custom-log")).match(/\d+/g).map(Number);
  expect(additions).toBe(1800);
  expect(reads).toBeLessThanOrEqual(blocks / 2);
});
