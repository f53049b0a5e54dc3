// A restore command or a connection string may hold a key, so the command line shows neither.

const SECRET_FLAGS = ["--dsn", "--restore-command"];

/** Any user can read a process's arguments, for as long as it runs. */
export function hideSecretArguments(): void {
  const given = process.argv.slice(1);
  const shown = given.map((argument, index) => {
    if (SECRET_FLAGS.includes(given[index - 1] ?? "")) return "*";
    const flag = SECRET_FLAGS.find((each) => argument.startsWith(`${each}=`));
    return flag ? `${flag}=*` : argument;
  });
  if (shown.some((argument, index) => argument !== given[index]))
    process.title = ["walahead", ...shown.slice(1)].join(" ");
}

/** A mistyped flag is quoted with its value. */
export const withoutValue = (complaint: string): string =>
  complaint.replace(/(unknown option '(?:--[\w-]*|-.)).*'/s, "$1'");
