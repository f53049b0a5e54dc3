/** Writes an LSN as PostgreSQL does: `0/14A9C830`. */
export function formatLsn(lsn: bigint): string {
  if (typeof lsn !== "bigint")
    throw new TypeError(`lsn must be a bigint, not of type ${typeof lsn}`);
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}

/** Undefined if the text is not an LSN. */
export function parseLsn(text: string): bigint | undefined {
  const match = /^([0-9a-f]{1,8})\/([0-9a-f]{1,8})$/i.exec(text.trim());
  return match ? (BigInt(`0x${match[1]}`) << 32n) | BigInt(`0x${match[2]}`) : undefined;
}

export const earlierOf = (a: bigint, b: bigint): bigint => (a < b ? a : b);
