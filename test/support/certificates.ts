// Throw-away certificate authorities, for servers and clients that use TLS.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Makes NAME.crt and NAME.key in `folder` for two authorities, a server and the user "carded". */
export function makeCertificates(folder: string): void {
  const openssl = (args: string) =>
    execFileSync("openssl", args.split(" "), { cwd: folder, stdio: "pipe" });
  const make = (name: string, commonName: string, more = "") =>
    openssl(
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 " +
        `-keyout ${name}.key -out ${name}.crt -subj /CN=${commonName}${more}`,
    );
  const signed = " -CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE";
  make("root", "root");
  make("stranger", "stranger");
  make("server", "127.0.0.1", `${signed} -addext subjectAltName=DNS:localhost,DNS:*.shop.test`);
  make("client", "carded", signed);
  openssl("pkey -in client.key -aes256 -passout pass:hush -out locked.key");

  // clean.crl revokes nothing, and revoked.crl the server's certificate.
  writeFileSync(join(folder, "index"), "");
  writeFileSync(join(folder, "ca.cnf"), "[ca]\ndefault_ca=own\n[own]\ndatabase=index\n");
  const authority = "ca -config ca.cnf -cert root.crt -keyfile root.key -md sha256";
  openssl(`${authority} -gencrl -crldays 2 -out clean.crl`);
  openssl(`${authority} -revoke server.crt`);
  openssl(`${authority} -gencrl -crldays 2 -out revoked.crl`);
}
