// Builds a C++ harness of bench/CMakeLists.txt on demand, and runs it.

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "../../test/harness/postgres/index.js";
import { progress } from "./report.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BUILD_DIR = join(ROOT, "build-bench");
/** As in binding.gyp, so that what is measured is what is installed. */
const OPTIMISATION = "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG";

/** Runs the harness, which prints one JSON object a line. */
export type Harness<Line> = (args: readonly (string | number)[]) => Promise<Line[]>;

export async function buildHarness<Line>(target: string): Promise<Harness<Line>> {
  progress(`building ${target}`);
  try {
    await run("cmake", ["-S", ROOT, "-B", BUILD_DIR, "-DWALAHEAD_BENCHMARKS=ON", OPTIMISATION]);
    await run("cmake", ["--build", BUILD_DIR, "--target", target, "--parallel", "4"]);
  } catch (cause) {
    const needs = "It needs CMake 3.22 or newer and zlib's headers (Debian: cmake, zlib1g-dev).";
    throw new Error(`${target} could not be built. ${needs}\n${(cause as Error).message}`);
  }
  return async (args) => {
    const output = await run(join(BUILD_DIR, "bench", target), args.map(String));
    return output
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  };
}
