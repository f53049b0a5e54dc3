// Makes a bundle of the running Node and this checkout's own build, for hosts like this one:
// `npm run bundle [-- FOLDER]`. It prints the archive's path.

import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { bundleName, writeBundle } from "./bundle-tree.js";
import { isFromGlibc, needsOf } from "./elf.js";
import { packTar } from "./files.js";
import { loadDefinitions } from "./manual/definitions.js";
import { ROOT } from "./runtime-files.js";
import { tool } from "./tools.js";

const COMPILER_LIBRARY = /^lib(gcc_s|stdc\+\+|atomic)\.so/;

function copyRunningNode(folder: string): void {
  const node = realpathSync(process.execPath);
  const extra = needsOf(node).libraries.filter(
    (library) => !isFromGlibc(library) && !COMPILER_LIBRARY.test(library),
  );
  if (extra.length > 0) {
    console.error(
      `${node} needs ${extra.join(", ")}, which a database host may lack. Bundle with a Node from nodejs.org.`,
    );
    process.exit(1);
  }
  cpSync(node, join(folder, "bin/node"));
  const licence = ["../LICENSE", "../share/doc/nodejs/copyright"]
    .map((path) => join(dirname(node), path))
    .find(existsSync);
  if (licence) cpSync(licence, join(folder, "licenses/nodejs/LICENSE"));
}

const staging = mkdtempSync(join(tmpdir(), "walahead-bundle-"));
process.on("exit", () => rmSync(staging, { recursive: true }));
const node = join(staging, "node");
copyRunningNode(node);

const name = bundleName(process.arch);
const binaries = join(ROOT, "build/Release");
const definitions = await loadDefinitions(tool(join(binaries, "walahead-restore"), ["--help"]));
writeBundle(join(staging, name), { binaries, node, definitions });

const archive = resolve(process.argv[2] ?? join(ROOT, "build"), `${name}.tar.gz`);
mkdirSync(dirname(archive), { recursive: true });
packTar(join(staging, name), archive);
console.log(archive);
