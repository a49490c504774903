#!/bin/sh
# Going on from a checkpoint, with --resume or --init, and the CSV of a resumed run.
. tests/cli/harness.sh

resuming_gives_the_same_file() {
    train text.txt --placement ngpt --dropout 0.1 --out straight
    train text.txt --placement ngpt --dropout 0.1 --out parts --stop_after 7 --csv log
    [ "$(field steps)" = 7 ]
    grep -q -e "--resume 'parts'" err
    resume text.txt --resume parts --csv log
    cmp straight parts
    [ "$(wc -l <log)" -eq 21 ]
}

resuming_notices_a_change() {
    train text.txt --out m --stop_after 5
    cp m before
    exits 2 "placement is peri" resume text.txt --resume m --placement pre
    exits 2 "width is 8" resume text.txt --resume m --width 16
    tail -c 5000 text.txt >other.txt
    exits 1 "different text" resume other.txt --resume m
    cmp m before
}

a_longer_schedule_gives_both_rates() {
    train text.txt --out m --stop_after 11 --warmup 0 --steps 22
    exits 0 "rate at step 12 from 0.01 to 0.015" resume text.txt --resume m --steps 33 \
        --stop_after 12
    resume text.txt --resume m
    not grep -q 'the rate' err
}

the_resume_command_works_when_pasted() {
    cp text.txt "it's \$HOME.txt"
    head -c 500 text.txt >-val
    set -- "it's \$HOME.txt" text.txt --val=-val --eval_every 3
    train "$@" --out whole --csv whole.csv
    train "$@" --out "a \"b'" --csv=--log --stop_after 7
    sh -c "$(sed -n 's/^to resume: //p' err)"
    cmp whole "a \"b'"
    cmp whole.csv ./--log

    train "$@" --out whole --csv whole.csv --seed 2 --stop_after 7
    sh -c "$(sed -n 's/^to resume: //p' err)"
    train "$@" --out other --csv other.csv --seed 2
    cmp whole other
    cmp whole.csv other.csv
}

weights_alone_are_not_resumed() {
    train text.txt --out m --csv m.csv --weights_only 1 --stop_after 5
    grep -q -e "--init 'm'" err
    cat m m.csv >before
    exits 2 "use --init" resume text.txt --resume m --csv m.csv
    cat m m.csv | cmp - before
    train text.txt --out m --weights_only 1 --stop_after 7
    not test -e m.unfinished
}

starting_from_weights_adds_new_characters() {
    train text.txt --out m --steps 100
    { cat text.txt && echo '#~'; } >new.txt
    exits 0 "2 new characters" resume new.txt --init m --out n --steps 1 --lr 0
    "$BUILD/sample" n --prompt '#~' --length 1
    sample m --prompt the --temperature 0
    "$BUILD/sample" n --prompt the --temperature 0 | cmp - out
}

starting_from_weights_says_what_is_inherited() {
    train text.txt --out m --freeze 'embed.*' --final_lr 0.01
    exits 0 "inherited" resume text.txt --init m --out none --batch 2
    grep inherited err >said
    grep -qF -e '--lr 0.02 ' said
    grep -qF -e '--freeze embed.*' said
    not grep -Eq -e '--batch|--width|--clip' said

    train text.txt --out m --optimizer muon --momentum 0.9
    exits 0 "--momentum 0.9" resume text.txt --init m --out none
    resume text.txt --init m --out none --optimizer adamw
    not grep -q momentum err
}

a_new_optimizer_takes_its_own_rate() {
    train text.txt --out m
    exits 0 "adafactor at lr 0.03;" resume text.txt --init m --optimizer adafactor --out n
    exits 0 "adamw at lr 0.001;" resume text.txt --init n --optimizer adamw --out none
    exits 0 "adamw at lr 0.02;" resume text.txt --init m --optimizer adamw --out none
    exits 0 "adafactor at lr 0.5;" resume text.txt --init m --optimizer adafactor --lr 0.5
}

