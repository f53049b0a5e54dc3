export const KB = 1024;
export const MB = 1024 * KB;
export const GB = 1024 * MB;
export const TB = 1024 * GB;

/** A page of a relation. */
export const BLOCK_BYTES = 8 * KB;

/** As postgresql.conf would have it: in the largest unit that divides it. */
export function sizeText(bytes: number): string {
  const unit = Object.entries({ TB, GB, MB, kB: KB }).find(([, n]) => bytes > 0 && bytes % n === 0);
  return unit ? `${bytes / unit[1]}${unit[0]}` : `${bytes}B`;
}
