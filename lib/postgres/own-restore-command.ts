// A cluster's restore_command, made fit to run for a reader that the user has not given one.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { shellWord } from "../core/format.js";

export type OwnCommand = { command: string } | { command?: undefined; whyNot: string };

/** The program, its flags, and the arguments before the command that it wraps. */
const WRAPPER = /(?:"[^"]*walahead-restore"|\S*walahead-restore)\s.*?%p["']?\s+(?:%r\s+)?/s;
/** A server asks for some files twice, so few commands use theirs up. These would. */
const CONSUMES =
  /(?:^|[\s;&|(/"'])(?:mv|rm|unlink)\s+(?![^;&|]*%p[.\w-])|--remove-source|archivecleanup/;
const HINT = "This is the cluster's own restore_command; --wal DIR reads its archive instead";

/** walahead-restore would start to supply a server that is not there. */
function unwrapped(setting: string): string {
  const match = WRAPPER.exec(setting);
  if (!match) return setting;
  const inner = setting.slice(match.index + match[0].length).replaceAll("%%", "%");
  return `${setting.slice(0, match.index)}sh -c ${inner}`;
}

/** These keep a queue or a spool that belongs to the server. */
const withoutPrefetching = (command: string): string =>
  command
    .replace(/\s--archive-async\b\S*/g, " --no-archive-async")
    .replace(/(barman-wal-restore\b.*?)\s(?:--parallel|-p)[ =]\d+/, "$1");

/** The server's %p is relative, so a command may put the data directory before it. Ours is whole. */
const withWholePath = (command: string): string => command.replace(/[^\s"'<>=]*\/%p/g, "%p");

const CHECK_FOLDER =
  '[ -w "$(dirname %p)" ] || { echo "the cluster\'s owner cannot enter TMPDIR"; exit 126; }; ';

/** Root must not run what the cluster's owner can write. The fetch's two folders let that user in. */
const asOwner = (uid: number, gid: number): string =>
  `to=$(dirname %p) && chgrp ${gid} "$to" "$to/.." && chmod 1770 "$to" && chmod 710 "$to/.." && ` +
  `umask 077 && HOME=$(getent passwd ${uid} | cut -d: -f6) && groups=\${HOME:+--init-groups} && ` +
  `setpriv --reuid ${uid} --regid ${gid} \${groups:---clear-groups} `;

/** It runs as the server would run it: in the data directory, and as that folder's owner. */
export function ownRestoreCommand(pgdata: string, setting: string): OwnCommand {
  const command = withWholePath(withoutPrefetching(unwrapped(setting)));
  if (CONSUMES.test(command)) return { whyNot: "it may remove what it fetches" };
  if (!/%f/.test(command) || !/%p/.test(command)) return { whyNot: "it lacks %f or %p" };
  const { uid, gid } = statSync(pgdata);
  const us = process.geteuid?.();
  if (us !== uid && us !== 0) return { whyNot: "it is for the data directory's owner to run" };
  const folder = shellWord(resolve(pgdata)).replaceAll("%", "%%");
  const run = `cd ${folder} && ${us === uid ? "" : asOwner(uid, gid)}sh -c ${shellWord(CHECK_FOLDER + command)}`;
  return { command: `${run}; s=$?; [ $s -le 125 ] || echo ${shellWord(HINT)}; exit $s` };
}
