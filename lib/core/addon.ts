import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { messageOf, WalaheadError } from "./errors.js";

interface Runtime {
  setErrorClass(errorClass: typeof WalaheadError): void;
  shutdown(): void;
}

const packageRoot = fileURLToPath(new URL("../..", import.meta.url));
let loaded: Runtime | undefined;

function load(): Runtime {
  if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch)) {
    throw new WalaheadError(
      "ADDON_UNAVAILABLE",
      `walahead runs on Linux (x86-64 and arm64), not on ${process.platform} ${process.arch}. ` +
        "Run it on the database host, or in a Linux container.",
    );
  }
  const path = process.env.WALAHEAD_ADDON ?? `${packageRoot}build/Release/walahead.node`;
  const remedy =
    "Install g++ 12 or newer, make and python3, " +
    `then run "npm run install" in ${packageRoot} to build it.`;
  if (!existsSync(path)) {
    throw new WalaheadError(
      "ADDON_UNAVAILABLE",
      `the native addon ${path} is missing, as after an install with --ignore-scripts. ${remedy}`,
    );
  }
  try {
    return createRequire(import.meta.url)(path);
  } catch (cause) {
    throw new WalaheadError(
      "ADDON_UNAVAILABLE",
      `the native addon could not be loaded: ${messageOf(cause)}. ${remedy}`,
      { cause },
    );
  }
}

/** The addon, loaded on first use. Each wrapper declares the functions that it calls. */
export function addon<Functions>(): Functions {
  if (!loaded) {
    loaded = load();
    loaded.setErrorClass(WalaheadError);
    process.once("exit", loaded.shutdown);
  }
  return loaded as Functions;
}
