// What the .deb and the .rpm have in common: their files, and what they tell systemd.

import { cpSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { DOCUMENTS, LIBRARY } from "./bundle-tree.js";
import { link, put, setModes } from "./files.js";
import { manifestOf, optionalPackages, ROOT } from "./runtime-files.js";
import { INSTALLED_AT, type Target } from "./targets.js";
import { tool } from "./tools.js";

export interface SystemPackage {
  /** The folder that stands for /. Packing leaves it as it is. */
  tree: string;
  target: Target;
  carriesNode: boolean;
}

export const CHARTS = "walahead-charts";
export const CHARTS_SUMMARY = "Chart libraries for the HTML report of walahead analyze";
export const ABOUT = `walahead fetches WAL and reads data pages ahead of an unpatched PostgreSQL
server that is recovering, says when it will open, and measures prefetch
policies on its storage.`;
export const { version: VERSION, description: SUMMARY, engines } = manifestOf(".");
export const OLDEST_NODE = engines.node.replace(">=", "");

const UNIT = "walahead-follow@.service";
const INSTANCES = UNIT.replace("@", "@*");
const underSystemd = (command: string) => `[ ! -d /run/systemd/system ] || ${command} || :`;

/** Shell code. No instance is enabled or started unasked. */
export const SCRIPTS = {
  reload: underSystemd("systemctl daemon-reload"),
  restart: underSystemd(`systemctl try-restart '${INSTANCES}'`),
  retire: [
    underSystemd(`systemctl stop '${INSTANCES}'`),
    `systemctl --no-reload disable ${UNIT} >/dev/null 2>&1 || :`,
  ].join("\n"),
};

const COPYRIGHT = `walahead is under the licence in LICENSE, beside this file.

What it carries has its own licences, under ${INSTALLED_AT}:
  libexec/node/licenses
  ${LIBRARY}/build/Release/*.LICENSE
  ${LIBRARY}/node_modules/*
`;

function move(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  renameSync(from, to);
}

/** Takes the bundle apart into the trees of walahead and of its charts. */
export function layOutSystem(bundle: string, tree: string, chartsTree: string): void {
  const [home, share] = [join(tree, INSTALLED_AT), join(tree, "usr/share")];
  move(bundle, home);
  move(join(home, "share"), share);
  const man = join(share, "man/man1");
  tool("gzip", ["-9n", ...readdirSync(man)], { cwd: man });
  for (const name of ["walahead", "walahead-restore"]) {
    link(join(tree, "usr/bin", name), join(home, name));
  }
  for (const name of DOCUMENTS) link(join(share, "doc/walahead", name), join(home, LIBRARY, name));
  put(join(share, "doc/walahead/copyright"), COPYRIGHT);
  cpSync(join(ROOT, "examples", UNIT), join(tree, "usr/lib/systemd/system", UNIT));
  for (const folder of optionalPackages()) {
    move(join(home, LIBRARY, folder), join(chartsTree, INSTALLED_AT, LIBRARY, folder));
  }
  setModes(tree);
  setModes(chartsTree);
}
