// Compiles the addon and walahead-restore against the oldest glibc, for either architecture.

import { availableParallelism } from "node:os";
import { join } from "node:path";
import { ROOT } from "./runtime-files.js";
import { OLDEST_GLIBC, type Target } from "./targets.js";
import { fromCondaForge, isInstalled, tool } from "./tools.js";

export const WORK = join(ROOT, "build-packages");

export interface Toolchain {
  prefix: string;
  sysroot: string;
  /** Such as g++ or strip. */
  program(name: string): string;
  /** What makes CMake use it. */
  cmakeFlags: string[];
}

export function toolchainFor({ node, gnu, conda }: Target): Toolchain {
  const packages = [`gxx_impl_${conda}=14`, `sysroot_${conda}=${OLDEST_GLIBC}`];
  const prefix = fromCondaForge(`gcc-${node}`, ...packages);
  const zlib = fromCondaForge(`zlib-${node}`, "--platform", conda, "zlib");
  const triple = `${gnu}-conda-linux-gnu`;
  const program = (name: string) => join(prefix, "bin", `${triple}-${name}`);
  const linkFlags = [
    // conda-forge's own specs would write the prefix into each binary's search path.
    "-specs=builtin.specs",
    // An old host's C++ library lacks C++20, so ours is linked in.
    "-static-libstdc++ -static-libgcc",
    "-Wl,-z,relro,-z,now",
  ].join(" ");
  const settings = {
    CMAKE_SYSTEM_NAME: "Linux",
    CMAKE_SYSTEM_PROCESSOR: gnu,
    CMAKE_CXX_COMPILER: program("g++"),
    CMAKE_CXX_COMPILER_LAUNCHER: isInstalled("ccache") ? "ccache" : "",
    // The code is then what binding.gyp makes, which is what the benchmarks measure.
    CMAKE_BUILD_TYPE: "None",
    CMAKE_CXX_FLAGS: "-O2 -fvisibility=hidden",
    CMAKE_EXE_LINKER_FLAGS: linkFlags,
    CMAKE_MODULE_LINKER_FLAGS: `${linkFlags} -Wl,--version-script=${ROOT}packaging/addon.map`,
    CMAKE_SKIP_RPATH: "ON",
    ZLIB_ROOT: zlib,
  };
  const cmakeFlags = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  return { prefix, sysroot: join(prefix, triple, "sysroot"), program, cmakeFlags };
}

/** Brings `goals`, or else everything, up to date, and returns the folder that holds them. */
export function compile(target: Target, goals: string[], flags: string[] = []): string {
  const folder = join(WORK, target.node);
  const parts = ["-DWALAHEAD_ADDON=ON", "-DWALAHEAD_TESTS=OFF"];
  const all = [...toolchainFor(target).cmakeFlags, ...parts, ...flags];
  const env = { ...process.env, CCACHE_BASEDIR: ROOT, CCACHE_NOHASHDIR: "1" };
  tool("cmake", ["-G", "Ninja", "-S", ROOT, "-B", folder, ...all], { env });
  const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL ?? `${availableParallelism()}`;
  tool("ninja", ["-C", folder, "-j", jobs, "-k", "0", ...goals], { env });
  return folder;
}
