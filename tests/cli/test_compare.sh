#!/bin/sh
# Comparisons and their reports, and the verdicts of papers. tests/unit/statistics.c has the
# conclusions that need exact losses.
. tests/cli/harness.sh

# shellcheck disable=SC2086
compare_on() { "$BUILD/compare" $TINY --out study "$@" >out 2>err; }
compare() { compare_on text.txt "$@"; }

# column NAME [FILE]: that column of runs.csv or another CSV file, on one line
column() {
    awk -F, -v name="$1" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; if (!at) exit 1 }
        NR > 1 { printf "%s%s", (NR > 2 ? " " : ""), $at }' "${2:-study/runs.csv}"
}

reused() { grep -q ": $1 finished earlier" err; }

# ---- Runs ----

a_grid_has_a_row_for_each_run() {
    compare --placement pre,ngpt --lr 0.02,1e30,0.002 --seeds 2
    [ "$(column placement)" = "pre pre pre pre pre pre ngpt ngpt ngpt ngpt ngpt ngpt" ]
    [ "$(column seed)" = "1 2 1 2 1 2 1 2 1 2 1 2" ]
    [ "$(column status | cut -d' ' -f5,6)" = "diverged diverged" ]
    grep -q 'Each at its best rate' out
    grep -q ',blocks.0.attn,entropy,' study/probes.csv
    grep -q ',blocks.0.mlp.up.weight,condition,' study/probes.csv
    grep -q ',20,val_loss,' study/curves.csv
    [ "$(grep -c '<svg' study/report.html)" -ge 14 ]
    [ "$(grep -c '^1,.*,grad_norm,' study/curves.csv)" -eq 20 ]
    for name in gradient loss-by-time loss-beyond-context variance-by-step condition-heads; do
        test -s study/charts/$name.svg
    done
    not grep -Eq 'https?:|<script|[ ,"ML](nan|inf)[ ,"]' study/report.html
}

# These runs learn only the frequencies, and the windows that validate them are a little easier
# than the whole text.
a_collapse_is_seen_through_the_noise() {
    "$BUILD/compare" "$ROOT/data/tales.txt" --placement post --lr 0.5 --warmup 0 --layers 3 \
        --heads 1 --width 8 --batch 4 --steps 200 --seeds 2 --eval_windows 128 --out study
    [ "$(column status)" = "collapsed collapsed" ]
}

a_run_equals_that_of_train() {
    compare --seeds 2 --norm rms,layer
    train text.txt --seed 2 --norm layer
    near "$(column val_loss | cut -d' ' -f4)" "$(field val_loss)"
}

every_data_flag_means_what_it_does_in_train() {
    tr ' ' '\n' <text.txt >words.txt
    tail -c 2000 "$ROOT/data/tales.txt" >more.txt
    for data in "text.txt more.txt" "text.txt --val more.txt" "text.txt --val_fraction 0.3" \
        "text.txt --shuffle 1" "words.txt --lines 1" text.txt; do
        # shellcheck disable=SC2086
        compare_on $data --seeds 1
        reused 0
        # shellcheck disable=SC2086
        train $data
        near "$(column val_loss)" "$(field val_loss)"
    done
    compare_on - --seeds 1 <text.txt
    reused 1
}

a_declared_setting_multiplies_only_its_variants() {
    compare --placement pre --norm rms,dyt --slope 0.5,2 --seeds 1
    [ "$(column norm)" = "rms dyt dyt" ]
    [ "$(column slope)" = " 0.5 2" ]
    [ "$(column val_loss | tr ' ' '\n' | sort -u | wc -l)" -eq 3 ]
    grep -q '^norm=rms  ' out
    grep -q '^norm=dyt slope=2 ' out
    compare --placement pre --slope 3,4 --seeds 1
    grep -q '^1 runs: 1 finished earlier' err
    grep -q -e '--slope has no effect' err
}

