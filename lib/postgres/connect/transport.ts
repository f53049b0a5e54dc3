// The socket to one server, and the encryption over it.

import { once } from "node:events";
import { connect, Socket } from "node:net";
import { addon } from "../../core/addon.js";
import { type Settings, SettingsError } from "./keywords.js";
import { type Endpoint, isSocket, socketName } from "./plan.js";
import { ALPN_PROTOCOL, wrapInTls } from "./tls.js";

/** Its length, and the code that stands in for a protocol version. */
const SSL_REQUEST = Buffer.from("0000000804d2162f", "hex");

function openLocal(endpoint: Endpoint, { requirepeer }: Settings): Socket {
  const fd = addon().connectLocal(socketName(endpoint));
  const socket = new Socket({ fd, readable: true, writable: true });
  const peer = requirepeer && addon().peerUser(fd);
  if (peer === requirepeer) return socket;
  socket.destroy();
  throw new SettingsError(`requirepeer is ${requirepeer}, but the server runs as ${peer}`);
}

function openTcp({ hostaddr, port }: Endpoint, { keepalives, keepalives_idle }: Settings): Socket {
  return connect({
    host: hostaddr,
    port,
    noDelay: true,
    keepAlive: Number(keepalives ?? 1) !== 0,
    keepAliveInitialDelay: Math.max(0, Number(keepalives_idle ?? 0)) * 1000,
  });
}

/** Whoever waits on the socket hears of an error. Between waits, one would end the process. */
const quietly = <S extends Socket>(socket: S): S => socket.on("error", () => {});

export class Transport {
  /** The outermost layer. Destroying the one beneath TLS would leave TLS open for ever. */
  socket: Socket;

  private constructor(socket: Socket) {
    this.socket = quietly(socket);
  }

  /** Each of `signals` destroys the socket, now or at any later time. */
  static async open(endpoint: Endpoint, settings: Settings, signals: AbortSignal[]) {
    for (const signal of signals) signal.throwIfAborted();
    const socket = (isSocket(endpoint) ? openLocal : openTcp)(endpoint, settings);
    const transport = new Transport(socket);
    const abort = () => transport.socket.destroy(new Error("the connection was aborted"));
    for (const signal of signals) {
      signal.addEventListener("abort", abort);
      socket.once("close", () => signal.removeEventListener("abort", abort));
    }
    if (socket.connecting) await once(socket, "connect");
    return transport;
  }

  /** Whether the server agrees to TLS. If not, the socket is still good without. */
  async offerTls(): Promise<boolean> {
    this.socket.write(SSL_REQUEST);
    await once(this.socket, "readable");
    // Anything after the one byte was sent before encryption began, perhaps by someone else.
    const answer = String(this.socket.read());
    if (answer === "S" || answer === "N") return answer === "S";
    throw new Error("it did not answer a request for TLS as PostgreSQL does");
  }

  async startTls(host: string, settings: Settings): Promise<void> {
    const secure = quietly(wrapInTls(this.socket, host, settings));
    this.socket = secure;
    await once(secure, "secureConnect");
    if (settings.sslnegotiation === "direct" && secure.alpnProtocol !== ALPN_PROTOCOL) {
      throw new Error("what answered sslnegotiation=direct is not PostgreSQL 17 or later");
    }
  }
}
