#include "server/spool_status.h"

#include <unistd.h>

#include <cmath>
#include <iomanip>
#include <sstream>

#include "base/clock.h"
#include "cluster/data_directory.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

constexpr size_t kSpoolStatusBytes = 512;
constexpr double kLeastPublishSeconds = 0.1;
// It is written this often even with nothing new, so an older one is a dead process's.
constexpr double kRepublishSeconds = 5;
constexpr double kStaleSeconds = 3 * kRepublishSeconds;

}  // namespace

std::optional<SpoolStatus> ReadSpoolStatus(const std::string& pgdata,
                                           const std::optional<SpoolStatus>& latest) {
  const std::string path = Concat(pgdata, "/pg_wal/", kSpoolFolder, "/status.json");
  const auto file = StatIfPossible(path);
  if (!file || WallSeconds() - SecondsOf(file->st_mtim) > kStaleSeconds) return std::nullopt;
  std::istringstream json(ReadKernelFile(path));
  SpoolStatus status;
  std::string name;
  for (char mark = 0; json >> mark;) {
    if (mark == '}') return status;
    json >> std::quoted(name) >> mark;
    std::optional<double>& figure = status[name];
    if (json.peek() == 'n') {
      json.ignore(std::string_view("null").size());
    } else {
      json >> figure.emplace();
    }
  }
  return latest;
}

void SpoolStatusFile::Publish(const SpoolStatus& status, double now) {
  if (now - written_at_ < kLeastPublishSeconds) return;
  std::ostringstream json;
  json.precision(15);
  for (const auto& [name, figure] : status) {
    json << (json.tellp() == 0 ? '{' : ',') << std::quoted(name) << ':';
    figure ? json << std::round(*figure * 1000) / 1000 : json << "null";
  }
  std::string text = json.str() + "}";
  text.resize(kSpoolStatusBytes - 1, ' ');
  text += '\n';
  if (text == written_ && now - written_at_ < kRepublishSeconds) return;
  // Recovery does not depend on this, so a failure only means another try.
  written_ = pwrite(file_.fd(), text.data(), text.size(), 0) > 0 ? text : "";
  written_at_ = now;
}

}  // namespace walahead
