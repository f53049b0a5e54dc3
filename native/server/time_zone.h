// The system's time zones. The C library has one zone for the whole process, which is our host's,
// so their files (RFC 8536) are read here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace walahead {

// How many seconds the zone's clocks are ahead of UTC at `moment`, in seconds since 1970. Nothing
// for a zone that the system does not have.
std::optional<int> UtcOffset(const std::string& zone, int64_t moment);

// In any letter case. Nothing if the system has no list of its zones.
std::optional<bool> IsTimeZone(const std::string& name);

// True also if the zone is not known here.
bool MayHaveAbbreviation(const std::string& zone, const std::string& abbreviation);

}  // namespace walahead
