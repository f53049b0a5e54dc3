// native/addon/output.cc: files for the user.
import type { NativeJob } from "./runtime.js";

export interface OutputBindings {
  /** The file appears whole or not at all. Gives its size. */
  writeOutput(path: string, text: string): NativeJob<number>;
}
