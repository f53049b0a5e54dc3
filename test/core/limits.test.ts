import { expect, it } from "vitest";
import * as walahead from "../../lib/index.js";

const { analyze, pageCache, replay, scanIndex, BatchRing, RecentHash, RecentWindow } = walahead;
const MANY = 99_999_999;

it.for<[string, () => unknown]>([
  ["hash with a capacity from 1 to 4194304", () => analyze("wal", { policy: `hash:${MANY}` })],
  ["window with a capacity from 1 to 4194304", () => replay("wal", { policy: "window:0" })],
  ["merged with a capacity from 1 to 4194304", () => replay("wal", { policy: "merged:4194305" })],
  ["off with no capacity", () => replay("wal", { policy: "off:4" })],
  ["from 1 to 4194304", () => analyze("wal", { sweep: `window=${MANY}` })],
  ["from 0 to 1000", () => analyze("wal", { sweep: `io-concurrency=${MANY}` })],
  ["from 1 to 4194304", () => new RecentHash(MANY)],
  ["from 1 to 4194304", () => new RecentWindow(MANY)],
  ["from 1 to 64", () => new BatchRing({ load: () => [0] }, { capacity: MANY })],
  ["from 0 to 9999999999", () => pageCache("status", "file", { blocks: "0-99999999999" })],
  ["to 9223372036854775807", () => scanIndex({ index: "i", heap: "h", min: 2n ** 63n })],
])("states the limit: %s", async ([limit, refused]) => {
  await expect(async () => refused()).rejects.toThrow(limit);
});
