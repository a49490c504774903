#!/bin/sh
# Comparisons and their reports. tests/unit/statistics.c has the conclusions that need exact losses.
. tests/cli/comparing.sh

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

only_several_seeds_have_a_band() {
    compare --seeds 1
    not grep -q '<polygon' study/report.html
    compare --seeds 2
    grep -q '<polygon' study/charts/train-loss.svg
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

methods_are_compared_at_each_budget() {
    compare --placement pre,peri --steps 5,10,20 --accumulate 2 --seeds 2
    [ "$(tail -3 out | grep -o 'at steps=[0-9]*' | tr '\n' ' ')" = \
        "at steps=5 at steps=10 at steps=20 " ]
    not grep -Eq '(pre|peri) steps=[0-9]+( leads|,)' out
    # The loss of the worse one at 20 steps takes it 20 steps of 2 batches of 4 windows of 8.
    grep -A4 '^Tokens that each needs' out | tail -1 | grep -qw 1280
    grep -q '^Tokens that each needs' study/report.html
}

# Every line ends in ten random letters, which a context of 12 must be scored on too.
a_short_context_does_not_win_by_skipping_the_ends_of_lines() {
    awk 'BEGIN { for (i = 0; i < 200; i++) {
        printf "abcdefghijklm"
        for (j = 0; j < 10; j++) printf "%c", 110 + (x = (x * 75 + 74) % 65537) % 13
        print "" } }' >list.txt
    compare_on list.txt --lines 1 --context 12,32 --steps 100 --seeds 2
    not grep -q '^Winner: context=12' out
    train list.txt --lines 1 --context 12 --steps 100 --out m
    evaluate m list.txt --split val
    near "$(column val_loss | cut -d' ' -f1)" "$(field loss)"
    column val_loss | awk '{ exit !($1 > 1 && $3 > 1) }'
}

overfitting_is_not_called_a_collapse() {
    awk 'BEGIN { for (i = 0; i < 20; i++) {
        for (j = 0; j < 7; j++) printf "%c", 97 + (x = (x * 75 + 74) % 65537) % 26
        print "" } }' >words.txt
    compare_on words.txt --lines 1 --width 16 --batch 8 --steps 300 --seeds 1
    [ "$(column status)" = overfitted ]
    [ "$(column collapsed)" = 0 ]
    grep -q '^warning: peri overfitted' out
}

a_run_that_ends_in_its_warmup_is_reported_with_its_rate() {
    compare --steps 50 --warmup 100 --lr 0.01 --seeds 1
    for file in out err study/report.html; do
        grep -q 'ends inside its warm-up of 100, so a rate of 0.01 reaches only 0.005' $file
    done
    compare --steps 50 --warmup 50 --lr 0.01 --seeds 1
    not grep -q warm-up out err study/report.html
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
    only_several_seeds_have_a_band \
    a_winner_has_to_clear_the_noise \
    nobody_leads_when_every_run_diverges \
    methods_are_compared_at_each_budget \
    a_short_context_does_not_win_by_skipping_the_ends_of_lines \
    overfitting_is_not_called_a_collapse \
    a_run_that_ends_in_its_warmup_is_reported_with_its_rate \
    wrong_grids_are_refused_before_any_run \
    values_that_are_equal_as_numbers_are_one_value \
    text_stays_text_in_the_report
