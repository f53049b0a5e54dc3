// The restore_command that runs another command through walahead-restore: writing it, and finding
// out what its author meant.
//
// The server's shell reads the line before walahead-restore does. Between double quotes it expands
// $ and backticks, and removes some backslashes, so the command may not arrive as it was written.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace walahead {

// The setting that gives `command` unchanged to walahead-restore. `program` may have flags after
// it.
std::string WrapRestoreCommand(std::string_view command, std::string_view program);

// One word to the shell, after the server has expanded its % signs.
std::string WordForRestoreCommand(std::string_view text);

struct WrappedCommand {
  // Nothing unless the setting runs walahead-restore with %f, %p and a command.
  static std::optional<WrappedCommand> In(std::string_view setting);

  // The same setting without walahead-restore.
  std::string Unwrapped() const;

  // The setting up to its %f, and the part of that before the program, such as "envdir /etc/wal-g
  // ".
  std::string program;
  std::string prefix;
  // The plain restore_command that was wrapped.
  std::string command;
  // Whether walahead-restore is given just that. If not, what it is given begins with `intact`.
  bool arrives_whole = true;
  std::string intact;
  // Set if its backslashes or its $ may be meant for the outer shell, or may belong to the command
  // itself. `command` is the likelier of the two.
  std::optional<std::string> other_reading;
};

}  // namespace walahead
