// The native tests for arm64, linked to the very objects that are shipped.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { compile, toolchainFor } from "../../packaging/compile.js";
import { ARM64 } from "../../packaging/targets.js";
import { cached, tool } from "../../packaging/tools.js";

const GOOGLETEST = "/usr/src/googletest";

function googleTest(): string {
  if (!existsSync(GOOGLETEST))
    throw new Error(`Install the package googletest, for ${GOOGLETEST}.`);
  const { cmakeFlags } = toolchainFor(ARM64);
  const compiler = cmakeFlags.filter((flag) => /^-DCMAKE_(SYSTEM_|CXX_COMPILER=)/.test(flag));
  return cached("googletest-arm64", compiler, (prefix) => {
    const build = join(prefix, "build");
    const flags = ["-DBUILD_GMOCK=OFF", "-DCMAKE_INSTALL_LIBDIR=lib", "--install-prefix", prefix];
    const c = `-DCMAKE_C_COMPILER=${toolchainFor(ARM64).program("gcc")}`;
    tool("cmake", ["-G", "Ninja", "-S", GOOGLETEST, "-B", build, ...compiler, c, ...flags]);
    tool("ninja", ["-C", build, "install"]);
  });
}

export function compileArm64Tests(): void {
  const gtest = `-DGTest_DIR=${googleTest()}/lib/cmake/GTest`;
  compile(ARM64, [], ["-DWALAHEAD_TESTS=ON", gtest]);
}
