// BatchRing and ReadStream on the caller's own batches and files.

import { randomBytes } from "node:crypto";
import { appendFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  BatchRing,
  type BatchSource,
  ReadStream,
  type ReadStreamOptions,
} from "../../lib/index.js";
import { evict, preload } from "../harness/disks/device.js";
import { fixtureBytes, PAGE, writeTemp } from "../support/btree.js";

const code = (name: string) => expect.objectContaining({ code: name });

interface Batch {
  number: number;
  /** The position of its first item among all. */
  start: number;
  length: number;
}

/** A source of batches of these lengths, which knows the ones that are not yet released. */
function sourceOf(lengths: number[]): BatchSource<Batch> & { live: Set<Batch> } {
  const live = new Set<Batch>();
  return {
    live,
    load(from, direction) {
      const step = direction === "forward" ? 1 : -1;
      const number = (from?.number ?? (step > 0 ? -1 : lengths.length)) + step;
      const length = lengths[number];
      if (length === undefined) return undefined;
      const batch = { number, length, start: lengths.slice(0, number).reduce((a, b) => a + b, 0) };
      live.add(batch);
      return batch;
    },
    release(batch) {
      if (!live.delete(batch)) throw new Error("released twice");
    },
  };
}

/** Most loads are promises. Each checks that it runs alone, and that its batch stays. */
function slowly(source) {
  let [calls, isLoading] = [0, false];
  return {
    ...source,
    load(from, direction) {
      expect(isLoading).toBe(false);
      if (++calls % 3 === 0) return source.load(from, direction);
      isLoading = true;
      return setImmediate().then(() => {
        isLoading = false;
        expect(!from || source.live.has(from)).toBe(true);
        return source.load(from, direction);
      });
    },
  };
}

const positionOf = (item: ReturnType<BatchRing<Batch>["prefetch"]>) =>
  typeof item === "object" ? item.batch.start + item.index : item;

