import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { CacheBindings } from "./bindings/cache.js";
import type { ClusterBindings } from "./bindings/cluster.js";
import type { DeviceBindings } from "./bindings/device.js";
import type { IndexScanBindings } from "./bindings/index-scan.js";
import type { MonitorBindings } from "./bindings/monitor.js";
import type { OutputBindings } from "./bindings/output.js";
import type { PlannerBindings } from "./bindings/planner.js";
import type { PolicyBridgeBindings } from "./bindings/policy-bridge.js";
import type { ReadAheadBindings } from "./bindings/read-ahead.js";
import type { RecentBindings } from "./bindings/recent.js";
import type { RecoverBindings } from "./bindings/recover.js";
import type { RuntimeBindings } from "./bindings/runtime.js";
import type { ServerBindings } from "./bindings/server.js";
import type { SimulateBindings } from "./bindings/simulate.js";
import type { SqlBindings } from "./bindings/sql.js";
import type { TextBindings } from "./bindings/text.js";
import type { VerifyBindings } from "./bindings/verify.js";
import type { WalBindings } from "./bindings/wal.js";
import { messageOf, WalaheadError } from "./errors.js";

/** All that the addon exports. test/core/addon.test.ts holds the two to each other. */
export interface Addon
  extends RuntimeBindings,
    ClusterBindings,
    ServerBindings,
    WalBindings,
    TextBindings,
    PlannerBindings,
    ReadAheadBindings,
    PolicyBridgeBindings,
    RecentBindings,
    RecoverBindings,
    VerifyBindings,
    SimulateBindings,
    MonitorBindings,
    DeviceBindings,
    CacheBindings,
    OutputBindings,
    SqlBindings,
    IndexScanBindings {}

const packageRoot = fileURLToPath(new URL("../..", import.meta.url));
let loaded: Addon | undefined;

/** Where the addon lies, and what to do if it fails. bin/walahead-restore knows the same places. */
function origin(): { folder: string; remedy: string } {
  if (existsSync(`${packageRoot}binding.gyp`)) {
    return {
      folder: "build/Release",
      remedy:
        "An install with --ignore-scripts does not build it. Install g++ 12 or newer, make and " +
        `python3, then run "npm run install" in ${packageRoot} to build it.`,
    };
  }
  return {
    folder: existsSync(`${packageRoot}prebuilds`)
      ? `prebuilds/linux-${process.arch}`
      : "build/Release",
    remedy:
      `Install the package for ${process.arch}, which needs glibc 2.28 or newer. ` +
      "On any other system, build walahead from a checkout or a git URL.",
  };
}

export const builtFile = (name: string): string => `${packageRoot}${origin().folder}/${name}`;

function load(): Addon {
  if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch)) {
    throw new WalaheadError(
      "ADDON_UNAVAILABLE",
      `walahead runs on Linux (x86-64 and arm64), not on ${process.platform} ${process.arch}. ` +
        "Run it on the database host, or in a Linux container.",
    );
  }
  const { remedy } = origin();
  const path = process.env.WALAHEAD_ADDON ?? builtFile("walahead.node");
  if (!existsSync(path)) {
    throw new WalaheadError("ADDON_UNAVAILABLE", `the native addon ${path} is missing. ${remedy}`);
  }
  try {
    return createRequire(import.meta.url)(path) as Addon;
  } catch (cause) {
    throw new WalaheadError(
      "ADDON_UNAVAILABLE",
      `the native addon could not be loaded: ${messageOf(cause)}. ${remedy}`,
      { cause },
    );
  }
}

/** On the process, since a policy module that the command loads has its own copy of the library. */
const IS_COMMAND = Symbol.for("walahead.command");

/** Has messages name flags. Call it before the addon's first use. */
export function speakAsCommand(): void {
  Object.assign(process, { [IS_COMMAND]: true });
}

export const speaksAsCommand = (): boolean => IS_COMMAND in process;

/** The addon, loaded on first use. */
export function addon(): Addon {
  if (!loaded) {
    loaded = load();
    loaded.setErrorClass(WalaheadError);
    if (!speaksAsCommand()) loaded.nameOptions();
    process.once("exit", loaded.shutdown);
  }
  return loaded;
}
