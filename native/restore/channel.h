// One call's conversation between the client and the supplier:
//
//   client                 supplier
//   kAsk  name  ─────────►
//               ◄───────── kWait, again and again, to show that it is alive; and kLog
//               ◄───────── kTake  path       answered by kTaken, which ends the call, or kNotTaken
//               ◄───────── kRun              answered by kRan, with the status and the costs
//               ◄───────── kAsRun, or kExit with a status, which end the call
//
// Only the client writes to %p, so nothing does once the server has ended it.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "walahead/base/file.h"

namespace walahead::restore {

struct Message {
  enum Kind : char {
    kAsk = 'A',
    kWait = 'W',
    kLog = 'L',
    kTake = 'T',
    kTaken = 'K',
    kNotTaken = 'N',
    kRun = 'R',
    kRan = 'O',
    kAsRun = 'D',
    kExit = 'X',
  };

  Kind kind;
  std::string text = "";
};

// The end of a Unix socket. Whatever goes wrong, the other side has gone.
//
// Its address is abstract, since pg_rewind cannot remove a socket that kill -9 has left in pg_wal.
// Any user can reach such an address, so each side deals only with its own.
class Channel {
 public:
  // Both give nothing on failure.
  static std::optional<Descriptor> Listen(const std::string& address);
  static std::optional<Channel> Connect(const std::string& address);
  // Nothing if nobody is waiting.
  static std::optional<Channel> Accept(const Descriptor& listener);
  static std::pair<Channel, Channel> Pair();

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
