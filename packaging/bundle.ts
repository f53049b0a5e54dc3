// Makes one relocatable archive with Node and the built addon, for a host that has neither Node nor
// a compiler: `npm run bundle [-- FOLDER]`. It prints the archive's path.

import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { copyRuntime, manifestOf, ROOT } from "./runtime-files.js";

/** What every glibc distribution has. */
const SYSTEM_LIBRARY = /^(linux-vdso|ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|atomic))\.so/;

// It needs no program from PATH, unless it is reached through a symbolic link.
const LAUNCHER = `#!/bin/sh
self=$0
case $self in */*) ;; *) self=./$self ;; esac
[ -L "$self" ] && self=$(command -p readlink -f "$self")
exec "\${self%/*}/libexec/node" "\${self%/*}/libexec/walahead/bin/walahead.js" "$@"
`;

function requireSelfContained(node: string): void {
  const libraries =
    execFileSync("ldd", [node], { encoding: "utf8" }).match(/[\w+.-]+\.so[.\d]*/g) ?? [];
  const extra = new Set(libraries.filter((library) => !SYSTEM_LIBRARY.test(library)));
  if (extra.size === 0) return;
  console.error(
    `${node} needs ${[...extra].join(", ")}, which a database host may lack. Bundle with a Node from nodejs.org.`,
  );
  process.exit(1);
}

const node = realpathSync(process.execPath);
requireSelfContained(node);

const name = `walahead-${manifestOf(".").version}-linux-${process.arch}`;
const staging = mkdtempSync(join(tmpdir(), "walahead-bundle-"));
process.on("exit", () => rmSync(staging, { recursive: true }));
const libexec = join(staging, name, "libexec");
copyRuntime(join(libexec, "walahead"));
cpSync(node, join(libexec, "node"));
const nodeLicence = ["../LICENSE", "../share/doc/nodejs/copyright"]
  .map((path) => join(dirname(node), path))
  .find(existsSync);
if (nodeLicence) cpSync(nodeLicence, join(libexec, "node.LICENSE"));
writeFileSync(join(staging, name, "walahead"), LAUNCHER, { mode: 0o755 });
symlinkSync(
  "libexec/walahead/build/Release/walahead-restore",
  join(staging, name, "walahead-restore"),
);

const archive = resolve(process.argv[2] ?? join(ROOT, "build"), `${name}.tar.gz`);
mkdirSync(dirname(archive), { recursive: true });
execFileSync("tar", [
  "-czf",
  archive,
  "--owner=0",
  "--group=0",
  "--mode=a+rX",
  "-C",
  staging,
  name,
]);
console.log(archive);
