// The Node that the packages carry: conda-forge's, with the libraries that it loads.

import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { toolchainFor } from "./compile.js";
import { isFromGlibc, needsOf } from "./elf.js";
import { put } from "./files.js";
import { INSTALLED_AT, OLDEST_GLIBC, type Target } from "./targets.js";
import { cached, installFromCondaForge, tool } from "./tools.js";

export const NODE_PACKAGE = "nodejs=24";
const GPL_TEXT = "/usr/share/common-licenses/GPL-3";

/** What conda-meta says of an installed package. */
interface CondaRecord {
  name: string;
  version: string;
  build: string;
  license: string;
  files: string[];
  extracted_package_dir: string;
}

/** Node and all that it loads, but glibc. The paths are relative to the prefix. */
function programFiles(prefix: string): Set<string> {
  const files = new Set(["bin/node"]);
  for (const file of files) {
    for (const library of needsOf(join(prefix, file)).libraries) {
      if (!isFromGlibc(library)) files.add(`lib/${library}`);
    }
  }
  return files;
}

function copyLicences(prefix: string, files: Set<string>, folder: string): void {
  const meta = join(prefix, "conda-meta");
  const records = readdirSync(meta)
    .filter((name) => name.endsWith(".json"))
    .map((name): CondaRecord => JSON.parse(readFileSync(join(meta, name), "utf8")));
  const real = [...files].map((file) => relative(prefix, realpathSync(join(prefix, file))));
  const carried = records.filter((record) => real.some((file) => record.files.includes(file)));
  for (const { name, license, files: own, extracted_package_dir: unpacked } of carried) {
    const texts = join(unpacked, "info/licenses");
    if (existsSync(texts)) cpSync(texts, join(folder, name), { recursive: true });
    // GCC's packages hold only their exception to it.
    if (license.startsWith("GPL-3")) cpSync(GPL_TEXT, join(folder, name, "GPL-3"));
    for (const file of own.filter((path) => path.startsWith("share/licenses/"))) {
      cpSync(join(prefix, file), join(folder, name, basename(file)), { dereference: true });
    }
  }
  const list = carried.map((it) => `${it.name} ${it.version} (${it.build}): ${it.license}\n`);
  const head =
    "Node and its libraries are these builds by conda-forge, without debugging symbols.\n" +
    "The recipes at https://github.com/conda-forge name their sources.\n\n";
  put(join(folder, "README"), head + list.join(""));
}

/** A folder with bin/node, or undefined if the channel has no such Node for the target. */
export function nodeRuntime(target: Target): string | undefined {
  // OpenSSL reads settings from the prefix that is written into it, so that must be root's.
  const relocation = ["--relocate-prefix", `${INSTALLED_AT}/libexec/node`];
  const args = ["--platform", target.conda, ...relocation, NODE_PACKAGE];
  try {
    return cached(`node-${target.node}`, args, (folder) => {
      const prefix = join(folder, "conda");
      installFromCondaForge(prefix, args, { CONDA_OVERRIDE_GLIBC: OLDEST_GLIBC });
      const files = programFiles(prefix);
      const strip = toolchainFor(target).program("strip");
      for (const file of files) {
        cpSync(realpathSync(join(prefix, file)), join(folder, file));
        tool(strip, ["--strip-debug", join(folder, file)]);
      }
      copyLicences(realpathSync(prefix), files, join(folder, "licenses"));
      rmSync(prefix, { recursive: true });
    });
  } catch (error) {
    if (String(error).includes("Could not solve for environment specs")) return undefined;
    throw error;
  }
}
