// Passes every kind of wrong value to every entry point. Part of host-scenarios.mjs.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as walahead from "walahead";
import { addon } from "../../dist/core/addon.js";

function detached(array) {
  structuredClone(array.buffer, { transfer: [array.buffer] });
  return array;
}

const WRONG = [
  ...[null, -1, 0.5, 2 ** 53, 1e300, Number.NaN, Number.POSITIVE_INFINITY, -1n, 2n ** 64n],
  ...["", "a\0b", Symbol("wrong"), {}, [null], new Map()],
  ...[detached(new Uint8Array(8)), detached(new Uint32Array(8)), detached(new BigUint64Array(8))],
];

/** A refusal of an unknown option lists the known ones. */
async function optionsOf(call) {
  try {
    await call({ noSuchOption: 1 });
  } catch (error) {
    return error.message.split("; use ")[1].split(", ");
  }
}

function methodsOf(object) {
  const own = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(object));
  return Object.keys(own).filter(
    (name) => typeof own[name].value === "function" && !/^(constructor|close)$/.test(name),
  );
}

export async function wrongValues({ pgdata, index, heap }) {
  const { BatchRing, Prefetcher, ReadStream, RecentHash, RecentWindow, WalaheadError } = walahead;
  const folder = mkdtempSync(join(tmpdir(), "wrong-"));
  const signal = AbortSignal.abort();
  const strangeErrors = [];
  let calls = 0;
  const attempt = async (what, call) => {
    calls++;
    try {
      (await call())?.close?.();
    } catch (error) {
      const explained = !/is not (a function|iterable)|Cannot (read|convert|destructure|mix)/.test(
        error.message,
      );
      const usual = [WalaheadError, TypeError, RangeError].some((kind) => error instanceof kind);
      if (!usual || !explained) strangeErrors.push(`${what}: ${error}`);
    }
  };

  const withOptions = {
    readWal: (options) => walahead.readWal(pgdata, { signal, ...options }).next(),
    stats: (options) => walahead.stats(pgdata, { signal, ...options }),
    findTargets: (options) => walahead.findTargets(pgdata, { signal, ...options }),
    verify: (options) => walahead.verify(pgdata, { signal, ...options }),
    capture: (options) =>
      walahead.capture(pgdata, { output: join(folder, "trace"), signal, ...options }),
    replay: (options) => walahead.replay(pgdata, { signal, ...options }),
    analyze: (options) => walahead.analyze(pgdata, options),
    lookup: (options) => walahead.lookup(pgdata, { signal, ...options }),
    warm: (options) => walahead.warm({ pgdata, dryRun: true, ...options }),
    follow: (options) => walahead.follow({ pgdata, signal, ...options }),
    status: (options) => walahead.status({ pgdata, signal, ...options }),
    probe: (options) => walahead.probe({ pgdata, signal, ...options }),
    scanIndex: (options) => walahead.scanIndex({ index, heap, ...options }),
    pageCache: (options) => walahead.pageCache("status", heap, options),
    preallocate: (options) => walahead.preallocate({ pgdata: folder, signal, ...options }),
    Prefetcher: (options) => new Prefetcher(options),
    ReadStream: (options) => new ReadStream(heap, () => undefined, options),
  };
  for (const [name, call] of Object.entries(withOptions)) {
    for (const option of await optionsOf(call)) {
      for (const value of WRONG)
        await attempt(`${name} ${option}`, () => call({ [option]: value }));
    }
  }

  for (const [name, exported] of Object.entries(walahead)) {
    if (exported === WalaheadError) continue;
    const call = async (...args) =>
      /^[A-Z]/.test(name) ? new exported(...args) : exported(...args);
    const begin = async (result) => (name.startsWith("readWal") ? result.next() : result);
    for (const value of [undefined, ...WRONG])
      await attempt(name, () => call(value, value).then(begin));
  }

  const objects = [
    new Prefetcher(),
    new RecentWindow(4),
    new RecentHash(4),
    new BatchRing({ load: () => undefined }),
    new ReadStream(heap, () => undefined),
  ];
  for (const object of objects) {
    for (const method of methodsOf(object)) {
      for (const value of WRONG) {
        await attempt(`${object.constructor.name}.${method}`, () =>
          object[method](value, value, value, value, value),
        );
      }
    }
    object.close();
  }
  rmSync(folder, { recursive: true });
  return { calls, strangeErrors: [...new Set(strangeErrors)] };
}

/** lib/ checks arguments first, so this goes behind it. Handles of the wrong kind are tried too. */
export async function wrongValuesToAddon() {
  const native = addon();
  const values = [undefined, true, 7, native.openPrefetcher({ blockSize: 8192 }), ...WRONG];
  const lifeCycle = ["setErrorClass", "nameOptions", "shutdown", "closeHandle"];
  let refused = 0;
  for (const [name, binding] of Object.entries(native)) {
    if (lifeCycle.includes(name)) continue;
    for (const first of values) {
      for (const rest of values) {
        try {
          await binding(first, rest, rest, rest, rest)?.result;
        } catch {
          refused++;
        }
      }
    }
  }
  return { refused };
}
