// TLS by libpq's rules, which are not Node's: no authority is trusted unless a file names it, and
// the certificate's name matters only to verify-full.

import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { isIP, type Socket } from "node:net";
import { join } from "node:path";
import { type ConnectionOptions, connect, type SecureVersion, type TLSSocket } from "node:tls";
import { type Settings, SettingsError } from "./keywords.js";
import { inHome } from "./user-files.js";

export const ALPN_PROTOCOL = "postgresql";
const PEM_LIST = /-+BEGIN X509 CRL.+?END X509 CRL-+/gs;
/** Where Debian, Red Hat, SUSE and Alpine keep the authorities that OpenSSL trusts. */
const SYSTEM_ROOTS = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

function revocationLists({ sslcrl, sslcrldir }: Settings): string[] {
  const usual = inHome(".postgresql/root.crl");
  if (!sslcrl && !sslcrldir && !existsSync(usual)) return [];
  const hashed = sslcrldir && existsSync(sslcrldir) ? readdirSync(sslcrldir) : [];
  const paths = [
    ...(sslcrl ? [sslcrl] : sslcrldir ? [] : [usual]),
    ...hashed.filter((name) => /\.r\d+$/.test(name)).map((name) => join(sslcrldir ?? "", name)),
  ];
  // Node takes only the first list of each text.
  const lists = paths
    .filter(existsSync)
    .flatMap((path) => readFileSync(path, "utf8").match(PEM_LIST) ?? []);
  if (lists.length > 0) return lists;
  throw new SettingsError(
    `there is no revocation list (sslcrl) in ${sslcrl || sslcrldir || usual}`,
  );
}

/** Where there is a root certificate, every sslmode checks against it. */
function trust(settings: Settings): ConnectionOptions {
  const { sslrootcert, sslmode } = settings;
  const path =
    sslrootcert === "system"
      ? (process.env.SSL_CERT_FILE ?? SYSTEM_ROOTS.find(existsSync) ?? "the system's store")
      : sslrootcert || inHome(".postgresql/root.crt");
  if (existsSync(path)) {
    return { rejectUnauthorized: true, ca: readFileSync(path), crl: revocationLists(settings) };
  }
  if (!sslmode?.startsWith("verify")) return { rejectUnauthorized: false };
  throw new SettingsError(`sslmode=${sslmode} needs a root certificate (sslrootcert) in ${path}`);
}

function clientCertificate({ sslcert, sslkey, sslpassword, sslcertmode }: Settings) {
  const certificate = sslcert || inHome(".postgresql/postgresql.crt");
  if (sslcertmode === "disable" || !existsSync(certificate)) return {};
  const key = sslkey || inHome(".postgresql/postgresql.key");
  const { uid, mode } = statSync(key);
  // Root may share a key with a group.
  if (mode & (uid === 0 ? 0o037 : 0o077)) {
    throw new Error(`the key ${key} is refused while others have access to it (chmod 600)`);
  }
  return { cert: readFileSync(certificate), key: readFileSync(key), passphrase: sslpassword };
}

/** The common name counts only where no alternative name is of the host's kind. */
function isCertificateOf(host: string, certificate: X509Certificate): boolean {
  if (!isIP(host)) return certificate.checkHost(host, { partialWildcards: false }) !== undefined;
  const subject = certificate.subjectAltName?.includes("IP Address:") ? "never" : "always";
  return (certificate.checkIP(host) ?? certificate.checkHost(host, { subject })) !== undefined;
}

/** Begins the handshake over `socket`, which the result then owns. */
export function wrapInTls(socket: Socket, host: string, settings: Settings): TLSSocket {
  const { sslmode, sslsni = "1" } = settings;
  return connect({
    socket,
    servername: sslsni[0] === "1" && !isIP(host) ? host : undefined,
    ALPNProtocols: [ALPN_PROTOCOL],
    minVersion: (settings.ssl_min_protocol_version || "TLSv1.2") as SecureVersion,
    maxVersion: (settings.ssl_max_protocol_version || undefined) as SecureVersion | undefined,
    ...trust(settings),
    ...clientCertificate(settings),
    checkServerIdentity: (_, { raw }) =>
      sslmode !== "verify-full" || isCertificateOf(host, new X509Certificate(raw))
        ? undefined
        : new Error(`the server's certificate is not for "${host}"`),
  });
}
