// Asking and telling the kernel's page cache about a file.
#pragma once

#include <cstdint>
#include <span>

#include "base/file.h"

namespace walahead {

// Sets flags[i] if all of the `unit` bytes at offset + i * unit are cached. `unit` is a power of
// two, and `offset` a multiple of it. False if the kernel will not tell, as for a file that the
// caller neither owns nor may write.
bool QueryResidency(const File& file, uint64_t offset, size_t unit, std::span<uint8_t> flags);

// Starts reading the range into the cache. The kernel silently cuts one request to the device's
// limit (BlockDevice::advice_bytes), so this asks for `step` bytes at a time.
void AdviseWillNeed(const File& file, uint64_t offset, uint64_t bytes, uint64_t step);

// These two are safe on the files of a running server. The kernel reports a failed write to
// whoever waits for it, and a descriptor that is opened later hears nothing of one that has been
// reported; the server relies on hearing. So they never wait, and they ignore refusals.
void StartWriteBack(const File& file, uint64_t offset, uint64_t bytes);
void DropClean(const File& file, uint64_t offset, uint64_t bytes);

// Writes the range's dirty pages back, since the kernel drops only clean ones, and then drops it.
// A length of 0 means to the end of the file.
void EvictFromCache(const File& file, uint64_t offset = 0, uint64_t bytes = 0);

}  // namespace walahead
