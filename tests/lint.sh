#!/bin/sh
# Formatting and linters on all code; strict warnings and type checks on the source.
# usage: lint.sh [FILE...], where a list of C files limits it to those
# shellcheck disable=SC2086,SC2046
. tests/suites.sh
STRICT="-std=c99 -I. -Wall -Wextra -Wpedantic -Wshadow -Wvla -Wconversion -Wstrict-prototypes
    -Werror -fsyntax-only"
HEADER="-x c -std=c99 -DNORMTX_IMPLEMENTATION"
AVX2="-DNORMTX_SIMD -march=x86-64-v3 -DNORMTX_OPENMP -fopenmp"
AVX512="-DNORMTX_SIMD -march=x86-64-v4"
NEON="-DNORMTX_SIMD --target=aarch64-linux-gnu"

# api.c stands for the programs that users wrote against release 1.0, so it keeps their style.
styled() { git ls-files "$@" | grep -vx tests/api.c; }

# check NAME COMMAND...: a suite of one test
check() {
    name=$1
    shift
    suite "$name" as_test "$@" | sed '/: 1 ok, 0 not$/d'
    number=$((number + 1)) # the pipe kept the count from `suite`
}

as_test() { "$@" && echo "1 passed, 0 failed"; }

# clang-format leaves a line that it cannot break. A character of UTF-8 is one column.
within_100_columns() {
    LC_ALL=C awk '{ gsub(/[\200-\277]/, "") }
        length > 100 { print FILENAME ":" FNR ": over 100 columns"; long = 1 }
        END { exit long }' "$@"
}

# Any comma operator but in the first or last clause of a `for`. This finds all that -Wcomma does,
# and also `(void)a, b` and commas in macros, which that allows.
CLAUSE='expr(expr().bind("clause"), hasParent(forStmt(anyOf(
    hasLoopInit(equalsBoundNode("clause")), hasIncrement(equalsBoundNode("clause"))))))'
COMMAS="match binaryOperator(hasOperatorName(\",\"), unless(isExpansionInSystemHeader()),
    unless($CLAUSE), unless(hasAncestor($CLAUSE)))"

# no_commas FILE FLAGS...
no_commas() {
    file=$1
    shift
    found=$(clang-query -c "$(echo $COMMAS)" "$file" -- -std=c99 -I. -w "$@" 2>&1)
    [ "$found" = "0 matches." ] && return
    echo "$found" | sed '/^Match #/d;/^$/d;s/note: "root".*/a comma operator/'
    return 1
}

strict() { gcc $STRICT "$@" && clang $STRICT -Wcomma "$@"; }
strict_header() { strict $HEADER "$@" -include normtx.h /dev/null; } # included, as users have it

# Where a file compiles the library but uses no private name, the library is left out: it has its
# own turn, and the analyzer would spend minutes going through it again.
lint_file() {
    flags=-DNTX__IMPLEMENTED
    if grep -qi -e ntx__ -e '"reference.h"' "$1"; then flags=; fi
    case $1 in
    tests/*) ;;
    *) strict "$1" || return ;;
    esac
    if [ "$1" != tests/api.c ]; then no_commas "$1" $flags || return; fi
    clang-tidy --quiet "$1" -- -std=c99 -I. $flags
}

# The SIMD builds differ from the plain one in primitives that the analyzer cannot see into.
lint_switches() {
    no_commas normtx.h $HEADER "$@" || return
    strict_header "$@" || return
    for file in $(git grep -lE 'NORMTX_(SIMD|OPENMP)|_OPENMP' 'examples/*.c' 'data/*.c'); do
        strict "$@" "$file" || return
    done
    clang-tidy --quiet --checks='-clang-analyzer-*' normtx.h -- $HEADER "$@"
}

everything() {
    check "the analyzer on normtx.h" clang-tidy --quiet normtx.h -- $HEADER
    check clang-format clang-format --dry-run --Werror $(styled '*.c' '*.h')
    check columns within_100_columns $(styled '*.c' '*.h' '*.py')
    check ruff $PYTHON -m ruff check .
    check mypy $PYTHON -m mypy --config-file .mypy.ini examples/*.py examples/pytorch \
        tests/embedding
    check "commas in normtx.h" no_commas normtx.h $HEADER
    check "commas in normtx.h, NEON" no_commas normtx.h $HEADER $NEON
    check "normtx.h" strict_header
    check "normtx.h, double" strict_header -DNORMTX_DOUBLE
    check "normtx.h, AVX2" lint_switches $AVX2
    check "normtx.h, AVX-512" lint_switches $AVX512
    for file in $(git ls-files '*.c'); do check "$file" lint_file "$file"; done
}

chosen_files() {
    check clang-format clang-format --dry-run --Werror $FILES
    check columns within_100_columns $FILES
    for file in $FILES; do check "$file" lint_file "$file"; done
}

FILES=$*
if [ -n "$FILES" ]; then run_suites chosen_files; else run_suites everything; fi
