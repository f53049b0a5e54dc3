import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { CacheBindings } from "./bindings/cache.js";
import type { ClusterBindings } from "./bindings/cluster.js";
import type { DeviceBindings } from "./bindings/device.js";
import type { ForecastBindings } from "./bindings/forecast.js";
import type { IndexScanBindings } from "./bindings/index-scan.js";
import type { OutputBindings } from "./bindings/output.js";
import type { PlannerBindings } from "./bindings/planner.js";
import type { PolicyDeskBindings } from "./bindings/policy-desk.js";
import type { RecentBindings } from "./bindings/recent.js";
import type { RuntimeBindings } from "./bindings/runtime.js";
import type { SimulateBindings } from "./bindings/simulate.js";
import type { SocketBindings } from "./bindings/socket.js";
import type { TextBindings } from "./bindings/text.js";
import type { WalBindings } from "./bindings/wal.js";
import { messageOf, WalaheadError } from "./errors.js";

/** All that the addon exports. test/core/addon.test.ts holds the two to each other. */
export interface Addon
  extends RuntimeBindings,
    ClusterBindings,
    WalBindings,
    TextBindings,
    PlannerBindings,
    PolicyDeskBindings,
    RecentBindings,
    SimulateBindings,
    ForecastBindings,
    DeviceBindings,
    CacheBindings,
    OutputBindings,
    SocketBindings,
    IndexScanBindings {}

const packageRoot = fileURLToPath(new URL("../..", import.meta.url));
let loaded: Addon | undefined;

function load(): Addon {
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
    return createRequire(import.meta.url)(path) as Addon;
  } catch (cause) {
    throw new WalaheadError(
      "ADDON_UNAVAILABLE",
      `the native addon could not be loaded: ${messageOf(cause)}. ${remedy}`,
      { cause },
    );
  }
}

/** The addon, loaded on first use. */
export function addon(): Addon {
  if (!loaded) {
    loaded = load();
    loaded.setErrorClass(WalaheadError);
    process.once("exit", loaded.shutdown);
  }
  return loaded;
}
