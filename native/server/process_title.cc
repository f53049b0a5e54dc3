#include "server/process_title.h"

#include "walahead/base/text.h"

namespace walahead {
namespace {

std::optional<std::string_view> ActivityOf(std::string_view kind, std::string_view title) {
  const std::string mark = Concat(": ", kind);
  const size_t at = title.rfind(mark);
  if (!title.starts_with("postgres: ") || at == title.npos) return std::nullopt;
  const std::string_view rest = title.substr(at + mark.size());
  if (!rest.empty() && !rest.starts_with(' ')) return std::nullopt;
  // Version 13 pads the kind with spaces.
  return rest.substr(std::min(rest.find_first_not_of(' '), rest.size()));
}

std::string_view WordAfter(std::string_view words, std::string_view activity) {
  const std::string_view rest = activity.starts_with(words) ? activity.substr(words.size()) : "";
  return rest.substr(0, rest.find(' '));
}

}  // namespace

std::optional<StartupTitle> StartupTitle::Parse(std::string_view title) {
  const auto activity = ActivityOf("startup", title);
  if (!activity) return std::nullopt;
  // A user may be called "startup" too. In 14 the process is "performing" the last checkpoint.
  const std::string_view verb = WordAfter("", *activity);
  if (!verb.empty() && verb != "recovering" && verb != "waiting" && verb != "performing")
    return std::nullopt;
  const bool awaits_segment = activity->starts_with("waiting for ");
  const auto name = WordAfter(awaits_segment ? "waiting for " : "recovering ", *activity);
  return StartupTitle{SegmentId::Parse(name), awaits_segment, activity->ends_with("waiting")};
}

std::optional<ReceiverTitle> ReceiverTitle::Parse(std::string_view title) {
  const auto activity = ActivityOf("walreceiver", title);
  if (!activity) return std::nullopt;
  return ReceiverTitle{ParseLsn(WordAfter("streaming ", *activity)), activity->ends_with("idle")};
}

}  // namespace walahead
