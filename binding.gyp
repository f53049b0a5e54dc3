{
  "target_defaults": {
    "include_dirs": ["include", "native"],
    "cflags!": ["-O3"],
    "cflags_cc!": ["-fno-exceptions", "-std=gnu++17"],
    "cflags_cc": ["-std=c++20", "-O2", "-fvisibility=hidden", "-Wno-missing-field-initializers"]
  },
  "targets": [
    {
      "target_name": "core",
      "type": "static_library",
      "sources": ["<!@(ls native/units/*.cc)"],
      "sources!": ["native/units/addon.cc", "native/units/restore.cc"]
    },
    {
      "target_name": "walahead",
      "dependencies": ["core"],
      "sources": ["native/units/addon.cc"],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_ADDON_API_DISABLE_DEPRECATED",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"
      ],
      # nodelete: a worker thread's exit must not unmap code that its thread-local objects still need.
      "ldflags": ["-Wl,-z,nodelete"],
      "libraries": ["-ldl"]
    },
    {
      "target_name": "walahead-restore",
      "type": "executable",
      "dependencies": ["core"],
      "sources": ["native/units/restore.cc"],
      # By its file's name, zlib needs no development package; Node brings the header.
      "libraries": ["-ldl", "-l:libz.so.1"]
    }
  ]
}
