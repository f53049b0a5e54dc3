#include "restore/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "walahead/base/error.h"

namespace walahead::restore {
namespace {

constexpr size_t kMaxMessageBytes = 32768;
constexpr int kSocketType = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;

std::optional<Descriptor> OpenSocket(const std::string& name, decltype(connect) attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Descriptor opened(socket(AF_UNIX, kSocketType, 0));
  if (attach(opened.fd(), reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + length) != 0) {
    return std::nullopt;
  }
  return opened;
}

bool IsOurUser(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

bool Readable(int fd, double seconds) {
  pollfd event{fd, POLLIN, 0};
  return poll(&event, 1, static_cast<int>(seconds * 1000)) > 0;
}

}  // namespace

std::optional<Descriptor> Channel::Listen(const std::string& address) {
  std::optional<Descriptor> listener = OpenSocket(address, bind);
  if (!listener || listen(listener->fd(), SOMAXCONN) != 0) return std::nullopt;
  return listener;
}

std::optional<Channel> Channel::Connect(const std::string& address) {
  std::optional<Descriptor> connected = OpenSocket(address, connect);
  if (!connected || !IsOurUser(*connected)) return std::nullopt;
  return Channel(std::move(*connected));
}

std::optional<Channel> Channel::Accept(const Descriptor& listener) {
  Descriptor accepted(accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!IsOurUser(accepted)) return std::nullopt;
  return Channel(std::move(accepted));
}

std::pair<Channel, Channel> Channel::Pair() {
  int ends[2];
  if (socketpair(AF_UNIX, kSocketType, 0, ends) != 0) throw SystemError("make", "a socket");
  return {Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1]))};
}

void Channel::Send(const Message& message) const {
  const std::string packet = static_cast<char>(message.kind) + message.text;
  send(fd(), packet.data(), packet.size(), MSG_NOSIGNAL);
}

bool Channel::Ready() const { return Readable(fd(), 0); }

std::optional<Message> Channel::Receive(double seconds) const {
  if (!Readable(fd(), seconds)) return std::nullopt;
  char packet[kMaxMessageBytes];
  const ssize_t size = recv(fd(), packet, sizeof packet, 0);
  if (size <= 0) return std::nullopt;
  return Message{static_cast<Message::Kind>(packet[0]), std::string(packet + 1, size - 1)};
}

}  // namespace walahead::restore
