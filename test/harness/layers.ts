// Keeps dependencies pointing one way: in each tree, a folder may use only those before it, and no
// file may come back to itself. docs/development.md says what each folder holds.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cruise } from "dependency-cruiser";

/** Each file, and the project's files that it imports or includes. */
export type Graph = Map<string, string[]>;

/** Folders in one inner list stand side by side, and may not use each other. */
const LAYERS: Record<string, string[][]> = {
  native: [
    ["base"],
    ["cluster"],
    ["fetch"],
    ["archive"],
    ["wal"],
    ["storage"],
    ["server", "model", "prefetch", "index"],
    ["planner", "catalog"],
    ["inspect"],
    ["replay", "restore"],
    ["status", "verify"],
    ["addon"],
  ],
  lib: [
    ["core"],
    ["postgres"],
    ["wal", "embed", "advice", "backup"],
    ["status"],
    ["simulate", "follow", "cache", "prealloc", "index-scan"],
    ["recover", "verify", "targets"],
    ["cli", "index.ts"],
  ],
};

function levelOf(file: string): number {
  const [tree = "", folder = ""] = file.split("/");
  return LAYERS[tree]?.findIndex((layer) => layer.includes(folder)) ?? -1;
}

const folderOf = (file: string): string => file.split("/", 2).join("/");

function layerFaults([file, used]: [string, string[]]): string[] {
  if (levelOf(file) < 0) return [`${file} is in no layer`];
  return used
    .filter((other) => folderOf(other) !== folderOf(file))
    .filter((other) => levelOf(other) < 0 || levelOf(other) >= levelOf(file))
    .map((other) => `${file} uses ${other}, which is not in a layer below it`);
}

function cycles(graph: Graph): string[] {
  const found: string[] = [];
  const finished = new Set<string>();
  const visit = (file: string, path: string[]): void => {
    if (path.includes(file)) {
      found.push(`a cycle: ${[...path.slice(path.indexOf(file)), file].join(" > ")}`);
    } else if (!finished.has(file)) {
      for (const next of graph.get(file) ?? []) visit(next, [...path, file]);
      finished.add(file);
    }
  };
  for (const file of graph.keys()) visit(file, []);
  return found;
}

export function faultsOf(graph: Graph): string[] {
  return [...[...graph].flatMap(layerFaults), ...cycles(graph)];
}

export const filesIn = (root: string): string[] =>
  readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((name) => /\.(cc|h)$/.test(name) && !name.startsWith("units/"))
    .map((name) => join(root, name));

/** Node's headers count as the addon's own, so that no other folder may include them. */
export const includesOf = (file: string): string[] =>
  Array.from(
    readFileSync(file, "utf8").matchAll(/^#include (?:"(.+)"|<(napi|node_api)\.h>)/gm),
    ([, ours, nodes]) => ours ?? `addon/${nodes}.h`,
  );

/** A public header is in the layer of the folder that has its name. */
export function includeGraph(): Graph {
  const inLayer = (name: string) =>
    join("native", name.replace(/^(?:native|(?:include\/)?walahead)\//, ""));
  const files = [...filesIn("native"), ...filesIn("include")];
  return new Map(files.map((file) => [inLayer(file), includesOf(file).map(inLayer)]));
}

/** Imports of types, and those made at run time, count too. */
export async function importGraph(): Promise<Graph> {
  const { output } = await cruise(["lib"], { tsPreCompilationDeps: true, includeOnly: "^lib/" });
  if (typeof output === "string") throw new Error(output);
  return new Map(
    output.modules.map(({ source, dependencies }) => [
      source,
      dependencies.map(({ resolved }) => resolved),
    ]),
  );
}
