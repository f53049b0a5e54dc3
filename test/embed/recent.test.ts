import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type BlockKey, RecentHash, RecentWindow, readWal } from "../../lib/index.js";
import { fixture } from "../support/fixtures.js";

const RUNS = { seed: 20261024, numRuns: 200 };
const MAX_BLOCK = 2 ** 32 - 2;

const wordsOf = (key: BlockKey) => [key.tablespace, key.database, key.relation, key.block];
const nameOf = (key: BlockKey) => wordsOf(key).join("/");
const pack = (keys: BlockKey[]) => Uint32Array.from(keys.flatMap(wordsOf));
const blockKey = (block: number) => ({ tablespace: 1663, database: 5, relation: 16384, block });

/** Lists that are first in, first out. A window is one list; a hash table has one for each set. */
class Model {
  private readonly lists = new Map<bigint, string[]>();

  constructor(
    private readonly listLength: number,
    private readonly listOf: (key: BlockKey) => bigint = () => 0n,
  ) {}

  has(key: BlockKey): boolean {
    return this.lists.get(this.listOf(key))?.includes(nameOf(key)) ?? false;
  }

  remember(key: BlockKey): boolean {
    if (this.has(key)) return true;
    const list = this.lists.get(this.listOf(key)) ?? [];
    this.lists.set(this.listOf(key), [...list, nameOf(key)].slice(-this.listLength));
    return false;
  }
}

function hashModel(capacity: number): Model {
  const mix = (word: bigint) => BigInt.asUintN(64, word * 0x9e3779b97f4a7c15n);
  const join = (high: number, low: number) => (BigInt(high) << 32n) | BigInt(low);
  return new Model(2, (key) => {
    const hash = mix(mix(join(key.database, key.tablespace)) + join(key.relation, key.block));
    return (hash * BigInt(capacity / 2)) >> 64n;
  });
}

// Few values, shared by all fields, so that keys repeat and often differ in one field only.
const word = fc.constantFrom(0, 1, 2 ** 31, MAX_BLOCK);
const anyKey = fc.record({
  tablespace: word,
  database: word,
  relation: word,
  block: fc.oneof(word, fc.nat(40)),
});
const anyKeys = fc
  .array(anyKey, { minLength: 1, maxLength: 120, size: "max" })
  .chain((pool) => fc.array(fc.constantFrom(...pool), { maxLength: 300, size: "max" }));
const anyCapacity = fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 200 }));

