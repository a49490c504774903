#!/bin/sh
# Wraps each of a user's C files in a file of its own, FOLDER/N.c, that hands the catalog what it
# defines at file level, static or not:
#     const ntx_placement NAME = {...};    or ntx_normalizer, ntx_arch, ntx_optimizer, ntx_schedule
# FOLDER/list.c calls them all, and is rewritten only if they or anything they include has changed.
# usage, from the project's root: extra.sh FOLDER 'COMPILER FLAGS' [FILE...]
set -e
folder=$1
compiler=$2
shift 2
types='placement|normalizer|arch|optimizer|schedule'
work=$folder.$$
trap 'rm -rf "$work"' EXIT
mkdir -p "$folder" "$work"

fail() {
    echo "error: $1" >&2
    exit 1
}

compile() { eval "$compiler \"\$@\""; }

# The file, after the headers that it may count on
prelude() {
    echo '#include "examples/programs/support/extra.h"'
    echo '#define _DEFAULT_SOURCE'
    echo '#include "normtx.h"'
    printf '#include <%s.h>\n' errno math stdarg stdio stdlib string time
    printf '#include "%s"\n' "$1"
}

# entries FILE < PREPROCESSED prints "TYPE NAME" for each. Only the file's own lines count, and of
# those only what is outside of all strings and braces.
entries() {
    FILE=$1 awk '/^# [0-9]+ "/ { own = index($0, "\"" ENVIRON["FILE"] "\""); next } own' |
        sed -E "s/\"([^\"\\\\]|\\\\.)*\"|'([^'\\\\]|\\\\.)*'//g" |
        awk '{
            for (i = 1; i <= length($0); i++) {
                c = substr($0, i, 1)
                if (!depth) printf "%s", c
                depth += (c == "{") - (c == "}")
            }
            printf " "
        }' | tr '\t\r' '  ' |
        grep -oE "ntx_($types) +(const +)?[A-Za-z_0-9]+ *= *\{" |
        sed -E 's/ *= *\{//; s/ .* / /'
}

# Every file that went into a preprocessed one, but the system's, which are marked with a 3
sources() { sed -n 's/^# [0-9]* "\([^<].*[^/]\)"\( [12]\)*$/\1/p' | awk '!seen[$0]++'; }

# symbols OBJECT TYPES: its global names that nm marks with one of those letters
symbols() {
    [ "$(uname)" = Darwin ] && prefix=_ || prefix=
    ${NM:-nm} -gP "$1" | sed -n "s/^$prefix\([A-Za-z_][A-Za-z0-9_]*\) [$2].*/\1/p"
}

n=0
for file in "$@"; do
    n=$((n + 1))
    [ -f "$file" ] || fail "EXTRA names $file, which is not a file"
    path=$(cd "$(dirname "$file")" && pwd)/$(basename "$file")
    prelude "$path" >"$work/$n.c"
    compile -E "$work/$n.c" >"$work/$n.i"
    entries "$path" <"$work/$n.i" >"$work/$n.entries"
    [ -s "$work/$n.entries" ] || fail "$file defines no ntx_$(echo "$types" | sed 's/|/, ntx_/g')"
    sources <"$work/$n.i" | sed 1d | while IFS= read -r source; do cat "$source"; done >>"$work/all"
done
touch "$work/all"

{
    echo "/* Checksum of the EXTRA files: $(cksum <"$work/all") */"
    echo "/* Checksum of their places and flags: $(echo "$PWD $* $compiler" | cksum) */"
    echo '#include "examples/programs/support/extra.h"'
    awk -v n=$# 'BEGIN {
        for (i = 1; i <= n; i++) print "void normtx_add_extra_" i "(void);"
        print "void normtx_add_extras(void) {"
        for (i = 1; i <= n; i++) print "    normtx_add_extra_" i "();"
        print "}"
    }'
} >"$work/list"
cmp -s "$work/list" "$folder/list.c" && exit

# A name that is not static gets a prefix, so that it collides with no other file's or program's,
# unless another of the user's files asks for it.
touch "$work/wanted"
for file in "$work"/*.c; do
    [ -f "$file" ] || continue
    compile -O0 -w -c "$file" -o "${file%.c}.o"
    symbols "${file%.c}.o" U >>"$work/wanted"
done

rm -f "$folder"/*
n=0
for file in "$@"; do
    n=$((n + 1))
    {
        symbols "$work/$n.o" A-TV-Z | while read -r name; do
            grep -qx "$name" "$work/wanted" || echo "#define $name extra_${n}_$name"
        done
        cat "$work/$n.c"
        echo "void normtx_add_extra_$n(void) {"
        while read -r type name; do
            echo "    normtx_add_entry(\"$type\", $name.name, &$name);"
        done <"$work/$n.entries"
        echo "}"
    } >"$folder/$n.c"
done
mv "$work/all" "$folder/sources" # the text of the EXTRA files, for compare's checksum
mv "$work/list" "$folder/list.c"
