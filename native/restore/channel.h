// One call's conversation between the client and the background process:
//
//   client                       background process
//   kAsk  name  ───────────────►
//               ◄─────────────── kWait, again and again, to show that it is alive
//               ◄─────────────── kTake  path                    the file is ready
//           or  ◄─────────────── kRun, or kRunAfterOthers       no fetch runs, and none will start
//   kGot, kGotUnfinished, or kFailed with the status ►
//               ◄─────────────── kDone, or one of the answers above once more
//
// kLog may come at any point. Only the client touches %p, and only it makes a run that can fail.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace walahead::restore {

struct Message {
  enum Kind : char {
    kAsk = 'A',
    kWait = 'W',
    kLog = 'L',
    kTake = 'T',
    kRun = 'R',
    // Fetches have run since the client's last run, and may have left something in the tool's
    // cache.
    kRunAfterOthers = 'O',
    kGot = 'G',
    kGotUnfinished = 'U',
    kFailed = 'F',
    kDone = 'D',
  };

  Kind kind;
  std::string text = "";
};

// The end of a Unix socket. Whatever goes wrong, the other side has gone.
class Channel {
 public:
  // Both give nothing on failure.
  static std::optional<Descriptor> Listen(const std::string& path);
  static std::optional<Channel> Connect(const std::string& path);
  // Nothing if nobody is waiting.
  static std::optional<Channel> Accept(const Descriptor& listener);

  int fd() const { return socket_.fd(); }

  void Send(const Message& message) const;
  // Whether Receive would return at once.
  bool Ready() const;
  // Nothing if the other side has gone, or stays silent for that long.
  std::optional<Message> Receive(double seconds) const;

 private:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  Descriptor socket_;
};

}  // namespace walahead::restore
