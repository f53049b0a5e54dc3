// The process of one fetch, and the private folder that it writes in.
//
// The folder names the process, so whoever comes after a fetcher that was killed can find the
// fetches that it left running. A fetch is let finish: tools keep shared files that one killed in
// mid-write leaves broken. Only one that has hung is ended.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "fetch/restore_command.h"

namespace walahead {

class FetchProcess {
 public:
  // Runs the command in a process group of its own, to fetch `name` into a new folder under
  // `parent`. The caller reaps it. To a successor it has hung after `patience_seconds` of quiet.
  // Unless the file `permit` is there once the process is on record, it fails without running.
  static FetchProcess Start(const RestoreCommand& command, const std::string& name,
                            const std::string& parent, double patience_seconds,
                            const std::string& permit);

  // Removes the folders under `parent` whose fetches have ended, and returns the others.
  static std::vector<FetchProcess> FindStrays(const std::string& parent);

  const ProcessId& id() const { return id_; }
  const std::string& folder() const { return folder_; }
  std::string log_path() const { return folder_ + "/output"; }
  double patience_seconds() const { return patience_seconds_; }

  // Whether the fetched file has begun to arrive.
  bool receiving() const { return ReceivedBytes() > 0; }

  // Whether, as far as these calls have seen, nothing has arrived for that long.
  bool QuietFor(double seconds);

  // Asks it to end, and when called again a little later, kills it.
  void End();
  bool was_ended() const { return asked_to_end_.has_value(); }

 private:
  FetchProcess(std::string folder, ProcessId id, double patience_seconds);
  uint64_t ReceivedBytes() const;

  std::string folder_;
  ProcessId id_;
  double patience_seconds_;
  uint64_t received_bytes_ = 0;
  double quiet_since_;
  std::optional<double> asked_to_end_;
};

// Returns once none is running. Those that hang are ended.
void AwaitAll(std::vector<FetchProcess> processes);

// The same for the fetches under `parent` that nobody looks after.
inline void AwaitStrays(const std::string& parent) { AwaitAll(FetchProcess::FindStrays(parent)); }

}  // namespace walahead
