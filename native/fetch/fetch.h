// One run of the restore command. A thread waits for it and judges its file, so the owner never
// waits for the archive or for the disk.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/file.h"
#include "fetch/fetch_process.h"

namespace walahead {

struct FetchOutcome {
  enum class Kind {
    kFetched,
    // Status 1 to 125, or no file: to the server, the archive does not have it.
    kAbsent,
    // Status 0, but the file is empty, or was turned down.
    kUnusable,
    // A higher status or a signal, at which the server would stop.
    kBroken,
  };

  Kind kind = Kind::kAbsent;
  // What went wrong and what the command printed, to follow "the restore command for X".
  std::string failure;
  // The command's own time, without the check.
  double seconds = 0;
};

// Makes a fetched file ready for use, or says why it will not do. Runs on any thread, and may
// outlive the fetcher.
using FetchCheck =
    std::function<std::optional<std::string>(const std::string& name, const std::string& path)>;

class Fetch {
 public:
  // `wakeup` is an eventfd, which is written when the result is in.
  Fetch(std::string name, FetchProcess process, FetchCheck check,
        std::shared_ptr<const Descriptor> wakeup);
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;

  // Removes its folder, unless the command is still running: that is then left to finish as a
  // stray.
  ~Fetch();

  const std::string& name() const { return name_; }
  std::string path() const { return process_.folder() + "/" + name_; }
  FetchProcess& process() { return process_; }
  const FetchProcess& process() const { return process_; }

  // Nothing while it runs. It is given only once.
  std::optional<FetchOutcome> TakeResult();

 private:
  const std::string name_;
  FetchProcess process_;
  std::future<FetchOutcome> result_;
};

}  // namespace walahead