the_context_can_change_if_no_shape_does() {
    train text.txt --out m
    exits 0 "context 16" resume text.txt --init m --context 16 --lr 0 --out n
    sample m --prompt the --length 5 --temperature 0
    "$BUILD/sample" n --prompt the --length 5 --temperature 0 | cmp - out
    exits 2 "width is 8" resume text.txt --init m --width 16
    train text.txt --out m --pos learned
    exits 2 "cannot become 16: the shape of" resume text.txt --init m --context 16
}

the_csv_is_that_of_an_unbroken_run() {
    train text.txt --out none --csv whole --eval_every 4
    train text.txt --out start --csv short --eval_every 4 --stop_after 10
    { head -13 whole && printf 1; } >ahead
    head -c $(($(wc -c <short) - 1)) short >unended
    for log in short ahead unended; do
        resume text.txt --resume start --out m --csv $log --eval_every 4
        cmp whole $log
    done
}

rows_that_a_kill_left_are_dropped() {
    train text.txt --out none --csv whole
    for rows in 14 21; do
        train text.txt --out m$rows --stop_after 10
        head -$rows whole >log
        resume text.txt --resume m$rows --csv log
        cmp whole log
    done
}

another_runs_rows_are_not_spliced() {
    train text.txt --out a --csv a.csv --stop_after 10
    for stop in 5 10 15 20; do
        train text.txt --out none --csv b$stop.csv --seed 2 --stop_after $stop
        cp b$stop.csv before
        exits 2 "does not have the rows of this run" resume text.txt --resume a --csv b$stop.csv
        cmp b$stop.csv before
    done

    resume text.txt --resume a --csv late.csv --stop_after 12
    resume text.txt --resume a --csv late.csv
    [ "$(cut -d, -f1 late.csv | xargs)" = "step 11 12 13 14 15 16 17 18 19 20" ]
}

a_new_run_keeps_the_rows_of_a_model_that_it_does_not_replace() {
    for _ in 1 2; do train text.txt --out a --csv log.csv --weights_only 1; done
    cp log.csv before
    exits 0 "is now log-1.csv" train text.txt --out b --csv log.csv --seed 2
    cmp log-1.csv before
    not cmp -s log.csv before
}

the_rows_after_an_early_checkpoint_are_not_cut() {
    for stop in 19 20; do
        train text.txt --out o$stop --csv o$stop.csv --eval_every 1 --lr 0.5 --final_lr 2 \
            --stop_after $stop
        cp o$stop.csv before
        exits 2 "would cut it" resume text.txt --resume o$stop.best --csv o$stop.csv
        cmp o$stop.csv before
    done

    train text.txt --out early --csv log --stop_after 5
    for _ in 1 2; do resume text.txt --resume early --out late --csv log; done
    cp log before
    exits 2 "goes on to step 20" resume text.txt --resume early --out other --csv log --lr 0.1
    cmp log before
}

a_csv_that_an_editor_saved_is_still_the_runs() {
    train text.txt --out m --csv plain --stop_after 10
    { printf '\357\273\277' && sed "s/\$/$(printf '\r')/" plain && echo; } >log
    resume text.txt --resume m --csv log
    train text.txt --out none --csv whole
    cmp whole log
}

a_csv_that_someone_added_to_is_not_replaced() {
    train text.txt --out m --csv plain --stop_after 10
    for edit in 's/$/,mine/' '4s/.*/a remark/'; do
        sed "$edit" plain | tee before >log
        exits 2 "is not as train wrote it" resume text.txt --resume m --csv log
        exits 2 "is not as train wrote it" train text.txt --out m --csv log
        cmp log before
    done
}

run_tests a_new_run_keeps_the_rows_of_a_model_that_it_does_not_replace \
    resuming_gives_the_same_file resuming_notices_a_change \
    a_longer_schedule_gives_both_rates the_resume_command_works_when_pasted \
    weights_alone_are_not_resumed starting_from_weights_adds_new_characters \
    starting_from_weights_says_what_is_inherited a_new_optimizer_takes_its_own_rate \
    the_context_can_change_if_no_shape_does the_csv_is_that_of_an_unbroken_run \
    rows_that_a_kill_left_are_dropped another_runs_rows_are_not_spliced \
    the_rows_after_an_early_checkpoint_are_not_cut a_csv_that_an_editor_saved_is_still_the_runs \
    a_csv_that_someone_added_to_is_not_replaced