optimizers_and_schedules_sweep_with_their_defaults() {
    "$BUILD/compare" text.txt --layers 1 --heads 2 --width 8 --context 8 --steps 10 --warmup 0 \
        --optimizer adamw,adafactor --schedule cosine,constant --seeds 1 --out study
    [ "$(column lr)" = "0.001 0.001 0.03 0.03" ]
    [ "$(column val_loss | tr ' ' '\n' | sort -u | wc -l)" -eq 4 ]
}

eval_windows_limits_the_final_validation() {
    compare --seeds 1
    all=$(column val_loss)
    compare --seeds 1 --eval_windows 2
    not near "$(column val_loss)" "$all"
}

# ---- Measurements and charts ----

# At a rate of 0 every step loses about the same. 46 steps make 15 stretches of three, and
# one of one.
the_training_curve_is_a_mean_over_each_stretch() {
    compare --seeds 1 --lr 0 --steps 46
    awk -F, -v want="$(column val_loss)" '
        $6 == "train_loss" && ($7 - want) ^ 2 < 0.01 { good++ }
        END { exit good != 16 }' study/curves.csv
}

# At init, Pre-LN's stream is far below 1, and what leaves its final norm is not.
the_largest_activation_is_that_before_the_final_norm() {
    compare --seeds 1 --placement pre
    awk -F, '$5 == 0 && $6 == "largest" { good = $7 < 0.5 } END { exit !good }' study/curves.csv
    awk -F, '$5 == 0 && $6 == "final" && $7 == "largest" { good = $8 > 1 } END { exit !good }' \
        study/probes.csv
}

# A head of one row has one singular value.
condition_numbers_go_by_head() {
    compare --seeds 1 --heads 8 --pos none
    grep -q ',blocks.0.attn.k.weight,condition,1$' study/probes.csv
    not grep -q ',blocks.0.attn.o.weight,condition,1$' study/probes.csv
}

# chart TITLE FOLDER: a checksum of that chart in the folder's report
chart() { sed -n "/<title>$1</,/<\/svg>/p" "$2/report.html" | cksum; }

charts_show_every_seed_at_the_right_time() {
    compare --seed 1,2 --out usual
    compare --seed 2,1 --out swapped
    compare --seed 1,2 --steps 5 --out short
    [ "$(chart 'Training loss' usual)" = "$(chart 'Training loss' swapped)" ]
    [ "$(chart 'Training loss' usual)" != "$(chart 'Training loss' short)" ]
    [ "$(chart 'Activation size at init' usual)" = "$(chart 'Activation size at init' short)" ]
    [ "$(chart 'Gradient norm at the end' usual)" != "$(chart 'Gradient norm at the end' short)" ]
}

# ---- Conclusions ----

a_winner_has_to_clear_the_noise() {
    compare --seeds 4 --steps 2,100 --lr 0.005,0.02
    grep -q 'Winner: steps=100' out
    grep -q 'steps=2 is at the edge of the sweep' out
    compare --seeds 3 --placement ngpt --norm rms,layer
    grep -q 'Too close to call' out
    compare --seeds 1 --steps 2,100
    not grep -q Winner out
}

nobody_leads_when_every_run_diverges() {
    compare --placement pre,peri --lr 1e30
    tail -1 out | grep -q '^Nobody leads: every run diverged'
}

a_quick_study_resumes_and_its_commands_repeat_its_runs() {
    exits 2 "--list" "$BUILD/papers" text.txt --claim nope
    if [ -n "$SANITIZED" ]; then return; fi # there it would take minutes
    "$BUILD/papers" text.txt --claim rms-transformer --quick >first
    tail -2 first | head -1 | grep -q '^A quick run gives no verdict'
    [ "$(tail -1 first)" = '0 hold, 0 do not hold, 1 are unclear at this scale.' ]
    "$BUILD/papers" text.txt --claim rms-centre --quick >again 2>err
    cmp first again
    not grep -q seed err
    ln -s "$BUILD" build
    row=$(grep RMSNorm claims/quick/claims.csv)
    sh -c "$(echo "$row" | cut -d'"' -f4)" >out
    near "$(field val_loss)" "$(echo "$row" | cut -d, -f8)"

    echo 'rms-transformer,"cut' >>claims/quick/claims.csv
    exits 1 "line 4: it is damaged" "$BUILD/papers" text.txt --quick
}

