// A real sshd on loopback, with keys of its own, which every `ssh` of the host reaches.

import { join } from "node:path";
import { type Child, waitFor } from "../harness/postgres/index.js";
import { freePort, type Host, TOOLS } from "./host.js";

export async function serveSsh(host: Host, ...settings: string[]): Promise<Child> {
  const port = await freePort();
  const user = (await host.run("id -un")).trim();
  await host.run(`rm -f host_key user_key
    for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
    echo "loopback $(cat host_key.pub)" > known_hosts`);
  const server = host.write(
    "sshd_config",
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${host.home}/host_key`,
    `AuthorizedKeysFile ${host.home}/user_key.pub`,
    "AuthenticationMethods publickey",
    "PidFile none",
    ...settings,
    // The temporary folder above the key is writable by all.
    "StrictModes no",
    `SetEnv ${Object.entries(host.env)
      .map(([name, value]) => `${name}=${value}`)
      .join(" ")}`,
  );
  const client = host.write(
    "ssh_config",
    "HostName 127.0.0.1",
    `Port ${port}`,
    "HostKeyAlias loopback",
    `UserKnownHostsFile ${host.home}/known_hosts`,
    `IdentityFile ${host.home}/user_key`,
    "BatchMode yes",
    // The default takes much longer.
    "KexAlgorithms curve25519-sha256",
  );
  // An sshd that is not root's lets in only its own user, so that one stands for "barman" too.
  host.addCommand("ssh", "/usr/bin/ssh", "-F", client, "-l", user);
  const sshd = host.start(`${join(TOOLS, "usr/sbin/sshd")} -D -e -f ${server}`);
  await waitFor("sshd", () => {
    if (!sshd.running) throw new Error(sshd.stderr);
    return sshd.stderr.includes("Server listening");
  });
  return sshd;
}
