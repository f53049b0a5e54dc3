// Completion for bash, zsh and fish. The scripts hold all that they offer, and so start no Node.

import type { Command, Option } from "commander";
import {
  type Offer,
  offerForArgument,
  offerForOption,
  optionsOf,
  takesValue,
} from "./definitions.js";

/** The script for a program, which may have no subcommands. */
export type Completion = (program: Command, subcommands: Command[]) => string;

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
const spellings = ({ short, long }: Option): string[] => [short ?? [], long ?? []].flat();
const namesOf = (commands: Command[]): string[] => commands.map((command) => command.name());
const functionFor = (program: Command): string => `_${program.name().replaceAll("-", "_")}`;

function bashReply(offer: Offer): string {
  if (offer === undefined) return ":";
  if (Array.isArray(offer)) return `offer=(-W ${quoted(offer.join(" "))})`;
  return `offer=(${offer === "folders" ? "-d" : "-f"}); compopt -o filenames`;
}

/** Cases for "$previous,$word". */
function bashCases(command: Command, first: Offer, later: Offer): string[] {
  const options = optionsOf(command);
  return [
    ...options.filter(takesValue).map((option) => {
      const patterns = spellings(option).map((flag) => `${flag},*`);
      return `${patterns.join("|")}) ${bashReply(offerForOption(option))} ;;`;
    }),
    `*,-*) ${bashReply(options.flatMap(({ long }) => long ?? []))} ;;`,
    `${command.name()},*|*/${command.name()},*) ${bashReply(first)} ;;`,
    `*) ${bashReply(later)} ;;`,
  ];
}

export const bashCompletion: Completion = (program, subcommands) => {
  const branch = (pattern: string, cases: string[]) =>
    `  ${pattern}) case $previous,$word in\n    ${cases.join("\n    ")}\n  esac ;;`;
  const names = subcommands.length > 0 ? namesOf(subcommands) : undefined;
  const branches = subcommands.map((command) => {
    const offers = command.registeredArguments.map(offerForArgument);
    return branch(command.name(), bashCases(command, offers[0], offers.at(-1)));
  });
  if (names) branches.push(`  help) ${bashReply(names)} ;;`);
  return `${functionFor(program)}() {
  local word=$2 previous=$3 command='' offer=()
  ((COMP_CWORD > 1)) && command=\${COMP_WORDS[1]}
  # bash splits --flag=value into three words.
  [[ $previous == = ]] && previous=\${COMP_WORDS[COMP_CWORD - 2]}
  case $command in
${[...branches, branch("*", bashCases(program, names, undefined))].join("\n")}
  esac
  COMPREPLY=()
  ((\${#offer[@]} == 0)) || mapfile -t COMPREPLY < <(compgen "\${offer[@]}" -- "$word")
}
complete -F ${functionFor(program)} ${program.name()}
`;
};

function zshAction(offer: Offer): string {
  if (Array.isArray(offer)) return `(${offer.join(" ")})`;
  return offer === undefined ? " " : offer === "folders" ? "_files -/" : "_files";
}

function zshArguments(command: Command, ...more: string[]): string {
  const escaped = (text: string) => text.replace(/[\\[\]:]/g, "\\$&");
  const options = optionsOf(command).flatMap((option) => {
    const about = `[${escaped(option.description)}]`;
    const value = `:${option.name()}:${zshAction(offerForOption(option))}`;
    return spellings(option).map((flag) =>
      takesValue(option) ? `*${flag}=${about}${value}` : `${flag}${about}`,
    );
  });
  const positional = command.registeredArguments.map(
    (it) => `${it.variadic ? "*" : ""}:${it.name()}:${zshAction(offerForArgument(it))}`,
  );
  return ["_arguments", ...[...options, ...positional, ...more].map(quoted)].join(" \\\n    ");
}

export const zshCompletion: Completion = (program, subcommands) => {
  const head = `#compdef ${program.name()}\n`;
  if (subcommands.length === 0) return `${head}${zshArguments(program)}\n`;
  const summaries = subcommands.map((it) => quoted(`${it.name()}:${it.summary()}`));
  return `${head}local -a subcommands=(\n  ${summaries.join("\n  ")}\n)
if ((CURRENT == 2)); then
  ${zshArguments(program, ":command:{_describe command subcommands}")}
  return
fi
shift words
((CURRENT--))
case $words[1] in
${subcommands.map((it) => `  ${it.name()}) ${zshArguments(it)} ;;`).join("\n")}
  help) _describe command subcommands ;;
esac
`;
};

const fishQuoted = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;

function fishOffer(offer: Offer): string {
  if (offer === undefined) return "-f";
  if (offer === "files") return "-F";
  return `-f -a ${fishQuoted(offer === "folders" ? "(__fish_complete_directories)" : offer.join(" "))}`;
}

function fishRules(command: Command): string[] {
  const options = optionsOf(command).map((option) => {
    const value = takesValue(option) ? ` -r ${fishOffer(offerForOption(option))}` : "";
    return `-l ${option.name()}${value} -d ${fishQuoted(option.description)}`;
  });
  return [...options, ...command.registeredArguments.map(offerForArgument).map(fishOffer)];
}

export const fishCompletion: Completion = (program, subcommands) => {
  const when = (condition: string) => (rule: string) => `-n ${fishQuoted(condition)} ${rule}`;
  const names = subcommands.map((it) => `-a ${it.name()} -d ${fishQuoted(it.summary())}`);
  const own = [...fishRules(program), ...names];
  const rules = [
    "-f",
    ...(subcommands.length > 0 ? own.map(when("__fish_use_subcommand")) : own),
    ...subcommands.flatMap((it) =>
      fishRules(it).map(when(`__fish_seen_subcommand_from ${it.name()}`)),
    ),
  ];
  return rules.map((rule) => `complete -c ${program.name()} ${rule}\n`).join("");
};
