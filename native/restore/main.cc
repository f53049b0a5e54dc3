// walahead-restore: a restore_command that proves the end of the WAL, and fetches ahead of the
// server.
#include <csignal>
#include <cstdio>
#include <cstring>
#include <vector>

#include "restore/client.h"
#include "restore/log.h"
#include "restore/setting.h"
#include "restore/supplier.h"

int main(int argc, char** argv) {
  using namespace walahead::restore;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  // The command may hold a key, and any user can read the arguments of our processes.
  for (char* argument : std::span(argv + 1, argv + argc))
    std::fill_n(argument, std::strlen(argument), 0);
  // Only by itself: to the server, status 0 with no file is the end of the WAL.
  if (arguments.size() == 1 && (arguments[0] == "--help" || arguments[0] == "-h")) {
    std::fwrite(kHelp.data(), 1, kHelp.size(), stdout);
    return 0;
  }
  // If this were ignored, the command's status would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  try {
    const Options options = ParseOptions(arguments);
    if (!options.print_line) ExitLike(Restore(options));
    std::puts(LineFor(options).c_str());
    return 0;
  } catch (const std::exception& error) {
    Log(error.what());
    return kStopServer;
  }
}
