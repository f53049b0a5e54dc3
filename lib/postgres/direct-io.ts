export const DIRECT_IO_WARNING =
  'the server reads its data files with direct I/O (debug_io_direct includes "data"), so it ' +
  "never uses the page cache and reading ahead cannot help. Reset that setting and restart it.";
