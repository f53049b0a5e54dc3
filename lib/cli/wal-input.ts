import type { WalInput } from "../wal/input.js";

/** The <wal> argument of a command that reads it only once, where "-" is standard input. */
export function walOrStdin(paths: string[]): WalInput {
  return paths.length === 1 && paths[0] === "-" ? process.stdin : paths;
}
