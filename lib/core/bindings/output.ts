// native/addon/output.cc: files for the user.
import type { NativeJob } from "./runtime.js";

export interface OutputRequest {
  /** "-" is standard output. */
  path: string;
  kind: "report" | "plot" | "fio" | "metrics";
  inputs: string[];
}

export interface OutputBindings {
  /** Throws if it could not, or may not, be written. */
  checkOutput(request: OutputRequest): void;
  /** The file appears whole or not at all. Gives its size. */
  writeOutput(request: OutputRequest, text: string): NativeJob<number>;
}
