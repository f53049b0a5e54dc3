// Connects to Unix sockets. Node cannot tell who is at the other end of one, and Node 20 pads an
// abstract name with zeros, which makes it another name than the server's.
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>

#include "addon/bindings.h"
#include "addon/runtime.h"
#include "base/error.h"
#include "base/file.h"

namespace walahead::addon {
namespace {

Error Failure(int error_number = errno) {
  return Error(ErrorCode::kIo, std::generic_category().message(error_number));
}

// `name` is a path, or "@" and an abstract name.
Descriptor Connect(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (name.size() >= sizeof address.sun_path) throw Failure(ENAMETOOLONG);
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());

  // This never waits: a Unix socket either has room in its backlog or refuses.
  Descriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (end.fd() < 0 || connect(end.fd(), reinterpret_cast<sockaddr*>(&address), length) != 0) {
    throw Failure();
  }
  return end;
}

// A server that was given a relative folder may have a socket whose whole path fits no address.
Descriptor ConnectAtAnyDepth(const std::string& name) {
  if (name.size() < sizeof(sockaddr_un::sun_path) || name.starts_with('@')) return Connect(name);
  const Descriptor file(open(name.c_str(), O_PATH | O_CLOEXEC));
  if (file.fd() < 0) throw Failure();
  return Connect(Concat("/proc/self/fd/", file.fd()));
}

Napi::Value ConnectLocal(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), ConnectAtAnyDepth(FromJs<std::string>(info[0], "name")).Release());
}

Napi::Value PeerUser(const Napi::CallbackInfo& info) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(FromJs<int>(info[0], "fd"), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    throw Failure();
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  getpwuid_r(peer.uid, &entry, strings.data(), strings.size(), &found);
  return ToJs(info.Env(),
              found != nullptr ? std::string(found->pw_name) : Concat("uid ", peer.uid));
}

}  // namespace

void ExportSocket(Napi::Object exports) {
  Export(exports, "connectLocal", ConnectLocal);
  Export(exports, "peerUser", PeerUser);
}

}  // namespace walahead::addon
