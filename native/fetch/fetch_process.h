// The process of one fetch, and the private folder that it writes in.
//
// The folder names the process, so whoever comes after a fetcher that was killed can find the
// fetches that it left running.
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
  // `parent`, or else to `destination`. The caller reaps it. Unless the file `permit` is there once
  // the process is on record, it fails without running.
  static FetchProcess Start(const RestoreCommand& command, const std::string& name,
                            const std::string& parent, const std::string& destination,
                            const std::string& permit);

  // One for each folder under `parent`, whether or not its process is still there.
  static std::vector<FetchProcess> FindAll(const std::string& parent);

  const ProcessId& id() const { return id_; }
  const std::string& folder() const { return folder_; }
  std::string log_path() const { return folder_ + "/output"; }

  uint64_t ReceivedBytes() const;
  // Of it and its descendants.
  uint64_t ResidentBytes() const;
  // Whether its folder has a segment other than `name`, at any depth.
  bool HasOtherSegments(const std::string& name) const;

 private:
  FetchProcess(std::string folder, ProcessId id) : folder_(std::move(folder)), id_(id) {}

  std::string folder_;
  ProcessId id_;
};

// Returns once all of them and their descendants have gone, within a second and a half after
// `grace_seconds`. Tools keep shared files that one killed in mid-write leaves broken, so they get
// that long to finish.
void EndProcesses(std::vector<ProcessId> processes, double grace_seconds);

// The same for the fetches under `parent` that nobody looks after. Their folders are removed.
void EndStrays(const std::string& parent, double grace_seconds);

}  // namespace walahead
