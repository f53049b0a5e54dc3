// Does the slow work that the suites share, before any of them starts.

import { existsSync } from "node:fs";
import { PACKAGES } from "../../packaging/runtime-files.js";
import { requirePrograms } from "../../packaging/tools.js";
import { compileArm64Tests } from "./arm64-build.js";
import { arm64NodeRoot, databaseHost } from "./debian-root.js";

export function setup(): void {
  if (!existsSync(PACKAGES)) throw new Error('There are no packages. Run "npm run package" first.');
  if (process.getuid?.() !== 0) throw new Error("These tests change root, so run them as root.");
  requirePrograms({
    debootstrap: "the package debootstrap",
    "qemu-aarch64": "the package qemu-user",
    rpm: "the package rpm",
  });
  console.log("Making Debian systems");
  databaseHost();
  arm64NodeRoot();
  console.log("Compiling the native tests for arm64");
  compileArm64Tests();
}
