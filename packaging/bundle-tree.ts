// The bundle: a folder that runs from anywhere. The .deb and the .rpm install the same one.

import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { link, put } from "./files.js";
import { bashCompletion, fishCompletion, zshCompletion } from "./manual/completion.js";
import type { Definitions } from "./manual/definitions.js";
import { manPages } from "./manual/man.js";
import { copyAddonLicence, copyRuntime, manifestOf, ROOT } from "./runtime-files.js";

/** Where the npm package lies in it. */
export const LIBRARY = "libexec/walahead";
export const DOCUMENTS = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "examples"];

export interface BundleParts {
  /** The folder of the addon and walahead-restore. */
  binaries: string;
  /** A folder with bin/node. With none, the host must have Node. */
  node: string | undefined;
  definitions: Definitions;
}

export const bundleName = (arch: string): string =>
  `walahead-${manifestOf(".").version}-linux-${arch}`;

function writeShare(share: string, definitions: Definitions): void {
  for (const [name, text] of manPages(definitions)) put(join(share, `man/man1/${name}.1`), text);
  const { walahead, subcommands, restore } = definitions;
  for (const program of [walahead, restore]) {
    const [name, below] = [program.name(), program === walahead ? subcommands : []];
    put(join(share, `bash-completion/completions/${name}`), bashCompletion(program, below));
    put(join(share, `zsh/site-functions/_${name}`), zshCompletion(program, below));
    put(join(share, `fish/vendor_completions.d/${name}.fish`), fishCompletion(program, below));
  }
}

export function writeBundle(folder: string, { binaries, node, definitions }: BundleParts): void {
  const library = join(folder, LIBRARY);
  copyRuntime(library, binaries);
  copyAddonLicence(join(library, "build/Release"));
  if (node) cpSync(node, join(folder, "libexec/node"), { recursive: true });
  put(join(folder, "walahead"), readFileSync(join(ROOT, "packaging/launcher.sh")), 0o755);
  link(join(folder, "walahead-restore"), join(library, "build/Release/walahead-restore"));
  for (const name of DOCUMENTS) link(join(folder, name), join(library, name));
  writeShare(join(folder, "share"), definitions);
}
