#!/bin/sh
# The store of runs: what is reused, and what is not. tests/install.sh edits the code and rebuilds.
. tests/cli/comparing.sh

parts_merge_and_a_stopped_comparison_goes_on() {
    compare --placement post,peri --seeds 3 --out whole
    compare --placement post,peri --seeds 3 --out one --part 1/2
    compare --placement post,peri --seeds 3 --out two --part 2/2 --threads 1
    not test -f one/report.html
    cp two/runs/* one/runs
    set -- one/runs/*
    head -c 100 "$1" >early
    head -c $(($(wc -c <"$2") - 1)) "$2" >late
    mv early "$1"
    mv late "$2"
    compare --placement post,peri --seeds 3 --out one
    grep -q '4 finished earlier, 2 to do' err
    cmp whole/curves.csv one/curves.csv
    cmp whole/probes.csv one/probes.csv
    [ "$(column val_loss whole/runs.csv)" = "$(column val_loss one/runs.csv)" ]
}

a_run_is_reused_only_if_nothing_changed() {
    compare --seeds 1
    compare --seeds 1 --threads 3
    reused 1
    for change in "--clip 0.5" "--eval_windows 2" "--eval_every 3"; do
        # shellcheck disable=SC2086
        compare --seeds 1 $change
        reused 0
    done
    echo >>text.txt
    compare --seeds 1
    reused 0
}

a_run_is_reused_only_by_the_code_that_made_it() {
    set -- --arch transformer,lightconv --seeds 1
    compare "$@"
    code=$(sed -n '1s/^code=\([0-9]*\).*/\1/p' "$(find study/runs -type f | head -1)")
    relink compare -DCODE_CHECKSUM="\"$code\"" # only the zoo's checksum differs
    (BUILD=. && compare "$@")
    reused 1
    relink compare -UCODE_CHECKSUM # as without make
    (BUILD=. && compare "$@")
    reused 0
}

a_file_under_another_runs_name_is_not_used() {
    compare --seeds 2
    set -- study/runs/*
    cp "$1" "$2"
    compare --seeds 2
    reused 1
}

# tokens [OPERAND] <CODE: what goes into a checksum
tokens() { awk -f "$ROOT/examples/programs/compare/checksum.awk" "$@" - | tr '\n' ' '; }
alike() { [ "$(printf '%b\n' "$1" | tokens $3)" = "$(printf '%b\n' "$2" | tokens $3)" ]; }

comments_layout_and_prose_are_no_part_of_the_code() {
    alike 'f(a, b);' 'f(a, /* one\ntwo */\r\n  b); // three'
    alike '{"lr", "the rate"}' '{"lr", "the highest "\n"rate"}'
    alike 'Flag f[] = {{"n", "1", "how many"}};' 'Flag f[] = {{"n", "1", "so many"}};' keeps_prose=1
    not alike 'x = 1e-5;' 'x = 1e-6;'
    not alike 'a + ++b' 'a++ + b'
    not alike 'norm(b, "in")' 'norm(b, "out")'
    not alike '"lr=0.1 warmup=0"' '"lr=0.1 warmup=9"'
    not alike 'f("/*", 1); /* */' 'f("/*", 2); /* */'
    not alike "f('\"', 1 + 2, '\"');" "f('\"', 1 + 3, '\"');"
    not alike 'quit("a b"); say("the cat");' 'quit("a b"); say("the dog");' keeps_prose=1
}

run_tests \
    parts_merge_and_a_stopped_comparison_goes_on \
    a_run_is_reused_only_if_nothing_changed \
    a_run_is_reused_only_by_the_code_that_made_it \
    a_file_under_another_runs_name_is_not_used \
    comments_layout_and_prose_are_no_part_of_the_code