describe("BatchRing", () => {
  it("moves as a cursor over a plain array does, and releases each batch once", () => {
    const operation = fc.constantFrom("next", "previous", "prefetch", "mark", "restore", "reset");
    const steps = fc.array(fc.tuple(operation, fc.integer({ min: 1, max: 9 })), { minLength: 30 });
    const property = fc.property(
      fc.array(fc.nat(3), { minLength: 20 }),
      steps,
      (lengths, moves) => {
        const source = sourceOf(lengths);
        const ring = new BatchRing(source, { capacity: 3 });
        const count = lengths.reduce((a, b) => a + b);
        let at: number | undefined;
        let mark: number | undefined;
        const current = () => (at === undefined || at < 0 || at >= count ? undefined : at);
        for (const name of moves.flatMap(([each, times]) => Array(times).fill(each))) {
          if (name === "next") at = Math.min((at ?? -1) + 1, count);
          if (name === "previous") at = Math.max((at ?? count) - 1, -1);
          if (name === "next" || name === "previous") {
            expect(positionOf(ring[name as "next"]())).toBe(current());
          } else if (name === "mark" && current() !== undefined) {
            ring.mark();
            mark = at;
          } else if (name === "restore" && mark !== undefined) {
            at = mark;
            expect(positionOf(ring.restore())).toBe(at);
          } else if (name === "reset") {
            ring.reset();
            at = mark = undefined;
          } else ring.prefetch();
          expect(source.live.size).toBeLessThanOrEqual(4);
        }
        ring.close();
        expect(source.live.size).toBe(0);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("prefetches until it is full, and again once the scan has made room", () => {
    const ring = new BatchRing(sourceOf([1, 1, 1]), { capacity: 2 });
    const prefetch = (times: number) =>
      Array.from({ length: times }, () => positionOf(ring.prefetch()));
    ring.next();
    expect(prefetch(3)).toEqual([0, 1, "pause"]);
    expect(ring.size).toBe(2);
    ring.next();
    expect(prefetch(1)).toEqual([2]);
    ring.next();
    expect(prefetch(1)).toEqual([undefined]);
  });

  it.each(["next", "previous", "prefetch"] as const)(
    "lets go of empty batches while %s passes over them",
    (move) => {
      const source = sourceOf([1, ...Array(1000).fill(0), 1]);
      let most = 0;
      const load: typeof source.load = (from, direction) => {
        const batch = source.load(from, direction);
        most = Math.max(most, source.live.size);
        return batch;
      };
      const ring = new BatchRing({ ...source, load }, { capacity: 2 });
      if (move === "prefetch") ring.next();
      ring[move]();
      expect(positionOf(ring[move]())).toBe(move === "previous" ? 0 : 1);
      // The scan's batch, an empty one to load from, and the new one.
      expect(most).toBe(3);
    },
  );

  it("finishes a move over empty batches whose release throws, and then reports it", () => {
    const source = sourceOf([0, 0, 0, 0, 2]);
    const release = (batch: Batch) => {
      source.release?.(batch);
      throw new Error(`batch ${batch.number}`);
    };
    const ring = new BatchRing({ ...source, release });
    expect(() => ring.next()).toThrow("batch 0");
    expect(source.live.size).toBe(1);
    expect(positionOf(ring.next())).toBe(1);
  });

  it("survives a source that throws, calls back into it, or closes it", () => {
    const source = sourceOf([1, 1, 1]);
    let meddle: (() => unknown) | undefined;
    const ring: BatchRing<Batch> = new BatchRing({
      ...source,
      load: (from, direction) => {
        meddle?.();
        return source.load(from, direction);
      },
    });
    ring.next();
    meddle = () => ring.reset();
    expect(() => ring.next()).toThrow(code("REFUSED"));
    meddle = undefined;
    expect(positionOf(ring.next())).toBe(1);
    meddle = () => ring.close();
    expect(() => ring.next()).toThrow(code("CLOSED"));
    expect(source.live.size).toBe(0);
  });

  it("refuses misuse", () => {
    for (const source of [undefined, null, 3, {}, { load: () => [], release: 1 }]) {
      expect(() => new BatchRing(source as never)).toThrow(TypeError);
    }
    for (const capacity of [0, -1, 65, 2 ** 53, Number.NaN]) {
      expect(() => new BatchRing(sourceOf([]), { capacity })).toThrow(RangeError);
    }
    for (const batch of [7, {}, { length: -1 }, { length: 2 ** 32 }, { length: "1" }]) {
      expect(() => new BatchRing({ load: () => batch as never }).next()).toThrow("length");
    }
    const ring = new BatchRing(sourceOf([1]));
    expect(() => ring.mark()).toThrow(code("REFUSED"));
    expect(() => ring.restore()).toThrow(code("REFUSED"));
    ring[Symbol.dispose]();
    ring.close();
    expect(() => ring.next()).toThrow(code("CLOSED"));
  });

  it("moves with an asynchronous source as it does with a plain one", async () => {
    const operation = fc.constantFrom(
      "next",
      "next",
      "previous",
      "prefetch",
      "mark",
      "restore",
      "reset",
      "wait",
    );
    const attempt = async (ring, name) => {
      try {
        return positionOf(await ring[name]());
      } catch (error) {
        return error.code ?? error;
      }
    };
    const moves = fc.array(operation, { minLength: 60 });
    const property = fc.asyncProperty(
      fc.array(fc.nat(2), { minLength: 12 }),
      moves,
      async (lengths, names) => {
        const source = sourceOf(lengths);
        const [plain, slow] = [sourceOf(lengths), slowly(source)].map(
          (each) => new BatchRing(each, { capacity: 3 }),
        );
        for (const name of names) {
          if (name === "wait") await setImmediate();
          else if (name === "prefetch") slow.prefetch();
          else expect(await attempt(slow, name)).toBe(await attempt(plain, name));
        }
        slow.close();
        await setImmediate();
        expect(source.live.size).toBe(0);
      },
    );
    await fc.assert(property, { numRuns: 300 });
  });

  it("loses no batch of a source that gives one object each time", async () => {
    let left = 10;
    const batch = { length: 2 };
    const ring = new BatchRing({ load: async () => (left-- > 0 ? batch : undefined) });
    let items = 0;
    for (; await ring.next(); items++) {
      for (let n = 0; n < 5; n++) ring.prefetch();
      await setImmediate();
    }
    expect(items).toBe(20);
  });

  it("ends a wait when it is closed, even if the load never does", async () => {
    const ring = new BatchRing({ load: () => new Promise(() => {}) });
    const waiting = ring.next();
    ring.close();
    expect(() => ring.prefetch()).toThrow(code("CLOSED"));
    await expect(waiting).rejects.toEqual(code("CLOSED"));
  });

  it("refuses a move while one waits, and stays where it was if a load fails", async () => {
    const source = sourceOf([1, 1]);
    let failure = new Error("the network is down");
    const ring = new BatchRing({
      ...source,
      load: async (...args) =>
        args[0] && failure ? Promise.reject(failure) : source.load(...args),
    });
    const first = ring.next();
    expect(() => ring.next()).toThrow(code("REFUSED"));
    expect(positionOf(await first)).toBe(0);
    await expect(ring.next()).rejects.toBe(failure);
    failure = undefined;
    expect(positionOf(await ring.next())).toBe(1);
    const last = ring.next();
    ring.close();
    await expect(last).rejects.toEqual(code("CLOSED"));
    await setImmediate();
    expect(source.live.size).toBe(0);
  });
});

describe("ReadStream", () => {
  const PAGES = 200;

  /** Each page is filled with its own number. */
  function numberedFile(): string {
    const pages = Array.from({ length: PAGES }, (_, block) => Buffer.alloc(PAGE, block));
    return writeTemp(Buffer.concat(pages));
  }

  async function drain(stream: ReadStream): Promise<number[]> {
    const blocks: number[] = [];
    for await (const { block, data } of stream) {
      expect(Buffer.alloc(PAGE, block).equals(data)).toBe(true);
      blocks.push(block);
    }
    return blocks;
  }

  const ways: ReadStreamOptions[] = [
    {},
    { ioConcurrency: 0 },
    { engine: "pread" },
    { direct: true, sharedBuffers: "128kB" },
  ];

  it.each(ways)("gives pages in order, without repeats, with %j", async (options) => {
    const blocks = fc.sample(fc.nat(PAGES - 1), { seed: 1, numRuns: 500 });
    const queue = blocks.flatMap((block) => [block, block]);
    const stream = new ReadStream(numberedFile(), () => queue.shift(), options);
    const expected = blocks.filter((block, i) => block !== blocks[i - 1]);
    expect(await drain(stream)).toEqual(expected);
    expect(stream.stats).toMatchObject({ count: expected.length, skipped: 1000 - expected.length });
    stream.close();
  });

  it("gives scattered cold pages, whose reads another thread may start", async () => {
    const COUNT = 2000;
    const path = writeTemp(
      Buffer.concat(Array.from({ length: COUNT }, (_, n) => Buffer.alloc(PAGE, n))),
    );
    await evict(path);
    const blocks = Array.from({ length: COUNT }, (_, n) => (n * 617) % COUNT);
    const queue = [...blocks];
    const stream = new ReadStream(path, () => queue.shift());
    expect(await drain(stream)).toEqual(blocks);
    stream.close();
  });

  it("is fed by a BatchRing, pausing while that is full", async () => {
    const ring = new BatchRing(sourceOf(Array(PAGES / 4).fill(4)), { capacity: 2 });
    const stream = new ReadStream(numberedFile(), () => positionOf(ring.prefetch()), {
      direct: true,
    });
    for (let item = ring.next(); item; item = ring.next()) {
      expect((await stream.next())?.block).toBe(positionOf(item));
    }
    expect(stream.stats.pauses).toBeGreaterThan(0);
    expect(stream.stats.requests).toBeLessThan(PAGES / 2);
  });

  it.each(ways)(
    "gives batches of any block size, and a partial last block, with %j",
    async (options) => {
      for (const blockSize of [512, 4096, 8192, 65536].filter(
        (size) => !options.direct || size > 512,
      )) {
        const bytes = randomBytes(300 * blockSize + 99);
        const path = writeTemp(bytes);
        const blocks = [
          300,
          ...fc.sample(fc.nat(300), { seed: blockSize, numRuns: 900 }),
          300,
          300,
        ];
        for (const prepare of [evict, preload]) {
          await prepare(path);
          const queue = [...blocks];
          const stream = new ReadStream(path, () => queue.shift(), {
            ...options,
            blockSize,
            skipRepeats: false,
          });
          const into = new Uint8Array(50.5 * blockSize);
          const given = [];
          for (
            let batch = await stream.nextBatch();
            batch;
            batch = await stream.nextBatch({ into })
          ) {
            const pages = [...batch.blocks].map((n) =>
              bytes.subarray(n * blockSize, (n + 1) * blockSize),
            );
            expect(Buffer.concat(pages).equals(batch.data)).toBe(true);
            given.push(...batch.blocks);
            if (await stream.next()) stream.unget();
          }
          expect(given).toEqual(blocks);
          expect(stream.ended).toBe(true);
          stream.close();
        }
      }
    },
  );

  it("never passes off the padding of a partial block as data, when the file grows", async () => {
    const path = writeTemp(Buffer.alloc(1.5 * PAGE, 7));
    const queue = [1, "pause"];
    const stream = new ReadStream(path, () => queue.shift() ?? "pause", { skipRepeats: false });
    expect((await stream.next()).data).toHaveLength(PAGE / 2);
    appendFileSync(path, Buffer.alloc(PAGE, 7));
    queue.splice(0, 1, 2, 1);
    for (const block of [2, 1]) {
      const page = await stream.next();
      expect([page.block, new Set(page.data)]).toEqual([block, new Set([7])]);
    }
  });

  it("tells a pause from the end, and a loop waits through it", async () => {
    const queue = [1, 2];
    let state = "pause";
    const stream = new ReadStream(numberedFile(), () => queue.shift() ?? state);
    expect([...(await stream.nextBatch()).blocks]).toEqual([1, 2]);
    expect([await stream.next(), stream.ended]).toEqual([undefined, false]);
    setTimeout(() => {
      queue.push(3, 4);
      state = undefined;
    }, 30);
    expect(await drain(stream)).toEqual([3, 4]);
    expect(stream.ended).toBe(true);
  });

  it("asks a paused source again when only repeats are left", async () => {
    const path = numberedFile();
    await evict(path);
    const queue = [9, 150, 150, 150, 150, 150];
    const stream = new ReadStream(path, () => queue.shift() ?? "pause", { direct: true });
    for (const block of [9, 150]) expect((await stream.next()).block).toBe(block);
    queue.push(70);
    expect((await stream.next()).block).toBe(70);
  });

  it("lets the event loop run while it reads cached pages", async () => {
    let isDue = false;
    setTimeout(() => {
      isDue = true;
    });
    const stream = new ReadStream(numberedFile(), () => (isDue ? undefined : 1), {
      skipRepeats: false,
    });
    expect((await drain(stream)).length).toBeLessThan(1e6);
  });

  it("is fed by a BatchRing whose batches take a while", async () => {
    const ring = new BatchRing(slowly(sourceOf(Array(PAGES / 4).fill(4))));
    const stream = new ReadStream(numberedFile(), () => positionOf(ring.prefetch()), {
      direct: true,
    });
    const blocks = [];
    while (await ring.next()) blocks.push((await stream.next()).block);
    expect(blocks).toEqual([...Array(PAGES).keys()]);
  });

  it("ungets, resets, and loses no page to an abort", async () => {
    let queue = [1, 2, 3, 4, 5];
    const stream = new ReadStream(numberedFile(), () => queue.shift());
    const controller = new AbortController();
    const aborted = stream.next({ signal: controller.signal });
    await expect(stream.next()).rejects.toEqual(code("REFUSED"));
    controller.abort();
    await expect(aborted).rejects.toEqual(code("ABORTED"));
    expect((await stream.next())?.block).toBe(1);
    stream.unget();
    expect(() => stream.unget()).toThrow(code("REFUSED"));
    expect(await drain(stream)).toEqual([1, 2, 3, 4, 5]);
    queue = [5, 9];
    expect(await stream.next()).toBeUndefined();
    stream.reset();
    expect(await drain(stream)).toEqual([5, 9]);
  });

  it.each(ways)(
    "delivers the pages before a missing one, then names it, with %j",
    async (options) => {
      const path = numberedFile();
      const queue = [1, 2, 3, 4, 150];
      const stream = new ReadStream(path, () => queue.shift(), options);
      truncateSync(path, 150 * PAGE);
      for (const block of [1, 2, 3, 4]) expect((await stream.next())?.block).toBe(block);
      await expect(stream.next()).rejects.toThrow("block 150");
      stream.reset();
      queue.push(2 ** 32 - 2);
      await expect(stream.next()).rejects.toThrow("block 4294967294: past the end");
    },
  );

  it.each(ways)("reads a plain file beyond 1 GB, with %j", async (options) => {
    const BLOCKS_PER_GB = 131072;
    const path = numberedFile();
    truncateSync(path, BLOCKS_PER_GB * PAGE);
    appendFileSync(path, Buffer.concat([0, 1, 2].map((byte) => Buffer.alloc(PAGE, byte))));
    // No part of a file that is whole.
    writeFileSync(`${path}.1`, Buffer.alloc(5 * PAGE, 9));
    const blocks = [5, BLOCKS_PER_GB + 1, 2, BLOCKS_PER_GB, BLOCKS_PER_GB + 2];
    const queue = [...blocks, BLOCKS_PER_GB + 3];
    const stream = new ReadStream(path, () => queue.shift(), options);
    for (const block of blocks) {
      expect(Buffer.alloc(PAGE, block).equals((await stream.next())?.data as Buffer)).toBe(true);
    }
    await expect(stream.next()).rejects.toThrow("past the end of the file, which has 131075");
  });

  it.each(ways)("reads the file as it is after a reset, with %j", async (options) => {
    const path = numberedFile();
    let block = 0;
    const stream = new ReadStream(path, () => block++ % 20, options);
    const expectAfterReset = async (byte: number) => {
      stream.reset();
      for (let n = 0; n < 20; n++) expect((await stream.next())?.data[0]).toBe(byte);
    };
    for (let n = 0; n < 10; n++) await stream.next();
    writeFileSync(path, Buffer.alloc(20 * PAGE, 201));
    await expectAfterReset(201);
    renameSync(writeTemp(Buffer.alloc(20 * PAGE, 202)), path);
    await expectAfterReset(202);
    expect(stream.stats.resets).toBe(2);
    expect(stream.stats.count).toBeGreaterThanOrEqual(50);
    truncateSync(path, 0);
    await expect(expectAfterReset(202)).rejects.toThrow("past the end");
    rmSync(path);
    await expect(expectAfterReset(202)).rejects.toEqual(code("NOT_FOUND"));
    writeFileSync(path, Buffer.alloc(20 * PAGE, 203));
    await expectAfterReset(203);
  });

  it("reads pages that the file has gained since it was opened", async () => {
    const path = numberedFile();
    const queue = [1, PAGES];
    const stream = new ReadStream(path, () => queue.shift());
    appendFileSync(path, Buffer.alloc(PAGE, PAGES));
    expect(await drain(stream)).toEqual([1, PAGES]);
  });

  it("verifies checksums if asked", async () => {
    const path = writeTemp(fixtureBytes("heap").fill(1, 3.5 * PAGE, 4 * PAGE));
    expect((await new ReadStream(path, () => 3).next())?.block).toBe(3);
    const checked = new ReadStream(path, () => 3, { checksums: true });
    await expect(checked.next()).rejects.toThrow("block 3: the page is torn");
  });

  it("is not harmed by a page whose buffer has been detached", async () => {
    let block = 0;
    const stream = new ReadStream(numberedFile(), () => (block < 20 ? block++ : undefined));
    let count = 0;
    for await (const { data } of stream) {
      expect(data).toHaveLength(PAGE);
      structuredClone(data.buffer, { transfer: [data.buffer as ArrayBuffer] });
      count++;
    }
    expect(count).toBe(20);
  });

  it("refuses misuse, and may be closed during a read", async () => {
    const path = numberedFile();
    expect(() => new ReadStream(3 as never, () => 0)).toThrow(TypeError);
    expect(() => new ReadStream(path, [1] as never)).toThrow(TypeError);
    expect(() => new ReadStream(path, () => 0, { ioConcurrency: -1 })).toThrow(RangeError);
    for (const options of [
      { blockSize: 1000 },
      { blockSize: "128kB" },
      { blockSize: 512, direct: true },
      { blockSize: "4kB", checksums: true },
    ])
      expect(() => new ReadStream(path, () => 0, options)).toThrow(RangeError);
    const into = new Uint8Array(PAGE - 1);
    await expect(new ReadStream(path, () => 0).nextBatch({ into })).rejects.toThrow(
      "into must have room",
    );
    expect(() => new ReadStream(`${path}x`, () => 0)).toThrow(code("NOT_FOUND"));
    for (const block of [-1, 0.5, 2 ** 32, Number.NaN, "1", 1n, {}]) {
      await expect(new ReadStream(path, () => block as never).next()).rejects.toThrow(
        "a block must be",
      );
    }
    const stream = new ReadStream(path, () => 0);
    const reading = stream.next();
    stream[Symbol.dispose]();
    await expect(reading).rejects.toEqual(code("CLOSED"));
    await expect(stream.next()).rejects.toEqual(code("CLOSED"));
    expect(() => stream.reset()).toThrow(code("CLOSED"));
    expect(() => stream.stats).toThrow(code("CLOSED"));
  });
});
