import { addon } from "./addon.js";
import type { Handle } from "./bindings/runtime.js";

export function closeHandle(handle: Handle): void {
  addon().closeHandle(handle);
}

/** An object that holds native memory, files or threads until it is closed. */
export abstract class NativeObject implements Disposable {
  /** @internal */
  protected readonly handle: Handle;

  /** @internal */
  protected constructor(handle: Handle) {
    this.handle = handle;
  }

  /** Frees the native object. Closing twice is harmless; any other use throws `CLOSED`. */
  close(): void {
    closeHandle(this.handle);
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
