// native/addon/runtime.cc: jobs, handles and errors.
import type { WalaheadError } from "../errors.js";

/** An opaque native object; see MakeHandle in native/addon/runtime.h. */
export type Handle = { readonly opaque: unique symbol };

export interface Progress {
  /** What is being done, in words for a person. */
  phase: string;
  done: number;
  /** In the same unit as `done`; 0 if unknown. */
  total: number;
}

/** Work on a native thread; see StartJob in native/addon/runtime.h. */
export interface NativeJob<Result> {
  result: Promise<Result>;
  poll(): Progress & { warnings: string[]; notes: string[] };
  cancel(): void;
}

export interface RuntimeBindings {
  setErrorClass(errorClass: typeof WalaheadError): void;
  nameOptions(): void;
  spelled(text: string): string;
  closeHandle(handle: Handle): void;
  shutdown(): void;
}
