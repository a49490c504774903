#!/bin/sh
# The folder of a comparison: it describes one comparison, whole, and nothing else in it is harmed.
. tests/cli/comparing.sh

# contents FOLDER: a checksum and a name for each of its files, but for the stored runs
contents() { find "$1" -type f ! -path '*/runs/*' -exec cksum {} + | sort; }

# start_endless FLAGS...: a comparison that lives until it is killed, or until the test ends
start_endless() {
    # shellcheck disable=SC2086
    "$BUILD/compare" text.txt $TINY --steps 100000000 --threads 1 --out study "$@" 2>started &
    endless=$!
    trap 'kill -9 $endless 2>/dev/null' EXIT
    wait_for grep -q 'to do here' started
}

kill_endless() {
    trap - EXIT
    kill -9 "$endless"
    not wait "$endless"
}

a_second_comparison_is_refused_while_the_first_lives() {
    compare --seeds 1
    contents study >before
    start_endless
    exits 1 "another run is writing study" compare --seeds 1
    exits 1 "another run is writing study" compare --seeds 2 --part 1/2
    kill_endless
    contents study | grep -v lock | cmp - before
    compare --seeds 1
    reused 1
}

parts_share_a_folder_but_not_a_part() {
    start_endless --part 1/2
    exits 1 "another run is writing study/part-1-of-2" compare --part 1/2
    exits 1 "another run is writing study" compare
    compare --part 2/2
    kill_endless
    compare --part 1/2
    [ "$(column seed)" = "1 2 3" ]
}

parts_side_by_side_end_with_the_whole_report() {
    for part in 1 2 3 4; do
        # shellcheck disable=SC2086
        "$BUILD/compare" text.txt $TINY --seeds 8 --threads 1 --out study --part $part/4 &
        set -- "$@" $!
    done
    for job in "$@"; do wait "$job"; done
    [ "$(column seed)" = "1 2 3 4 5 6 7 8" ]
    [ "$(ls -A study | tr '\n' ' ')" = \
        "charts curves.csv figure.svg probes.csv report.html runs runs.csv " ]
}

a_part_leaves_a_finished_comparison_alone() {
    compare --placement pre,peri --seeds 2
    contents study >before
    compare --placement post,pre,ngpt --seeds 4 --part 1/4
    grep -q 'left to other parts' out
    contents study | cmp - before
}

other_lists_leave_no_stale_chart() {
    compare --placement ngpt --lr 0.01,0.02 --steps 5,10 --seeds 1
    for name in s_qk loss-against-steps largest-highest-rate; do
        test -s study/charts/$name.svg
    done
    cp study/charts/s_qk.svg study/charts/for-my-paper.svg
    echo '<svg xmlns="http://www.w3.org/2000/svg"/>' >study/charts/loss-against-width.svg
    compare --placement pre --seeds 1
    compare --placement pre --seeds 1 --out fresh
    rm study/charts/for-my-paper.svg study/charts/loss-against-width.svg
    [ "$(ls study/charts)" = "$(ls fresh/charts)" ]
}

a_file_of_the_users_is_refused_before_any_run() {
    mkdir -p study/charts
    for name in runs.csv curves.csv probes.csv figure.svg report.html charts/angle.svg \
        charts/loss-against-width.svg; do
        echo mine >study/$name
        exits 2 "writing study/$name would replace" compare --width 8,16
        [ "$(cat study/$name)" = mine ]
        rm study/$name
    done
    [ -z "$(ls study/runs)" ]
}

no_output_replaces_an_input() {
    compare --seeds 1
    cp study/curves.csv before
    exits 2 "would replace" compare --val ./study/curves.csv
    cmp before study/curves.csv
}

a_limit_on_file_size_is_named_and_changes_nothing() {
    limited() { (ulimit -f "$blocks" && compare "$@"); }
    blocks=1
    exits 1 "cannot write study/runs/" limited --seeds 1
    [ -z "$(ls study/runs)" ]

    compare --seeds 1
    contents study >before
    blocks=24 # enough for a run and for runs.csv, but not for the report
    exits 1 "cannot write study/" limited --seeds 2
    [ "$(find study/runs -type f | wc -l)" -eq 2 ]
    contents study | cmp - before
}

# Once the reader has gone, the first line of progress meets a closed pipe.
losing_the_output_costs_no_run() {
    {
        wait_for test -e closed
        # shellcheck disable=SC2086
        "$BUILD/compare" text.txt $TINY --seeds 2 --out study 2>&1
    } | {
        exec <&-
        touch closed
    }
    test -s study/report.html
}

run_tests \
    a_second_comparison_is_refused_while_the_first_lives \
    parts_share_a_folder_but_not_a_part \
    parts_side_by_side_end_with_the_whole_report \
    a_part_leaves_a_finished_comparison_alone \
    other_lists_leave_no_stale_chart \
    a_file_of_the_users_is_refused_before_any_run \
    no_output_replaces_an_input \
    a_limit_on_file_size_is_named_and_changes_nothing \
    losing_the_output_costs_no_run
