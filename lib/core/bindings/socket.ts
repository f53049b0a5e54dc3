// native/addon/socket.cc: Unix sockets.

export interface SocketBindings {
  /** `name` is a path, or "@" and an abstract name. The caller owns the descriptor. */
  connectLocal(name: string): number;
  /** Who runs the process at the other end. */
  peerUser(fd: number): string;
}