# ---- Stored runs ----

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

# The same program, linked with another checksum of its code
a_run_is_reused_only_by_the_code_that_made_it() {
    echo 'const char *code_checksum(void) { return "edited"; }' >edited.c
    set -- edited.c "$BUILD/objects/compare.o" "$BUILD/normtx.o"
    for object in "$BUILD"/objects/support/*.o "$BUILD"/objects/compare/*.o \
        "$BUILD"/objects/draw/*.o "$BUILD"/extra/*.o; do
        case $object in
        */checksum.o | *.double.o) ;;
        *) set -- "$@" "$object" ;;
        esac
    done
    eval "$(cat "$BUILD/flags")" '"$@" -lm -o compare'
    compare --seeds 1
    BUILD=.
    compare --seeds 1
    reused 0
}

# ---- Refusals and text ----

wrong_grids_are_refused_before_any_run() {
    exits 2 "'nope'" compare --placement pre,nope
    exits 2 "lr" compare --lr 0.1,
    exits 2 "bias" compare --placement pre,ngpt --bias 1
    exits 2 "--part" compare --part 3/2
    exits 2 "vocab comes from the text" compare --vocab 10,20
    exits 2 "more than 100000 runs" compare --seeds 60000 --norm rms,layer
    exits 1 "context 1000" compare --context 8,1000
    not compare --width 128 --context 64 --batch 8,1000000
    grep -q 'the variant batch=1000000' err
    not test -e study
}

values_that_are_equal_as_numbers_are_one_value() {
    for list in seed=1,01 lr=0.1,0.2,1e-1 width=8,8.0 init_mean=0,-0 norm=rms,rms slope=.5,0.50; do
        exits 2 "twice" compare "--$list"
    done
    compare --seed '9007199254740992, 9007199254740993'
    [ "$(column seed)" = "9007199254740992 9007199254740993" ]
}

a_limit_on_file_size_is_named() {
    limited() { (ulimit -f 1 && compare "$@"); }
    exits 1 "cannot write study/runs/" limited --seeds 1
    [ -z "$(ls study/runs)" ]
}

no_output_replaces_an_input() {
    mkdir study
    cp text.txt study/curves.csv
    exits 2 "would replace" compare --val ./study/curves.csv
    cmp text.txt study/curves.csv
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

text_stays_text_in_the_report() {
    for _ in $(seq 300); do printf '<b>&</pre>\377'; done >'<i>.txt'
    compare_on '<i>.txt' --force_text 1 --steps 100 --seeds 1
    grep -q '&lt;b&gt;&amp;' study/report.html
    not grep -q -e '<b>' -e '<i>' study/report.html
    iconv -f UTF-8 -t UTF-16 study/report.html >/dev/null
}

run_tests \
    a_grid_has_a_row_for_each_run \
    a_collapse_is_seen_through_the_noise \
    a_run_equals_that_of_train \
    every_data_flag_means_what_it_does_in_train \
    a_declared_setting_multiplies_only_its_variants \
    optimizers_and_schedules_sweep_with_their_defaults \
    eval_windows_limits_the_final_validation \
    the_training_curve_is_a_mean_over_each_stretch \
    the_largest_activation_is_that_before_the_final_norm \
    condition_numbers_go_by_head \
    charts_show_every_seed_at_the_right_time \
    a_winner_has_to_clear_the_noise \
    nobody_leads_when_every_run_diverges \
    a_quick_study_resumes_and_its_commands_repeat_its_runs \
    parts_merge_and_a_stopped_comparison_goes_on \
    a_run_is_reused_only_if_nothing_changed \
    a_run_is_reused_only_by_the_code_that_made_it \
    wrong_grids_are_refused_before_any_run \
    values_that_are_equal_as_numbers_are_one_value \
    a_limit_on_file_size_is_named \
    no_output_replaces_an_input \
    losing_the_output_costs_no_run \
    text_stays_text_in_the_report
