// One run of the restore command. A thread waits for it and judges its file, so the owner never
// waits for the archive or for the disk.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "fetch/fetch_process.h"
#include "fetch/outcome.h"
#include "walahead/base/file.h"

namespace walahead {

// Waits for a child that runs the command. Only the outcome's status and costs are set.
FetchOutcome AwaitCommand(pid_t pid);

// Sets the outcome's kind from its status, and from whether there is a file at `path`.
void JudgeExit(FetchOutcome& outcome, const std::string& path);

// Looks into the file, if there is one, and amends the outcome. Runs on any thread, and may outlive
// the fetcher.
using FetchCheck =
    std::function<void(const std::string& name, const std::string& path, FetchOutcome& outcome)>;

class Fetch {
 public:
  // A file that comes to `destination` is moved to path(). `wakeup` is an eventfd, which is written
  // when the result is in.
  Fetch(std::string name, const RestoreCommand& command, FetchProcess process,
        const std::string& destination, FetchCheck check, std::shared_ptr<const Descriptor> wakeup);
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;

  // Removes its folder, unless the command is still running: that is then left as a stray.
  ~Fetch();

  const std::string& name() const { return name_; }
  std::string path() const { return process_.folder() + "/" + name_; }
  const FetchProcess& process() const { return process_; }

  // Whether more of the file has come since the last call.
  bool HasProgressed();
  void MeasureMemory();

  // Nothing while it runs. It is given only once.
  std::optional<FetchOutcome> TakeResult();

 private:
  const std::string name_;
  const FetchProcess process_;
  std::future<FetchOutcome> result_;
  uint64_t received_bytes_ = 0;
  uint64_t memory_bytes_ = 0;
};

}  // namespace walahead
