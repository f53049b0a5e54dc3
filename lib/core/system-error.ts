import { getSystemErrorMap } from "node:util";
import { type ErrorCode, WalaheadError } from "./errors.js";

const MISSING: [ErrorCode, string] = ["NOT_FOUND", " Check the path."];
const FULL: [ErrorCode, string] = ["NO_SPACE", " Free some space, and try again."];
const DENIED: [ErrorCode, string] = ["IO", " Run as a user with access to it, such as its owner."];
const REMEDIES: Record<string, [ErrorCode, string]> = {
  ENOENT: MISSING,
  ENOTDIR: MISSING,
  ENOSPC: FULL,
  EDQUOT: FULL,
  EACCES: DENIED,
  EPERM: DENIED,
};

/** Whether node:fs failed with one of these codes, such as "ENOENT". */
export function hasErrno(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? "");
}

/**
 * A failure of node:fs as a `WalaheadError`; any other error as it is. `path` stands in for calls
 * on a descriptor, whose errors name no file.
 */
export function asSystemError(error: unknown, path = "a file"): unknown {
  const failure = error as NodeJS.ErrnoException;
  if (!(error instanceof Error) || failure.syscall === undefined) return error;
  const [code, remedy] = REMEDIES[failure.code ?? ""] ?? ["IO", ""];
  const reason = getSystemErrorMap().get(failure.errno ?? 0)?.[1] ?? failure.code;
  const message = `could not ${failure.syscall} ${failure.path ?? path}: ${reason}.${remedy}`;
  return new WalaheadError(code, message, { cause: error });
}