describe.each([
  { Recent: RecentWindow, modelOf: (capacity: number) => new Model(capacity) },
  { Recent: RecentHash, modelOf: hashModel },
])("$Recent.name", ({ Recent, modelOf }) => {
  test("agrees with the model, one call at a time", () => {
    const property = fc.property(anyCapacity, anyKeys, (capacity, keys) => {
      using recent = new Recent(capacity);
      const play = (cache: Pick<Model, "has" | "remember">) =>
        keys.map((key, i) => (i % 3 === 2 ? cache.has(key) : cache.remember(key)));
      expect(play(recent)).toEqual(play(modelOf(recent.capacity)));
    });
    fc.assert(property, RUNS);
  });

  test("agrees with the model, however a batch is cut", () => {
    const property = fc.property(anyCapacity, anyKeys, fc.nat(300), (capacity, keys, cut) => {
      using recent = new Recent(capacity);
      const [model, words] = [modelOf(recent.capacity), pack(keys)];
      const parts = [words.subarray(0, 4 * cut), words.subarray(4 * cut)];
      expect(parts.flatMap((part) => [...recent.rememberAll(part)])).toEqual(
        keys.map((key) => Number(model.remember(key))),
      );
    });
    fc.assert(property, RUNS);
  });

  test("never finds a block that it was not given, and always the latest", () => {
    const property = fc.property(anyCapacity, anyKeys, (capacity, keys) => {
      using recent = new Recent(capacity);
      const given = new Set<string>();
      return keys.every((key) => {
        const honest = !recent.remember(key) || given.has(nameOf(key));
        given.add(nameOf(key));
        return honest && recent.has(key);
      });
    });
    fc.assert(property, RUNS);
  });

  test("agrees with the model on the references of real WAL", async () => {
    const keys: BlockKey[] = [];
    for await (const { blocks } of readWal(fixture(18).compressedWalDir)) {
      keys.push(...blocks.filter((block) => block.fork === "main"));
    }
    using recent = new Recent();
    const model = modelOf(recent.capacity);
    const found = keys.map((key) => recent.remember(key));
    expect(found).toEqual(keys.map((key) => model.remember(key)));
    expect(new Set(found).size).toBe(2);
  });

  test("refuses a bad capacity", () => {
    for (const capacity of [0, -1, 1.5, 2 ** 22 + 1, 2 ** 53, Number.NaN, Infinity]) {
      expect(() => new Recent(capacity)).toThrow(RangeError);
    }
    for (const capacity of [null, {}, 4n, Symbol()]) {
      expect(() => new Recent(capacity as never)).toThrow(TypeError);
    }
  });

  test("refuses a bad key, naming the field", () => {
    using recent = new Recent();
    const bad = (change: object) => () => recent.remember({ ...blockKey(1), ...change });
    expect(bad({ block: MAX_BLOCK + 1 })).toThrow(/^block must be .* to 4294967294/);
    expect(bad({ relation: 2 ** 32 })).toThrow(/^relation must be/);
    expect(bad({ database: -1 })).toThrow(RangeError);
    expect(bad({ tablespace: "1663" })).toThrow(TypeError);
    expect(bad({ block: undefined })).toThrow(/^block must be a number/);
    expect(bad({ fork: "vm" })).toThrow(/^fork must be 'main'/);
    expect(recent.has(blockKey(1))).toBe(false);
  });

  test("throws on arguments of any other kind", () => {
    using recent = new Recent();
    const property = fc.property(fc.anything({ withBigInt: true, withMap: true }), (value) => {
      expect(() => recent.has(value as never)).toThrow(TypeError);
      expect(() => recent.rememberAll(value as never)).toThrow(TypeError);
      expect(() => recent.remember.call({ handle: value }, blockKey(1))).toThrow(TypeError);
    });
    fc.assert(property, RUNS);
  });

  test("refuses a bad batch whole", () => {
    using recent = new Recent();
    const lying = Object.defineProperty(pack([blockKey(1)]), "length", { value: 4000 });
    expect(() => recent.rememberAll(lying)).toThrow(TypeError);
    expect(() => recent.rememberAll(new Int32Array(4) as never)).toThrow(TypeError);
    expect(() => recent.rememberAll(new Uint32Array(5))).toThrow(RangeError);
    expect(() => recent.rememberAll(pack([blockKey(1), blockKey(MAX_BLOCK + 1)]))).toThrow(
      /^keys\[7\] must be a block number/,
    );
    expect(recent.has(blockKey(1))).toBe(false);
  });

  test("takes a shared buffer, and a detached one as empty", () => {
    using recent = new Recent();
    const shared = new Uint32Array(new SharedArrayBuffer(32));
    expect([...recent.rememberAll(shared)]).toEqual([0, 1]);
    const detached = pack([blockKey(1)]);
    structuredClone(detached.buffer, { transfer: [detached.buffer] });
    expect(recent.rememberAll(detached)).toHaveLength(0);
  });

  test("throws CLOSED after close, even if that comes in the middle of a call", () => {
    const recent = new Recent();
    const closing = Object.defineProperty(blockKey(1), "block", {
      get: () => recent.close() ?? 1,
    });
    const closed = expect.objectContaining({ code: "CLOSED" });
    expect(() => recent.remember(closing)).toThrow(closed);
    expect(() => recent.rememberAll(pack([blockKey(1)]))).toThrow(closed);
    expect(() => recent.close()).not.toThrow();
  });
});

test("a window has the capacity asked for, and a hash table the next power of two", () => {
  expect([undefined, 1, 5].map((n) => new RecentWindow(n).capacity)).toEqual([4, 1, 5]);
  expect([undefined, 1, 5].map((n) => new RecentHash(n).capacity)).toEqual([1024, 4, 8]);
});

test("a sequential pass does not evict itself from a half-full hash table", () => {
  using recent = new RecentHash();
  const keys = pack(Array.from({ length: 512 }, (_, i) => blockKey(1000 + i)));
  expect(recent.rememberAll(keys)).not.toContain(1);
  expect(recent.rememberAll(keys)).not.toContain(0);
});
