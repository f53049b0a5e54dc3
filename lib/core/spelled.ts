import { addon } from "./addon.js";

/** For a message that names flags. In the library they become options, and the values stay as they are. */
export function spelled(parts: TemplateStringsArray, ...values: unknown[]): string {
  return String.raw({ raw: parts.map((part) => addon().spelled(part)) }, ...values);
}
