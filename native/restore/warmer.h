// Reads the data pages that the spooled WAL will need, on a thread of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/task.h"
#include "base/types.h"

namespace walahead::restore {

class Warmer {
 public:
  // Where replay is, and the timeline that it aims for.
  struct Aim {
    Lsn position;
    Timeline timeline;

    friend bool operator==(const Aim&, const Aim&) = default;
  };

  struct Account {
    uint64_t blocks = 0;
    // When it last had to read one.
    std::optional<double> last_read;
  };

  explicit Warmer(std::string pgdata) : pgdata_(std::move(pgdata)), thread_([this] { Run(); }) {}
  ~Warmer();

  // With nothing it lets go of its memory and files.
  void SetAim(std::optional<Aim> aim);
  void WalArrived();

  Account account() const;
  // Why it first had to begin again. It is given only once.
  std::optional<std::string> TakeFirstFailure();

 private:
  std::optional<Aim> aim() const;
  void Run();
  void Follow(Aim first);
  void AwaitNews(std::optional<double> seconds = std::nullopt);

  const std::string pgdata_;
  Task task_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Aim> aim_;
  bool news_ = false;
  Account account_;
  std::optional<std::string> failure_;
  bool has_failed_ = false;
  std::thread thread_;
};

}  // namespace walahead::restore
