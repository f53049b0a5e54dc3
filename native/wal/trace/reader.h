#pragma once

#include <memory>

#include "wal/parsed_source.h"

namespace walahead {

// Whether the input begins as a trace does, of any version.
bool IsTrace(const ByteInput& input);

std::unique_ptr<RecordSource> OpenTrace(const ByteInput& input, const SourceOptions& options,
                                        Task& task);

}  // namespace walahead
