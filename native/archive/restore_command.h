// Fetches files from an archive with the user's shell command, several at once, into a private
// folder that goes when this object does.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/task.h"

namespace walahead {

// For one thread.
class RestoreCommand {
 public:
  enum class State { kRunning, kFetched, kAbsent };

  RestoreCommand(std::string command, Task& task);
  ~RestoreCommand();

  // Starts fetching the file, unless that has been done. That a file is absent is believed for a
  // few seconds. Throws if the command cannot be run or is killed, as the server would stop too.
  State Fetch(const std::string& name, bool wait);

  // Where a fetched file is.
  std::string PathOf(const std::string& name) const { return folder_.path() + "/" + name; }

  // Why an absent file is so: the exit status, and the last line that the command printed.
  const std::string& FailureOf(const std::string& name) const { return fetches_.at(name).failure; }

  // Stops fetching, and removes, every segment but these. That bounds the folder's size.
  void KeepOnly(const std::vector<std::string>& segments);

 private:
  struct Attempt {
    State state = State::kRunning;
    pid_t pid = 0;
    double ended = 0;
    std::string failure;
  };

  std::string Substitute(const std::string& name) const;
  pid_t Spawn(const std::string& name) const;
  void Reap(const std::string& name, Attempt& attempt);
  void Discard(const std::string& name, const Attempt& attempt) const;

  const std::string command_;
  Task& task_;
  const TemporaryFolder folder_;
  const File folder_file_;
  std::map<std::string, Attempt> fetches_;
};

}  // namespace walahead
