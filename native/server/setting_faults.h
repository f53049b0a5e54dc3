// Settings with which a server refuses to start, among those that bear on recovery.
#pragma once

#include <string>
#include <vector>

#include "server/config_file.h"

namespace walahead {

// Each names the file and the line, the fault, and what to write instead.
std::vector<std::string> FindSettingFaults(const Settings& settings, int version);

}  // namespace walahead
