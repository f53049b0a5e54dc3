// What walahead-restore says of itself, in a file of its spool.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "walahead/base/file.h"

namespace walahead {

// By name; RestoreStatus in lib/core/bindings/monitor.ts explains each figure.
using SpoolStatus = std::map<std::string, std::optional<double>>;

inline std::optional<double> FigureOf(const SpoolStatus& status, const std::string& name) {
  const auto found = status.find(name);
  return found == status.end() ? std::nullopt : found->second;
}

// Nothing unless walahead-restore is at work. `latest` stands in for a torn read.
std::optional<SpoolStatus> ReadSpoolStatus(const std::string& pgdata,
                                           const std::optional<SpoolStatus>& latest);

// Rewritten in place, at one length: a rename would make ext4 flush it, and a full disk refuse it.
class SpoolStatusFile {
 public:
  explicit SpoolStatusFile(const std::string& path)
      : file_(File::Open(path, O_WRONLY | O_CREAT, 0640)) {}

  void Publish(const SpoolStatus& status, double now);

 private:
  const File file_;
  std::string written_;
  double written_at_ = 0;
};

}  // namespace walahead
