// The WAL's block references as a trace for libCacheSim, in its format oracleGeneral.
#pragma once

#include <string>
#include <vector>

#include "walahead/storage/storage.h"
#include "walahead/wal/source.h"

namespace walahead {

struct CacheTraceResult {
  int version = 0;
  Lsn start = 0;
  EndOfWal end;
  uint64_t records = 0;
  uint64_t requests = 0;
  uint64_t objects = 0;
  uint64_t bytes = 0;
  // An object's id is its block, plus 2^32 times its fork's number here, counted from 1.
  std::vector<RelationFork> forks;
};

// `output` appears whole or not at all.
CacheTraceResult WriteCacheTrace(SourceOptions options, const std::string& output, Task& task);

}  // namespace walahead
