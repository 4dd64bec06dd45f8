# shellcheck shell=bash

host_target() {
  rustc -vV | sed -n 's/^host: //p'
}

# release_build [RUSTC_FLAG...]: builds the binary that is shipped, and prints its path. The flags apply only to the last
# step, so the static and the dynamic binary share their compiled crates.
release_build() {
  # C23, the default since GCC 15, makes Lua call functions that only glibc 2.38 and later have.
  CFLAGS="-std=gnu11 ${CFLAGS:-}" \
    cargo rustc --profile dist --locked --bin installgate --target "$(host_target)" \
    --message-format json-render-diagnostics -- "$@" |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}
