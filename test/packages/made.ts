// The files that `npm run package` made.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { bundleName } from "../../packaging/bundle-tree.js";
import { PACKAGES } from "../../packaging/runtime-files.js";
import { VERSION } from "../../packaging/system-package.js";
import type { Target } from "../../packaging/targets.js";
import { run } from "../harness/postgres/index.js";
import { tempFolder } from "../support/temp.js";

const made = (name: string) => join(PACKAGES, name);

export const TARBALL = made(`walahead-${VERSION}.tgz`);
export const CHARTS_DEB = made(`walahead-charts_${VERSION}_all.deb`);
export const CHARTS_RPM = made(`walahead-charts-${VERSION}-1.noarch.rpm`);
export const debFor = ({ debian }: Target) => made(`walahead_${VERSION}_${debian}.deb`);
export const rpmFor = ({ gnu }: Target) => made(`walahead-${VERSION}-1.${gnu}.rpm`);
export const bundleFor = ({ node }: Target) => made(`${bundleName(node)}.tar.gz`);

/** The folder that holds a package's files, until the test ends. */
export async function unpack(file: string): Promise<string> {
  const folder = tempFolder();
  if (file.endsWith(".deb")) {
    await run("dpkg-deb", ["--extract", file, folder]);
  } else if (file.endsWith(".rpm")) {
    await run("sh", ["-c", 'rpm2archive - <"$0" | tar -xz', file], { cwd: folder });
  } else {
    await run("tar", ["-xzf", file, "-C", folder]);
    return join(folder, readdirSync(folder)[0]);
  }
  return folder;
}
