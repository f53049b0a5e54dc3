// Packs .deb files. Each function returns the name of the file that it made in `output`.

import { createHash } from "node:crypto";
import { lstatSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { listTree, put, setModes } from "./files.js";
import {
  ABOUT,
  CHARTS,
  CHARTS_SUMMARY,
  OLDEST_NODE,
  SCRIPTS,
  SUMMARY,
  type SystemPackage,
  VERSION,
} from "./system-package.js";
import { OLDEST_GLIBC } from "./targets.js";
import { tool } from "./tools.js";

type Texts = Record<string, string>;

function pack(original: string, output: string, fields: Texts, scripts: Texts = {}): string {
  const tree = `${original}-deb`;
  tool("cp", ["--archive", "--link", original, tree]);
  if (fields.Package !== CHARTS) {
    // Debian's zsh looks in another folder than everybody else's.
    const zsh = join(tree, "usr/share/zsh");
    renameSync(join(zsh, "site-functions"), join(zsh, "vendor-completions"));
  }
  const sums = listTree(tree)
    .filter((path) => lstatSync(path).isFile())
    .map((path) => {
      const sum = createHash("md5").update(readFileSync(path)).digest("hex");
      return `${sum}  ${relative(tree, path)}\n`;
    });
  const control = Object.entries({
    Version: VERSION,
    Section: "database",
    Priority: "optional",
    Maintainer: "The walahead project",
    "Installed-Size": `${Number.parseInt(tool("du", ["-sk", tree]), 10)}`,
    ...fields,
  }).map(([name, value]) => `${name}: ${value.replaceAll("\n", "\n ")}\n`);
  put(join(tree, "DEBIAN/control"), control.join(""));
  put(join(tree, "DEBIAN/md5sums"), sums.join(""));
  for (const [name, code] of Object.entries(scripts)) {
    put(join(tree, "DEBIAN", name), `#!/bin/sh\nset -e\n${code}\n`, 0o755);
  }
  setModes(join(tree, "DEBIAN"));
  const name = `${fields.Package}_${VERSION}_${fields.Architecture}.deb`;
  // Every dpkg reads gzip, which also unpacks faster than xz.
  tool("dpkg-deb", ["--root-owner-group", "-Zgzip", "-z6", "--build", tree, join(output, name)]);
  rmSync(tree, { recursive: true });
  return name;
}

export function packDeb({ tree, target, carriesNode }: SystemPackage, output: string): string {
  const fields = {
    Package: "walahead",
    Architecture: target.debian,
    Depends: `libc6 (>= ${OLDEST_GLIBC}), zlib1g`,
    // Not dependencies, since walahead-restore runs without them.
    Recommends: carriesNode ? "libpq5" : `libpq5, nodejs (>= ${OLDEST_NODE})`,
    Suggests: CHARTS,
    Description: `${SUMMARY}\n${ABOUT}`,
  };
  return pack(tree, output, fields, {
    postinst: `[ "$1" = configure ] || exit 0\n${SCRIPTS.reload}\n${SCRIPTS.restart}`,
    prerm: `[ "$1" = remove ] || exit 0\n${SCRIPTS.retire}`,
    postrm: SCRIPTS.reload,
  });
}

export const packChartsDeb = (tree: string, output: string): string =>
  pack(tree, output, {
    Package: CHARTS,
    Architecture: "all",
    Depends: `walahead (= ${VERSION})`,
    Description: CHARTS_SUMMARY,
  });
