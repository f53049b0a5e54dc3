// `npm run package`: makes every package for every target in build/packages.

import { mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../lib/core/errors.js";
import { bundleName, writeBundle } from "./bundle-tree.js";
import { compile, toolchainFor, WORK } from "./compile.js";
import { packChartsDeb, packDeb } from "./deb.js";
import { requirePortable } from "./elf.js";
import { packTar, put } from "./files.js";
import { type Definitions, loadDefinitions } from "./manual/definitions.js";
import { NODE_PACKAGE, nodeRuntime } from "./node-runtime.js";
import { packTarball } from "./npm-tarball.js";
import { packChartsRpm, packRpm } from "./rpm.js";
import { BINARIES, PACKAGES } from "./runtime-files.js";
import { layOutSystem, OLDEST_NODE } from "./system-package.js";
import { TARGETS, type Target, X64 } from "./targets.js";
import { requirePrograms, tool } from "./tools.js";

const STAGING = join(WORK, "staging");
const OUTPUT = join(STAGING, "packages");
const chartsTree = ({ node }: Target) => join(STAGING, node, "charts");

/** Returns the folder that holds the target's binaries, and nothing else. */
function makeBinaries(target: Target): string {
  console.error(`Compiling for ${target.node}`);
  const built = compile(target, ["walahead", "walahead-restore"]);
  const folder = join(STAGING, target.node, "binaries");
  mkdirSync(folder, { recursive: true });
  const strip = toolchainFor(target).program("strip");
  for (const name of BINARIES) {
    // The names of functions stay, for backtraces and profiles.
    tool(strip, ["--strip-debug", "-o", join(folder, name), join(built, name)]);
  }
  requirePortable(folder, target);
  return folder;
}

function packForHosts(target: Target, binaries: string, definitions: Definitions): string[] {
  console.error(`Packing for ${target.node}`);
  const node = nodeRuntime(target);
  if (!node) {
    console.error(
      `Warning: the conda-forge channel has no ${NODE_PACKAGE} for ${target.conda}, so the ` +
        `${target.node} bundle, .deb and .rpm carry no Node. Their walahead needs the host's, ` +
        `${OLDEST_NODE} or later.`,
    );
  }
  const name = bundleName(target.node);
  const bundle = join(STAGING, target.node, name);
  writeBundle(bundle, { binaries, node, definitions });
  requirePortable(bundle, target);
  packTar(bundle, join(OUTPUT, `${name}.tar.gz`));

  const system = { tree: join(STAGING, target.node, "system"), target, carriesNode: !!node };
  layOutSystem(bundle, system.tree, chartsTree(target));
  return [`${name}.tar.gz`, packDeb(system, OUTPUT), packRpm(system, OUTPUT)];
}

async function main(): Promise<void> {
  if (process.arch !== X64.node) throw new Error("The packages are made on an x86-64 machine.");
  requirePrograms({
    micromamba: "https://mamba.readthedocs.io",
    cmake: "the package cmake",
    ninja: "the package ninja-build",
    readelf: "the package binutils",
    "dpkg-deb": "the package dpkg",
    rpmbuild: "the package rpm",
  });
  // A run that fails must leave no packages, neither old nor new.
  for (const folder of [PACKAGES, STAGING]) rmSync(folder, { recursive: true, force: true });
  mkdirSync(OUTPUT, { recursive: true });

  const binaries = new Map(TARGETS.map((target) => [target, makeBinaries(target)]));
  const restoreHelp = tool(`${binaries.get(X64)}/walahead-restore`, ["--help"]);
  const definitions = await loadDefinitions(restoreHelp);
  const files = [
    packTarball(binaries, join(STAGING, "npm"), OUTPUT),
    ...[...binaries].flatMap(([target, folder]) => packForHosts(target, folder, definitions)),
    packChartsDeb(chartsTree(X64), OUTPUT),
    packChartsRpm(chartsTree(X64), OUTPUT),
  ];
  put(join(OUTPUT, "SHA256SUMS"), tool("sha256sum", files, { cwd: OUTPUT }));
  mkdirSync(PACKAGES, { recursive: true });
  renameSync(OUTPUT, PACKAGES);
  rmSync(STAGING, { recursive: true });
  for (const file of files) console.log(join(PACKAGES, file));
}

await main().catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
