// How much may be read ahead when the user has not said. A page is charged to the cgroup that read
// it, so our own limits count, and the server's do not.
#pragma once

#include <cstdint>
#include <string>

namespace walahead {

// What the page cache could hold without pushing out anything but other cached pages. /proc and the
// cgroups are looked for under `root`, and `process` is an id or "self".
uint64_t FreeMemory(const std::string& root = "", const std::string& process = "self");

// What it could take without pushing out anything at all.
uint64_t UnusedMemory();

// A quarter of free memory, in whole megabytes. The rest is for the pages that redo writes, and for
// those that queries use. Where memory is small it is up to half, or reads would hardly merge.
uint64_t DefaultMaxCache(uint64_t free_bytes = FreeMemory());

// What the whole host has yet to write to its disks. The most there could be, if that is hidden.
uint64_t DirtyBytes();

}  // namespace walahead
