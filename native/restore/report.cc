#include "restore/report.h"

#include <unistd.h>

#include <cstdio>

#include "base/text.h"

namespace walahead::restore {
namespace {

constexpr size_t kStatusBytes = 512;
constexpr double kLeastIntervalSeconds = 0.1;
// lib/supply/spool-status.ts relies on this.
constexpr double kReportEverySeconds = 5;

std::string Decimal(double value, int places) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*f", places, value);
  return text;
}

}  // namespace

std::string Report::Summary() const {
  return Concat(
      "supplied ", served, " segments",
      fetch_seconds ? Concat(", each fetched in about ", Decimal(*fetch_seconds, 2), " s") : "",
      "; the server waited ", Decimal(wait_seconds, 1), " s in all for ", waits, " of them, and ",
      warmed_blocks, " data pages were read ahead for it");
}

std::string Report::Json() const {
  return Concat(R"({"window":)", window, R"(,"ready":)", ready, R"(,"running":)", running,
                R"(,"jobs":)", jobs, R"(,"spoolBytes":)", spool_bytes, R"(,"fetches":)", fetches,
                R"(,"failedFetches":)", failed_fetches, R"(,"fetchSeconds":)",
                fetch_seconds ? Decimal(*fetch_seconds, 3) : "null", R"(,"served":)", served,
                R"(,"ownRuns":)", own_runs, R"(,"waits":)", waits, R"(,"waitSeconds":)",
                Decimal(wait_seconds, 3), R"(,"warmedBlocks":)", warmed_blocks, "}");
}

StatusFile::StatusFile(const std::string& path)
    : file_(File::Open(path, O_WRONLY | O_CREAT, 0640)) {}

void StatusFile::Publish(const Report& report, double now) {
  if (now - written_at_ < kLeastIntervalSeconds) return;
  std::string text = report.Json();
  text.resize(kStatusBytes - 1, ' ');
  text += '\n';
  if (text == written_ && now - written_at_ < kReportEverySeconds) return;
  // Recovery does not depend on this, so a failure only means another try.
  written_ = pwrite(file_.fd(), text.data(), text.size(), 0) > 0 ? text : "";
  written_at_ = now;
}

}  // namespace walahead::restore
