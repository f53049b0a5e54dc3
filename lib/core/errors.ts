/** Why an operation failed. Later versions may add codes, but keep these. */
export type ErrorCode =
  /** The `signal` was aborted. */
  | "ABORTED"
  /** The native addon is not built, or cannot be loaded on this platform. */
  | "ADDON_UNAVAILABLE"
  /** A file is not what it should be, or a line in it cannot be understood. */
  | "BAD_INPUT"
  /** The object was used after `close()`. */
  | "CLOSED"
  /** The restore command gave a file only once. The message says where that file is kept. */
  | "FILE_USED_UP"
  /** A system call failed. */
  | "IO"
  /** The input is compressed in a way that cannot be read here. */
  | "MISSING_CODEC"
  /** libpq, or the optional packages that draw charts, are not installed. */
  | "MISSING_PACKAGE"
  /** The inputs belong to different clusters. */
  | "MIXED_CLUSTERS"
  /** There is too little disk space or memory. */
  | "NO_SPACE"
  /** A path does not exist, or holds nothing to work on. */
  | "NOT_FOUND"
  /** A policy of the caller's own threw, gave no valid answer, or could not be loaded. */
  | "POLICY_FAILED"
  /** The operation would be unsafe or meaningless in this state; nothing was changed. */
  | "REFUSED"
  /** The restore command could not be run, was killed, or left it unknown where the WAL ends. */
  | "RESTORE_FAILED"
  /** The server could not be reached, or a query failed. */
  | "SERVER"
  /** The input comes from a version or a build that is not supported. */
  | "UNSUPPORTED"
  /** The WAL is invalid at a point that has valid WAL after it. */
  | "WAL_DAMAGED"
  /** A segment is missing before others that are present. */
  | "WAL_MISSING"
  /** The server would not start, or not finish its recovery, so there is no time to predict. */
  | "WILL_NOT_OPEN";

/** A failure caused by input or by the system. Misuse is a `TypeError` or a `RangeError`. */
export class WalaheadError extends Error {
  override readonly name = "WalaheadError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** @internal */
export const refusal = (message: string): WalaheadError => new WalaheadError("REFUSED", message);

/** @internal */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Undefined if it throws.
 * @internal
 */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
