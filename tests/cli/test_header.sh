#!/bin/sh
# What the header promises to those who read it, copy from it and include it.
# shellcheck disable=SC2086
. tests/cli/harness.sh
COMPILE="${CC:-cc} -std=c99 -Werror=implicit-function-declaration"

# section TAG: from that section's banner up to the next banner
section() {
    awk -v tag="[$1]" '$1 == "/*" && $2 ~ /^====/ { inside = $3 == tag } inside' "$ROOT/normtx.h"
}

# Writes each function to copy_NAME.c, after only those definitions that it leads to. A definition
# starts in the first column and ends there, or on its own line.
copy_each_function() {
    awk '
    function mark(d,    e) {
        if (d in needed) return
        needed[d] = 1
        for (e = 1; e < d; e++)
            if (text[d] ~ "[^A-Za-z0-9_]" name[e] "[^A-Za-z0-9_]") mark(e)
    }
    !open && /^(static|typedef|enum|#define)/ { open = 1; count++ }
    open { text[count] = text[count] $0 "\n" }
    open && (/^}/ || /^[a-z].*;( *\/\*.*)?$/ || /^#define/) {
        open = 0
        match(/^} *ntx/ ? $0 : text[count], /(ntx|NTX)__[A-Za-z0-9_]*/)
        name[count] = substr(/^} *ntx/ ? $0 : text[count], RSTART, RLENGTH)
        is_function[count] = $0 == "}"
    }
    END {
        for (d = 1; d <= count; d++) {
            if (!is_function[d]) continue
            file = "copy_" name[d] ".c"
            split("", needed)
            mark(d)
            print "#include <math.h>\ntypedef float ntx_real;" >file
            for (e = 1; e <= d; e++) if (e in needed) printf "%s", text[e] >file
            close(file)
        }
    }' "$1"
}

each_plain_function_compiles_when_copied_alone() {
    for tag in norms layers optimizers other-layers other-optimizers; do
        section $tag >part
        grep -q '^static ' part
        cat part >>mathematics
    done
    copy_each_function mathematics
    set -- copy_*.c
    [ $# -eq "$(grep -c '^}$' mathematics)" ]
    $COMPILE -c "$@"
}

the_placements_need_only_the_public_api() {
    section placements >placements
    section other-placements | sed '/^\/\* ####/,$d' >>placements
    grep -q 'ntx__peri(' placements
    grep -q 'ntx__mhc(' placements
    printf '#include <%s.h>\n' math stdio stdlib string >own.c
    echo '#include "normtx.h"' | cat - placements >>own.c
    $COMPILE -I"$ROOT" -c own.c
    not grep -E '(->|\.)ntx__' placements # the private fields of public structs
}

# These are the macros of Qt and of stb_vorbis. They are as they were after the include.
it_compiles_after_other_libraries_macros() {
    cat >unit.c <<'END'
#include <complex.h>
#include <termios.h>
#define slots
#define signals public
#define emit
#define foreach Q_FOREACH
#define forever for (;;)
#define L (2 | 1)
#define C (2 | 4 | 1)
#define R (4 | 1)
#define NORMTX_IMPLEMENTATION
#include "normtx.h"
typedef char still_defined[L + C + R == 15 ? 1 : -1];
END
    $COMPILE -I"$ROOT" -DNORMTX_SIMD -fsyntax-only unit.c
}

run_tests each_plain_function_compiles_when_copied_alone the_placements_need_only_the_public_api \
    it_compiles_after_other_libraries_macros
