import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, it } from "vitest";
import { faultsOf, filesIn, importGraph, includeGraph, includesOf } from "../harness/layers.js";

describe("dependencies point one way", () => {
  it("in lib/", async () => {
    const graph = await importGraph();
    expect(graph.get("lib/index.ts")).toContain("lib/core/errors.ts");
    expect(faultsOf(graph)).toEqual([]);
  });

  it("in native/", () => {
    const graph = includeGraph();
    expect(graph.get("native/wal/source.cc")).toContain("native/wal/source.h");
    expect(faultsOf(graph)).toEqual([]);
  });

  it.each([
    [{ "lib/core/a.ts": ["lib/wal/b.ts"] }, "not in a layer below"],
    [{ "lib/cache/a.ts": ["lib/prealloc/b.ts"] }, "not in a layer below"],
    [{ "native/wal/a.h": ["native/addon/napi.h"] }, "not in a layer below"],
    [{ "lib/loose.ts": [] }, "in no layer"],
    [{ "lib/wal/a.ts": ["lib/wal/b.ts"], "lib/wal/b.ts": ["lib/wal/a.ts"] }, "a cycle"],
  ])("and %j would not pass", (files, fault) => {
    expect(faultsOf(new Map(Object.entries(files)))).toEqual([expect.stringContaining(fault)]);
  });
});

it("each source is in its folder's unit, once", () => {
  const expected = readdirSync("native", { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".cc") && !name.startsWith("units/"))
    .map((name) => `${dirname(name).replaceAll("/", "_")}.cc: #include "${name}"`);
  const included = readdirSync("native/units").flatMap((unit) =>
    readFileSync(`native/units/${unit}`, "utf8")
      .trim()
      .split("\n")
      .map((line) => `${unit}: ${line}`),
  );
  expect(included.sort()).toEqual(expected.sort());
});

it("the C++ interface includes no header outside it", () => {
  const included = filesIn("include").flatMap(includesOf);
  expect(included.length).toBeGreaterThan(0);
  expect(included.filter((name) => !existsSync(`include/${name}`))).toEqual([]);
});
