#include "restore/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace walahead::restore {
namespace {

constexpr size_t kMaxMessageBytes = 8192;

std::optional<Descriptor> OpenSocket(const std::string& path, decltype(connect) attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor opened(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (attach(opened.fd(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return std::nullopt;
  return opened;
}

bool Readable(int fd, double seconds) {
  pollfd event{fd, POLLIN, 0};
  return poll(&event, 1, static_cast<int>(seconds * 1000)) > 0;
}

}  // namespace

std::optional<Descriptor> Channel::Listen(const std::string& path) {
  std::optional<Descriptor> listener = OpenSocket(path, bind);
  if (!listener || listen(listener->fd(), SOMAXCONN) != 0) return std::nullopt;
  return listener;
}

std::optional<Channel> Channel::Connect(const std::string& path) {
  std::optional<Descriptor> connected = OpenSocket(path, connect);
  return connected ? std::optional(Channel(std::move(*connected))) : std::nullopt;
}

std::optional<Channel> Channel::Accept(const Descriptor& listener) {
  const int fd = accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  return fd < 0 ? std::nullopt : std::optional(Channel(Descriptor(fd)));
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
