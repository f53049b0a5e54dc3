// The user's shell command for fetching one file, with PostgreSQL's placeholders.
#pragma once

#include <string>
#include <string_view>

namespace walahead {

// The shell keeps the statuses above this for a command that it could not run, or that was killed.
inline constexpr int kHighestOrdinaryStatus = 125;

// Never put its text in a message: it may hold a password.
class RestoreCommand {
 public:
  // As %r, this lets a command delete nothing from the archive.
  static constexpr std::string_view kNoRestartPoint = "000000000000000000000000";

  // A cluster's own command runs as its server would run it: in `pgdata`, as that folder's owner,
  // and with a %p that is relative to it.
  explicit RestoreCommand(std::string text, std::string pgdata = "")
      : text_(std::move(text)), pgdata_(std::move(pgdata)) {}

  // Empty for a command that runs where we do, and as we do.
  const std::string& pgdata() const { return pgdata_; }

  // Whether both %f and %p stand in it.
  bool has_placeholders() const;

  // Replaces %f, %p, %r and %%. As in the server, nothing is quoted.
  std::string Expand(std::string_view name, std::string_view path,
                     std::string_view restart_point = kNoRestartPoint) const;

  // What the command has printed, less any part of its own text that may be a key: a value after
  // =, : or a flag such as --password, or a word of letters and digits. Paths stay, since they are
  // what is most often wrong.
  std::string Censored(std::string output) const;

 private:
  std::string text_;
  std::string pgdata_;
};

// No quoting is right in every place where %p may stand, so we only give paths that need none.
bool MeansNothingToShell(std::string_view path);

}  // namespace walahead
