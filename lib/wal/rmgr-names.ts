import { addon } from "../core/addon.js";

let names: (string | null)[] | undefined;

/** By id, with null for one that is not in use. */
export function rmgrNames(): readonly (string | null)[] {
  names ??= addon().rmgrNames();
  return names;
}
