// Packs .rpm files. Each function returns the name of the file that it made in `output`.

import { lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { listTree, put } from "./files.js";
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

const RELEASE = 1;

/** Folders such as /usr/bin are the system's, and are not listed. */
function fileList(tree: string): string[] {
  return listTree(tree).flatMap((staged) => {
    const path = staged.slice(tree.length);
    if (lstatSync(staged).isDirectory()) return path.includes("walahead") ? `%dir "${path}"` : [];
    return /^\/usr\/share\/(doc|man)\//.test(path) ? `%doc "${path}"` : `"${path}"`;
  });
}

function pack(tree: string, output: string, name: string, arch: string, body: string): string {
  const top = `${tree}-rpm`;
  const file = `${name}-${VERSION}-${RELEASE}.${arch}.rpm`;
  const macros = {
    _topdir: top,
    _rpmdir: output,
    _rpmfilename: file,
    _buildhost: "localhost",
    _binary_payload: "w6.gzdio",
    // SHA-256, without which a host in FIPS mode refuses the package.
    _binary_filedigest_algorithm: "8",
    // The files are finished, and the maker's tools may be for another architecture.
    __os_install_post: "%{nil}",
    _build_id_links: "none",
    debug_package: "%{nil}",
  };
  const spec = `Name: ${name}
Version: ${VERSION}
Release: ${RELEASE}
License: MIT, and the licences of what it carries
AutoReqProv: no
${body}

%install
cp --archive --link "${tree}/." "%{buildroot}"

%files
${fileList(tree).join("\n")}
`;
  put(join(top, "spec"), spec);
  const defines = Object.entries(macros).flatMap((macro) => ["--define", macro.join(" ")]);
  tool("rpmbuild", ["-bb", "--target", `${arch}-linux`, ...defines, join(top, "spec")]);
  rmSync(top, { recursive: true });
  return file;
}

export function packRpm({ tree, target, carriesNode }: SystemPackage, output: string): string {
  // Red Hat's Node has epoch 1. It is not required, since walahead-restore runs without it.
  const node = carriesNode ? "" : `Recommends: nodejs >= 1:${OLDEST_NODE}`;
  // A script's argument is how many versions will be installed afterwards.
  const body = `Summary: ${SUMMARY}
Requires: libc.so.6(GLIBC_${OLDEST_GLIBC})(64bit), libz.so.1()(64bit)
Recommends: libpq.so.5()(64bit)
Suggests: ${CHARTS}
${node}

%description
${ABOUT}

%post
${SCRIPTS.reload}

%preun
[ "$1" = 0 ] || exit 0
${SCRIPTS.retire}

%postun
${SCRIPTS.reload}
[ "$1" != 0 ] || exit 0
${SCRIPTS.restart}`;
  return pack(tree, output, "walahead", target.gnu, body);
}

export function packChartsRpm(tree: string, output: string): string {
  const body = `Summary: ${CHARTS_SUMMARY}
BuildArch: noarch
Requires: walahead = ${VERSION}-${RELEASE}

%description
${CHARTS_SUMMARY}.`;
  return pack(tree, output, CHARTS, "noarch", body);
}
