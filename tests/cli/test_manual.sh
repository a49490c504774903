#!/bin/sh
# The manual against the code. A `for` over a search that found nothing would pass, so each search
# writes a file, which fails the test if it is empty.
# shellcheck disable=SC2086,SC2013
. tests/cli/harness.sh

PAGES=$(echo "$ROOT"/README.md "$ROOT"/examples/*.md "$ROOT"/examples/manual/*.md \
    "$ROOT"/tests/*.md "$ROOT"/data/*.md)

# mentioned PATTERN: writes what matches, in any page, to the file `found`.
mentioned() {
    grep -ohE -e "$1" $PAGES >matches
    sort -u matches >found
}

# is_in FILE WORDS...: each is a whole word of the file.
is_in() {
    tr -cs 'A-Za-z0-9_' '\n' <"$1" >words
    shift
    test $# -gt 0
    printf '%s\n' "$@" >wanted
    not grep -vxFf words wanted
}

every_name_exists() {
    sed '1,/==== \[api\]/d' "$ROOT/normtx.h" >code
    cat "$ROOT/tests/embedding/CMakeLists.txt" >>code
    sed '/==== \[api\]/q' "$ROOT/normtx.h" >front
    mentioned '(ntx|NTX|NORMTX)_[A-Za-z0-9_]*[A-Za-z0-9]'
    grep -oE '(ntx|NTX|NORMTX)_+[A-Za-z0-9][A-Za-z0-9_]*' front >>found
    is_in code $(cat found)

    mentioned '`\[[a-z-]+\]`'
    grep -oE ' \[[a-z-]+\] ' front >>found
    for tag in $(tr -d '`[]' <found); do grep -q "==== \[$tag\]" "$ROOT/normtx.h"; done
}

every_flag_exists() {
    for program in train eval sample compare inspect zoo papers images finetune; do
        "$BUILD/$program" --help
    done >help
    cat "$ROOT"/examples/pytorch/normtx/*/*.py |
        sed -n -e 's/.*add_argument( *"\(--[a-z_]*\)".*/  \1 /p' \
            -e 's/^    "\([a-z_]*\)": .*/  --\1 /p' >>help
    sed -n 's/^ *{"\([a-z_]*\)", .*/  --\1 /p' "$ROOT/tests/bench.c" >>help
    mentioned '[ `]--[a-z][a-z_0-9]*'
    for flag in $(tr -d '`' <found); do
        case $flag in
        --help | --name | --cflags | --libs | --array | --build | --nproc) ;; # of other programs
        --mix) ;; # a setting that the reader adds
        *) grep -q -e "  $flag " help ;;
        esac
    done
}

every_target_and_claim_exists() {
    mentioned '(`|^ +)make [a-z][a-z-]*/?'
    for target in $(sed -e '/\//d' -e 's/.*make //' found); do
        grep -q "^$target:" "$ROOT/Makefile" $(find "$ROOT/examples" "$ROOT/tests" -name '*.mk')
    done
    "$BUILD/papers" --list >claims
    mentioned 'CLAIM=[a-z][a-z0-9-]*'
    for claim in $(cut -d= -f2 found); do grep -q "^$claim" claims; done
}

every_link_and_path_exists() {
    for page in $PAGES; do
        for link in $(grep -oE '\]\([^):]*\)' "$page" | tr -d ']()'); do
            test -e "$(dirname "$page")/${link%%#*}"
        done
    done
    mentioned '(examples|tests)/[A-Za-z0-9_./-]*[a-z0-9][_*[]?'
    for path in $(sed '/[_*[]$/d' found); do test -e "$ROOT/$path"; done
}

the_placements_table_is_whole() {
    "$BUILD/train" --help >help
    sed -n '/^  --placement/,/^  --norm/p' help | sed '1d;$d' | awk '{ print $1 }' >listed
    head -32 listed >names
    [ "$(wc -l <names)" -eq 32 ]
    for name in $(cat names); do
        "$BUILD/train" text.txt --placement "$name" --layers 1 --width 8 --steps 1 \
            --eval_every 0 --out none >out 2>&1
        rate=$(sed -n 's/.* at lr \([^;]*\);.*/\1/p' out)
        test -n "$rate"
        grep -q "^| \`$name\` |.* $rate |" "$ROOT/examples/manual/placements.md"
    done
}

each_of_narangs_rows_takes_a_step() {
    page=$ROOT/examples/manual/rows.md
    eval "$(sed -n '/^    baseline() {/,/^    }/p' "$page")"
    sed -n 's/^| [^|]* | `*\([^`|]*\)`* *| [.0-9]* |$/\1/p' "$page" >rows
    [ "$(wc -l <rows)" -eq 57 ]
    while read -r row; do
        baseline "$BUILD/zoo" text.txt $row --width 12 --context 8 --batch 1 --steps 1 \
            --val_fraction 0 --out none >out 2>err
    done <rows
}

the_claims_pages_are_those_of_the_runs() {
    manual=$ROOT/examples/manual
    cp "$manual/claims.csv" .
    "$BUILD/papers" --report --out . >out
    sed -n '/^<!-- papers -->/,/^<!-- end -->/p' "$manual/claims.md" | sed '1d;$d' | cmp - out
    cmp variants.md "$manual/variants.md"
}

every_public_name_is_in_a_compatibility_test() {
    sed -n '/==== \[api\]/,/endif \/\* NORMTX_H/p' "$ROOT/normtx.h" >api
    grep -owE '(ntx|NTX)_[A-Za-z][A-Za-z_]*' api >names
    cat "$ROOT"/tests/api*.c >programs
    is_in programs $(grep -vx ntx_node names)
}

# To save time it links the library that is already built. portability.sh compiles it as printed.
the_readme_program_runs() {
    sed -n '/^```c$/,/^```$/p' "$ROOT/README.md" | sed '1d;$d' >program.c
    sed -n '/A WHOLE PROGRAM/,/SWITCHES/p' "$ROOT/normtx.h" | sed '1,2d;$d' >front
    sed '$d;s/^     //' front | cmp - program.c
    if [ -n "$SANITIZED" ]; then return; fi # there it would take minutes
    here=$PWD
    (
        cd "$ROOT" || exit
        sh -c "$(cat "$BUILD/flags")"' -DNTX__IMPLEMENTED "$@"' cc \
            "$here/program.c" "$BUILD/normtx.o" -lm -o "$here/program"
        "$here/program"
    ) >out
    grep -q ' the ' out
}

run_tests every_name_exists every_flag_exists every_target_and_claim_exists \
    every_link_and_path_exists the_placements_table_is_whole each_of_narangs_rows_takes_a_step \
    the_claims_pages_are_those_of_the_runs \
    every_public_name_is_in_a_compatibility_test the_readme_program_runs
