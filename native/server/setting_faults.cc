#include "server/setting_faults.h"

#include <algorithm>
#include <functional>

#include "cluster/releases.h"
#include "server/timestamp.h"
#include "walahead/base/text.h"
#include "walahead/base/types.h"

namespace walahead {
namespace {

struct Rule {
  std::string_view name;
  // Null for a setting that takes any text, which may then be a secret.
  std::function<bool(const std::string&)> accepts = nullptr;
  std::string wanted = "";
};

Rule Boolean(std::string_view name) {
  return {name, [](const std::string& value) { return ParseBool(value).has_value(); }, "on or off"};
}

Rule Integer(std::string_view name, int least, int most, Unit unit = {}) {
  return {name,
          [=](const std::string& value) {
            const std::optional<int> number = ParseInt(value, unit);
            return number >= least && number <= most;
          },
          unit.is_time     ? "a time such as '5min'"
          : unit.bytes > 0 ? Concat("a size such as '", least * unit.bytes / 1024,
                                    "kB' or '16MB', in that letter case")
                           : Concat("a number from ", least, " to ", most)};
}

Rule OneOf(std::string_view name, std::string wanted, std::vector<std::string> choices) {
  return {name,
          [choices = std::move(choices)](const std::string& value) {
            return std::ranges::count(choices, LowerCase(value)) > 0;
          },
          std::move(wanted)};
}

bool IsLsn(const std::string& value) {
  constexpr size_t kMostDigits = 8;
  const size_t slash = value.find('/');
  return ParseLsn(value) && slash <= kMostDigits && value.size() - slash - 1 <= kMostDigits;
}

std::vector<Rule> RulesOf(const Release& release, const std::string& zone) {
  constexpr int kMostBackends = (1 << 18) - 1;
  constexpr size_t kLongestName = 63;
  const std::string own_zone = release.knows_own_abbreviations && !zone.empty() ? zone : "UTC";
  std::vector<Rule> rules = {
      {"recovery_target",
       [](const std::string& value) { return value.empty() || value == "immediate"; },
       "'immediate', or name the target in recovery_target_time, _lsn, _xid or _name"},
      {"recovery_target_lsn",
       [](const std::string& value) { return value.empty() || IsLsn(value); },
       "an LSN such as '0/14A9C830'"},
      {"recovery_target_name",
       [](const std::string& value) { return value.size() <= kLongestName; },
       "a name of up to 63 bytes"},
      {"recovery_target_time",
       [own_zone](const std::string& value) {
         return value.empty() || !IsRefusedAsTarget(value, own_zone);
       },
       "a date and time with a number for the zone, such as '2031-07-01 12:00:00+02'"},
      {"recovery_target_xid"},
      {"recovery_target_timeline"},
      {"recovery_end_command"},
      {"restore_command"},
      {"primary_slot_name",
       [](const std::string& value) {
         return value.size() <= kLongestName &&
                value.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == value.npos;
       },
       "a name of lower-case letters, digits and underscores"},
      Boolean("recovery_target_inclusive"),
      OneOf("recovery_target_action", "pause, promote or shutdown",
            {"pause", "promote", "shutdown"}),
      Integer("recovery_min_apply_delay", 0, INT32_MAX, {.is_time = true}),
      Boolean("hot_standby"),
      Boolean("fsync"),
      Integer("shared_buffers", 16, INT32_MAX / 2, {kBlockSize}),
      Integer("maintenance_io_concurrency", 0, 1000),
      Integer("max_connections", 1, kMostBackends),
      Integer("max_worker_processes", 0, kMostBackends),
      Integer("max_wal_senders", 0, kMostBackends),
      Integer("max_prepared_transactions", 0, kMostBackends),
      Integer("max_locks_per_transaction", 10, INT32_MAX)};
  if (release.has_trigger_file) rules.push_back({"promote_trigger_file"});
  if (release.has_syncfs)
    rules.push_back(OneOf("recovery_init_sync_method", "fsync or syncfs", {"fsync", "syncfs"}));
  if (release.has_prefetcher) {
    rules.push_back(OneOf("recovery_prefetch", "on, off or try",
                          {"on", "off", "try", "true", "false", "yes", "no", "1", "0"}));
    rules.push_back(Integer("wal_decode_buffer_size", 64 << 10, (1 << 30) - 1, {1}));
  }
  return rules;
}

// We do not know every setting, but we know all that are named like these. Some are left from older
// versions.
bool IsAboutRecovery(std::string_view name) {
  return name.find('.') == name.npos &&
         (name.starts_with("recovery") || name.starts_with("restore") ||
          name.ends_with("trigger_file") || name == "wal_keep_segments" ||
          name.find("_target_") != name.npos || name == "wal_decode_buffer_size" ||
          name == "standby_mode" || name == "pause_at_recovery_target");
}

// Even an empty setting counts, if it comes after the target.
std::optional<std::string> FindSecondTarget(const Settings& settings) {
  std::vector<const Settings::value_type*> targets;
  for (const std::string_view kind : {"", "_lsn", "_name", "_time", "_xid"}) {
    const auto found = settings.find(Concat("recovery_target", kind));
    if (found != settings.end()) targets.push_back(&*found);
  }
  std::ranges::stable_sort(targets, {}, [](const auto* each) { return each->second.order; });
  const auto first =
      std::ranges::find_if(targets, [](const auto* each) { return !each->second.value.empty(); });
  if (targets.end() - first < 2) return std::nullopt;
  const auto& [name, setting] = *first[1];
  return Concat(setting.source, ": ", name, " follows ", first[0]->first, " (",
                first[0]->second.source,
                "), and there may be only one recovery target. Remove one of the two lines.");
}

}  // namespace

std::vector<std::string> FindSettingFaults(const Settings& settings, int version) {
  const std::vector<Rule> rules = RulesOf(ReleaseOf(version), ValueOf(settings, "timezone"));
  std::vector<std::string> faults;
  for (const auto& [name, setting] : settings) {
    const auto rule = std::ranges::find(rules, name, &Rule::name);
    if (rule == rules.end() && IsAboutRecovery(name)) {
      faults.push_back(Concat(setting.source, ": PostgreSQL ", version, " has no setting ", name,
                              ". Correct the name, or remove the line."));
    } else if (rule != rules.end() && rule->accepts && !rule->accepts(setting.value)) {
      faults.push_back(Concat(setting.source, ": it refuses ", SettingLine(name, setting.value),
                              ". Give ", rule->wanted, "."));
    }
  }
  if (auto fault = FindSecondTarget(settings)) faults.push_back(std::move(*fault));
  return faults;
}

}  // namespace walahead
