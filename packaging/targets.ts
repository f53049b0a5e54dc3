// The hosts that the packages are for.

/** That of RHEL 8. */
export const OLDEST_GLIBC = "2.28";
/** Where the .deb and the .rpm put the bundle. */
export const INSTALLED_AT = "/usr/lib/walahead";

/** One architecture, as each tool spells it. */
export interface Target {
  node: string;
  gnu: string;
  conda: string;
  debian: string;
  elf: string;
}

export const X64: Target = {
  node: "x64",
  gnu: "x86_64",
  conda: "linux-64",
  debian: "amd64",
  elf: "X86-64",
};
export const ARM64: Target = {
  node: "arm64",
  gnu: "aarch64",
  conda: "linux-aarch64",
  debian: "arm64",
  elf: "AArch64",
};
export const TARGETS = [X64, ARM64];
