// The npm package with binaries for every target, and nothing that would build them.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { put, setModes } from "./files.js";
import { copyAddonLicence, manifestOf, NEEDED_ONLY_TO_BUILD, ROOT } from "./runtime-files.js";
import type { Target } from "./targets.js";
import { tool } from "./tools.js";

/** `binaries` has each target's folder. It returns the name of the file in `output`. */
export function packTarball(binaries: Map<Target, string>, staging: string, output: string) {
  const { scripts: _, devDependencies: __, ...manifest } = manifestOf(".");
  // Given a binding.gyp, npm runs node-gyp even with no install script.
  const files = manifest.files.filter((name) => name !== "binding.gyp");
  for (const name of [...files, "README.md", "LICENSE"]) {
    cpSync(join(ROOT, name), join(staging, name), { recursive: true });
  }
  for (const [{ node }, folder] of binaries) {
    cpSync(folder, join(staging, `prebuilds/linux-${node}`), { recursive: true });
  }
  copyAddonLicence(join(staging, "prebuilds"));
  for (const name of NEEDED_ONLY_TO_BUILD) delete manifest.dependencies?.[name];
  manifest.files = [...files, "prebuilds"];
  put(join(staging, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  setModes(staging);
  const pack = ["pack", "--silent", "--pack-destination", output, staging];
  return tool("npm", pack, { cwd: staging }).trim();
}
