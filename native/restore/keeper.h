// Starts the background process, under a keeper that does nothing else.
//
// A postmaster that is process 1 inherits every orphan, and takes the bad exit of one for a
// backend's crash. So the only orphan that it gets from us is the keeper, which always exits with
// 0. The keeper adopts the orphans of fetches, starts the supplier again if that dies, and in the
// end leaves no process and no file behind.
#pragma once

#include "restore/options.h"
#include "restore/recovery.h"
#include "restore/spool.h"

namespace walahead::restore {

// The caller has one thread, and has locked the spool. Calls can be made as soon as this returns.
void StartKeeper(const Options& options, const Recovery& recovery, const Spool& spool);

}  // namespace walahead::restore
