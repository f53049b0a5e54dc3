// Reads what psql takes as --dbname: a URI, `keyword=value` pairs, or a database's name.
//
// A URL parser will not do: libpq's URIs may list several hosts, or give a port and no host, and
// "+" is no space in them. A mistake may have split a password, so no complaint quotes a value.

import { checkValues, isKeyword, isSecret, type Settings, SettingsError } from "./keywords.js";

type Pair = [keyword: string, value: string];

const URI = /^postgres(?:ql)?:\/\/(?:([^@/]*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s;
const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([^:[]*))(?::(.*))?$/s;
const PAIR = /\s*([^\s=]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(?!')((?:[^\s\\]|\\.?)*))/gsy;

function decode(part: string): string {
  try {
    if (!part.includes("%00")) return decodeURIComponent(part);
  } catch {}
  throw new SettingsError('the URI has a "%" that encodes no character; write "%" itself as %25');
}

function splitAt(separator: string, text: string): [string, string | undefined] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}

function queryPair(parameter: string): Pair {
  const [keyword, value] = splitAt("=", parameter);
  if (value === undefined || value.includes("=")) {
    throw new SettingsError('each parameter of the URI needs one "="; write any other as %3D');
  }
  // JDBC's spelling, which libpq takes too.
  return parameter === "ssl=true" ? ["sslmode", "require"] : [decode(keyword), decode(value)];
}

function pairsOfUri([uri, login = "", hosts = "", dbname = "", query]: RegExpExecArray): Pair[] {
  // Part of such a password would be taken for a host or a database, and be shown as one.
  if (login.includes("?") || (uri.split(":").length > 2 && `${hosts}${dbname}`.includes("@"))) {
    throw new SettingsError('the URI is ambiguous; write "@" as %40, "/" as %2F and "?" as %3F');
  }
  const [user, password = ""] = splitAt(":", login);
  const places = hosts.split(",").map((place) => {
    const [whole, inBrackets, name, port = ""] = HOST_AND_PORT.exec(place) ?? [];
    if (whole === undefined) throw new SettingsError("the URI has a malformed IPv6 address");
    return { host: inBrackets ?? name, port };
  });
  const host = places.map((place) => place.host).join();
  const port = places.map((place) => place.port).join();
  return [
    ...Object.entries({ user, password, host, port, dbname })
      .filter(([, value]) => value !== "")
      .map(([keyword, value]): Pair => [keyword, decode(value)]),
    ...(query ? query.replace(/&$/, "").split("&").map(queryPair) : []),
  ];
}

function pairsOfKeywords(text: string): Pair[] {
  const matches = [...text.matchAll(PAIR)];
  const rest = text
    .slice(matches.reduce((length, [whole]) => length + whole.length, 0))
    .trimStart();
  if (rest !== "") {
    throw new SettingsError(
      `there is no keyword=value at character ${text.length - rest.length + 1}; ` +
        "a value with spaces goes between single quotes",
    );
  }
  return matches.map(([, keyword = "", quoted, bare = ""]) => [
    keyword,
    (quoted ?? bare).replace(/\\(.?)/gs, "$1"),
  ]);
}

function settingsOf(pairs: Pair[]): Settings {
  const settings: Settings = {};
  let followsSecret = false;
  for (const [keyword, value] of pairs) {
    if (keyword === "requiressl") settings.sslmode = value[0] === "1" ? "require" : "prefer";
    else if (isKeyword(keyword)) settings[keyword] = value;
    else {
      const mayShow = !followsSecret && /^\w+$/.test(keyword);
      const what = mayShow
        ? `"${keyword}"`
        : followsSecret
          ? "what follows the password"
          : "a word";
      throw new SettingsError(`${what} is not a connection setting`);
    }
    followsSecret = isKeyword(keyword) && isSecret(keyword);
  }
  return settings;
}

export function parseConnectionString(text: string): Settings {
  const uri = URI.exec(text);
  const settings = settingsOf(
    uri ? pairsOfUri(uri) : text.includes("=") ? pairsOfKeywords(text) : [["dbname", text]],
  );
  checkValues(settings);
  return settings;
}
