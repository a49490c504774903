#!/bin/sh
# Writes the playground as one file to standard output: page/index.html, with each line that is only
# {{NAME}} replaced by that part.
# usage, from the project's root: assemble.sh BRIDGE.wasm TEXT
set -e
page=examples/playground/page

packed() { gzip -9n <"$1" | base64; }

# A page on file:// may not import modules, so they become one script, without their imports and
# exports. No two may therefore declare the same name.
joined() {
    awk '/^import / { importing = 1 }
        importing { importing = !/;$/; next }
        { sub(/^export /, ""); print }' "$@"
}

# Each module comes after those that it imports.
modules() {
    for file in "$page"/*.js; do
        sed -n "s|.* from \"\./\(.*\)\";\$|$page/\1 $file|p" "$file"
    done | tsort | while read -r file; do joined "$file"; done
}

while IFS= read -r line; do
    case $line in
    '{{style}}') cat "$page"/frame.css "$page"/views.css ;;
    '{{bridge}}') packed "$1" ;;
    '{{text}}') packed "$2" ;;
    '{{worker}}') joined "$page/worker.js" ;;
    '{{modules}}') modules ;;
    *) printf '%s\n' "$line" ;;
    esac
done <"$page/index.html"
