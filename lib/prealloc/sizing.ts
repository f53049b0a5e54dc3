// How many segments to make, whether they fit, and whether they are worth making.
import { statfsSync } from "node:fs";
import { refusal, WalaheadError } from "../core/errors.js";
import { formatBytes, plural } from "../core/format.js";
import { MB, sizeText } from "../core/units.js";

/** Sizes are in bytes. */
export interface WalSettings {
  minWalSize: number;
  maxWalSize: number;
  /** Where that was set, in words for a message. */
  maxWalSizeSource: string;
  walInitZero: boolean;
  fsync: boolean;
}

/** Left free so that the server can still start and checkpoint, even on a small volume. */
const HEADROOM_BYTES = 16 * MB;

/** By the magic number that statfs gives. */
const COPY_ON_WRITE = new Map([
  [0x2fc12fc1, "ZFS"],
  [0x9123683e, "Btrfs"],
  [0xca451a4e, "bcachefs"],
]);
const TMPFS = 0x01021994;

/** `size` rounded up to segments, though never past max_wal_size. */
export function segmentsWanted(
  size: number | undefined,
  segmentSize: number,
  { minWalSize, maxWalSize, maxWalSizeSource }: WalSettings,
  warn: (message: string) => void,
): number {
  const limit = `max_wal_size, which is ${sizeText(maxWalSize)} (${maxWalSizeSource})`;
  if (size !== undefined && size > maxWalSize) {
    throw refusal(
      `${sizeText(size)} is more than ${limit}. No checkpoint ever trims unused segments, so ` +
        "ask for less, or raise max_wal_size first.",
    );
  }
  const wanted = Math.ceil((size ?? minWalSize) / segmentSize);
  const most = Math.floor(maxWalSize / segmentSize);
  if (wanted > most) warn(`stopping at ${plural(most, "segment")}: more would exceed ${limit}.`);
  return Math.min(wanted, most);
}

/** `freedFirst` is space that the caller is about to give back. */
export function requireSpace(walFolder: string, bytes: number, freedFirst = 0): void {
  const { bavail, bsize } = statfsSync(walFolder);
  const free = bavail * bsize + freedFirst;
  if (bytes <= 0 || bytes + HEADROOM_BYTES <= free) return;
  throw new WalaheadError(
    "NO_SPACE",
    `too little free space in ${walFolder}: the segments need ${formatBytes(bytes)} and ` +
      `${formatBytes(HEADROOM_BYTES)} must stay free, but there is only ${formatBytes(free)}. ` +
      "Ask for less, or free some space.",
  );
}

/** Why a reserve would hardly help, if so. `fileSystem` is the type that statfs gives. */
export function littleToGain(
  { walInitZero, fsync }: Pick<WalSettings, "walInitZero" | "fsync">,
  fileSystem: number | undefined,
): string | undefined {
  const because = (reason: string) => `there is little to gain: ${reason}.`;
  const copyOnWrite = COPY_ON_WRITE.get(fileSystem ?? 0);
  if (!walInitZero && copyOnWrite) {
    return because(
      `wal_init_zero is off, and ${copyOnWrite} is copy-on-write, so it allocates anew at every write`,
    );
  }
  if (fileSystem === TMPFS) return because("pg_wal is in memory, where new segments are cheap");
  if (!fsync) return because("fsync is off, and syncing is most of what a new segment costs");
  if (!walInitZero) return because("wal_init_zero is off, so the server does not fill segments");
  return undefined;
}
