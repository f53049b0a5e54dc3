#include "restore/setting.h"

#include <cstdlib>
#include <filesystem>

#include "cluster/data_directory.h"
#include "fetch/restore_command.h"
#include "server/restore_setting.h"
#include "walahead/base/error.h"

namespace walahead::restore {
void TakeCommandAsWritten(Options& options, const RecoverySettings* settings) {
  const std::optional<WrappedCommand> wrapped =
      settings != nullptr && settings->all
          ? WrappedCommand::In(ValueOf(*settings->all, "restore_command"))
          : std::nullopt;
  // The file may have been changed since the server read it.
  if (wrapped && options.command.starts_with(wrapped->intact)) {
    if (wrapped->other_reading) {
      options.other_way =
          "The quoting in restore_command can be read in two ways. This prints the line for the "
          "other: walahead-restore --other-reading --print-line " +
          std::filesystem::current_path().string();
    }
    if (!wrapped->arrives_whole && RestoreCommand(wrapped->command).has_placeholders()) {
      options.command = wrapped->command;
      return;
    }
  }
  if (options.is_split) {
    throw Error(ErrorCode::kBadInput,
                "it takes three arguments, %f %p \"COMMAND\"; put the whole command in double "
                "quotes. walahead-restore --print-line writes the setting for any command.");
  }
}

std::string LineFor(const Options& options) {
  // bin/walahead-restore says by what name it was run.
  const char* const launcher = std::getenv("WALAHEAD_RESTORE_PROGRAM");
  std::string program = WordForRestoreCommand(launcher != nullptr ? launcher : "walahead-restore");
  for (const std::string& flag : options.flags) program += " " + WordForRestoreCommand(flag);

  std::string command = *options.print_line;
  if (DataDirectory::IsOne(command)) {
    const std::string pgdata = command;
    command = ValueOf(ReadSettings(pgdata), "restore_command");
    if (command.empty()) {
      throw Error(
          ErrorCode::kNotFound, pgdata,
          " has no restore_command. Give --print-line the command itself, in single quotes.");
    }
  }
  if (const auto wrapped = WrappedCommand::In(command)) {
    if (options.other_reading && wrapped->other_reading)
      return SettingLine("restore_command",
                         WrapRestoreCommand(*wrapped->other_reading, wrapped->program));
    command = wrapped->Unwrapped();
  }
  if (!RestoreCommand(command).has_placeholders()) {
    throw Error(ErrorCode::kBadInput,
                "--print-line takes a data directory, or a command with both %f, the file to "
                "fetch, and %p, where to put it.");
  }
  return SettingLine("restore_command", WrapRestoreCommand(command, program));
}

}  // namespace walahead::restore
