#!/bin/sh
# The manual's program that carries a model inside. python.sh runs those that need CMake or Python.
. tests/cli/harness.sh

a_model_ships_inside_an_executable() {
    printf 'anna\nbob\ncleo\n' >list
    train list --lines 1 --val_fraction 0 --steps 200 --width 16 --weights_only 1 --out m
    sh "$ROOT/tests/embedding/to_c.sh" m >model.c
    ${CC:-cc} -I"$ROOT" "$ROOT/tests/embedding/names.c" model.c -lm -o names
    weights=$(wc -c <m)
    sample m --count 20
    head -c 40 out >wanted
    rm m

    ./names >out 2>err
    head -c 40 out | cmp - wanted
    [ "$(sed '$d' wanted | sort -u | xargs)" = "anna bob cleo" ]
    not grep -q fopen names
    grep -q 'and 0 are left' err
    [ "$(cut -d' ' -f3 err)" -gt "$weights" ]
}

run_tests a_model_ships_inside_an_executable
