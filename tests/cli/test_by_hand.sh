#!/bin/sh
# The lessons that are written by hand compute what the library does, and learn.
. tests/cli/harness.sh

compile() { sh -c "$(cat "$BUILD/flags")"' "$@"' cc "$@"; }

# build ADAPTER FLAGS...: makes ./check, from copies of the lessons that train only briefly
build() {
    mkdir examples tests
    cp -R "$ROOT/tests/by_hand" tests
    ln -s "$ROOT/normtx.h" "$ROOT/data" .
    for path in "$ROOT"/examples/*_by_hand.c; do
        sed 's/STEPS = 1500/STEPS = 200/; s/BATCH = 8/BATCH = 2/' "$path" >"examples/${path##*/}"
    done
    adapter=$1
    shift
    compile -O1 -UNORMTX_SIMD -UNORMTX_OPENMP "$@" "tests/by_hand/$adapter.c" \
        tests/by_hand/check.c "$BUILD/normtx.o" -lm -o check
}

# matches PLACEMENT
matches() {
    ./check >err && status=0 || status=$?
    grep -q "^$1: 0 of [1-9][0-9][0-9] arrays differ" err
    [ "$status" -eq 0 ]
}

# The characters' frequencies alone give a loss of 3.1, and no words.
learns() {
    ./check lesson >out
    sed -n 's/^\(step\)* *200  *//p' out | awk '{ loss = $1 } END { exit !(loss && loss < 2.6) }'
    sed '1,/^Edith the tailor/{/^Edith the tailor/!d;}' out | cut -c33- | grep -q ' the '
}

post_ln_is_the_librarys() {
    build transformer -DPLACEMENT=POST
    matches post
}

pre_ln_is_the_librarys() {
    build transformer -DPLACEMENT=PRE
    matches pre
}

peri_ln_is_the_librarys_and_learns() {
    build transformer
    matches peri
    learns
}

ngpt_is_the_librarys_and_learns() {
    build ngpt
    matches ngpt
    learns
}

run_tests post_ln_is_the_librarys pre_ln_is_the_librarys peri_ln_is_the_librarys_and_learns \
    ngpt_is_the_librarys_and_learns
