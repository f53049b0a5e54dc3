#include "server/libpq.h"

#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <sstream>
#include <vector>

#include "walahead/base/file.h"

namespace walahead {
namespace {

constexpr char kLibpqFile[] = "libpq.so.5";

// Node exports an OpenSSL of its own, which libpq must not mix with the one that it was built for.
// But with deep binding it would also pass over a malloc that the host has replaced.
int LibpqBinding() {
  void* libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  return dlsym(RTLD_DEFAULT, "malloc") == dlsym(libc, "malloc") ? RTLD_DEEPBIND : RTLD_LOCAL;
}

// Empty unless `program` lies in the bin folder of an installation that has one.
std::filesystem::path LibpqBeside(const std::filesystem::path& program) {
  std::error_code missing;
  const auto prefix = std::filesystem::canonical(program, missing).parent_path().parent_path();
  return missing ? "" : std::filesystem::canonical(prefix / "lib" / kLibpqFile, missing);
}

// The server's user writes postmaster.opts, and must not choose the code that root runs.
bool OnlyWeCanChange(std::filesystem::path path) {
  for (; path.has_relative_path(); path = path.parent_path()) {
    const auto status = StatIfPossible(path);
    if (!status || (status->st_uid != 0 && status->st_uid != geteuid())) return false;
    const bool is_sticky = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX) != 0;
    if ((status->st_mode & (S_IWGRP | S_IWOTH)) != 0 && !is_sticky) return false;
  }
  return true;
}

std::vector<std::string> LibpqCandidates(const std::string& pgdata) {
  if (const char* chosen = getenv("WALAHEAD_LIBPQ")) return {chosen};
  std::vector<std::string> files{kLibpqFile};
  const std::string started = pgdata.empty() ? "" : ReadKernelFile(pgdata + "/postmaster.opts");
  const std::string beside_server =
      LibpqBeside(started.substr(0, std::min(started.find(" \""), started.find('\n'))));
  if (OnlyWeCanChange(beside_server)) files.push_back(beside_server);
  std::istringstream folders(getenv("PATH") != nullptr ? getenv("PATH") : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.starts_with('/')) files.push_back(LibpqBeside(folder + "/psql"));
  }
  return files;
}

}  // namespace

const Libpq& Libpq::Load(const std::string& pgdata) {
  static std::mutex mutex;
  static const Libpq* loaded = nullptr;
  const std::lock_guard lock(mutex);
  if (loaded != nullptr) return *loaded;
  const char* const chosen = getenv("WALAHEAD_LIBPQ");
  const Error missing(
      ErrorCode::kMissingPackage, "SQL needs PostgreSQL's client library, ", kLibpqFile,
      ", which was not found. Install libpq5 (Debian, Ubuntu, SUSE) or libpq (RHEL), ",
      chosen != nullptr ? Concat("and correct or unset WALAHEAD_LIBPQ, which names ", chosen, ".")
                        : "or set WALAHEAD_LIBPQ to its path.");
  for (const std::string& file : LibpqCandidates(pgdata)) {
    if (file.empty()) continue;
    const SharedLibrary library(file, LibpqBinding(), missing);
    if (library.is_open()) return *(loaded = new Libpq(library));
  }
  throw Error(missing);
}

}  // namespace walahead
