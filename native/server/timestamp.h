// A time as the server reads it, for the forms that leave no doubt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace walahead {

// Microseconds since 1970, for a time with the year first. `zone` is for one that names none.
std::optional<uint64_t> ParseTimestamp(const std::string& text, const std::string& zone);

// True only where it is certain that the server refuses this as its recovery_target_time. It checks
// that before it has loaded any abbreviation, so "CEST" and "Z" are refused, though SQL takes them.
// Those of `own_zone` may pass.
bool IsRefusedAsTarget(const std::string& text, const std::string& own_zone);

// "2031-07-01 12:00:00.250000+00"
std::string FormatTimestamp(int64_t microseconds);

}  // namespace walahead
