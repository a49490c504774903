#!/bin/sh
# No run is lost to a signal, a failure or another run.
. tests/cli/harness.sh

start_long_run() {
    : >err
    # shellcheck disable=SC2086
    "$BUILD/train" text.txt $TINY --steps 100000000 --threads 1 --out m "$@" >out 2>err &
    wait_for grep -q '^step' err
}

# stop_long_run SIGNAL FLAGS...: sets `status`
stop_long_run() {
    signal_name=$1
    shift
    start_long_run "$@"
    kill -"$signal_name" $!
    wait $! && status=0 || status=$?
}

with_small_files() { (ulimit -f 4 && "$@"); }

finish_and_copy() {
    train text.txt --out m --csv m.csv
    mkdir copy
    cp m m.best m.csv copy
}

is_as_it_was() { cmp m copy/m && cmp m.best copy/m.best && cmp m.csv copy/m.csv; }

weights_only_is_a_third_of_the_size() {
    train text.txt --out whole --width 32
    train text.txt --out light --width 32 --weights_only 1
    for file in light light.best; do
        [ $((5 * $(wc -c <$file))) -lt $((2 * $(wc -c <whole))) ]
    done
    evaluate whole text.txt
    "$BUILD/eval" light text.txt | cmp - out
}

the_best_checkpoint_is_kept_beside_the_last() {
    train text.txt --out m.safetensors --eval_every 1 --lr 0.5 --final_lr 0.5 --csv log
    best=$(sed 1d log | cut -d, -f5 | sort -n | head -1)
    [ "$best" != "$(tail -1 log | cut -d, -f5)" ]
    "$BUILD/eval" m.best.safetensors text.txt --split val >out
    [ "$(field loss)" = "$best" ]
}

a_file_called_best_never_gets_worse() {
    train text.txt --out b.safetensors --eval_every 1 --lr 0.5 --final_lr 0.5
    cp b.best.safetensors best
    cp b.safetensors last
    exits 0 "saves to b-2.safetensors" resume text.txt --resume b.best.safetensors
    cmp b-2.safetensors last
    exits 2 "would replace the best" train text.txt --out b.best.safetensors
    resume text.txt --resume b.best.safetensors --out b.safetensors
    resume text.txt --resume b.safetensors --steps 22 --lr 5 --final_lr 5
    cmp b.best.safetensors best
    [ "$(echo ./*best.best*)" = "./*best.best*" ]
}

another_runs_best_does_not_pass_for_this_ones() {
    train text.txt --out m
    cp m.best first
    exits 0 "removed m.best" train text.txt --out m --seed 2 --eval_every 0
    not test -e m.best

    train text.txt --out worse --lr 0.0001 --stop_after 5
    cp first m.best
    resume text.txt --resume worse --out m
    val=$(field val_loss)
    evaluate m.best text.txt --split val
    near "$val" "$(field loss)"
}

a_later_best_does_not_pass_for_a_resumed_runs() {
    train text.txt --out start --stop_after 5
    resume text.txt --resume start --out m
    resume text.txt --resume start --out m --freeze '*.weight'
    val=$(field val_loss)
    evaluate m.best text.txt --split val
    near "$val" "$(field loss)"
}

a_finished_run_outlives_any_that_does_not_finish() {
    finish_and_copy
    for signal in INT KILL TERM INT; do
        stop_long_run $signal --csv m.csv --save_every 50 --eval_every 50
        is_as_it_was
    done
    grep -q "interrupted; saved step [0-9]* to m.unfinished" err
    resume text.txt --resume m.unfinished --csv m.csv --stop_after "$(($(field steps) + 1))"
    [ "$(wc -l <m.unfinished.csv)" -eq "$(($(field steps) + 1))" ]
    is_as_it_was

    for flags in "--stop_after 3" "--stop_after 3 --weights_only 1"; do
        # shellcheck disable=SC2086
        train text.txt --out m --csv m.csv $flags
        is_as_it_was
    done
    exits 1 diverged train text.txt --out m --csv m.csv --placement none --lr 1e30 --save_every 1
    is_as_it_was
    exits 1 "cannot write m.unf" with_small_files train text.txt --out m --csv m.csv --seed 2
    is_as_it_was
}

# This weight decay multiplies the weights by -8 at each step, until they overflow.
a_run_that_diverges_late_says_where_it_is() {
    finish_and_copy
    exits 1 "is saved in m.unfinished" train text.txt --out m --csv m.csv --lr 3 \
        --weight_decay 3 --schedule constant --steps 500 --save_every 1 --eval_every 0
    is_as_it_was
    evaluate m.unfinished text.txt
}

what_is_left_of_a_finished_run_is_kept_too() {
    train text.txt --out light --weights_only 1
    cp light before
    train text.txt --out light --weights_only 1 --stop_after 5
    cmp light before

    finish_and_copy
    train text.txt --out none --csv m.csv --stop_after 5
    train text.txt --out n --csv m.csv --stop_after 5
    is_as_it_was
    rm m
    for _ in 1 2; do train text.txt --out m --stop_after 5; done
    cmp m.best copy/m.best
}

a_repeated_run_that_finishes_ends_up_at_out() {
    finish_and_copy
    train text.txt --out m --csv m.csv --seed 2 --stop_after 15
    exits 0 "saved step 20 to m" train text.txt --out m --csv m.csv --seed 3 --save_every 5
    train text.txt --out n --csv n.csv --seed 3
    for ending in "" .best .csv; do cmp "m$ending" "n$ending"; done
    [ "$(echo m*)" = "m m.best m.csv" ]
}

a_script_that_stops_and_resumes_can_be_repeated() {
    for seed in 1 2 3; do
        train text.txt --out m --csv m.csv --seed $seed --eval_every 5 --stop_after 5
        resume text.txt --resume m --csv m.csv --eval_every 5 --stop_after 10
        resume text.txt --resume m --csv m.csv --eval_every 5 --steps 20
        train text.txt --out n --csv n.csv --seed $seed --eval_every 5
        for ending in "" .best .csv; do cmp "m$ending" "n$ending"; done
    done
    [ "$(echo m*)" = "m m.best m.csv" ]
}

a_finished_run_stays_while_it_is_extended() {
    finish_and_copy
    resume text.txt --resume m --steps 40 --out n --lr 5 --final_lr 5
    train text.txt --out m --csv m.csv --seed 2 --stop_after 5
    resume text.txt --resume m --csv m.csv --steps 40 --stop_after 30 --lr 5 --final_lr 5
    is_as_it_was
    resume text.txt --resume m --csv m.csv --steps 40
    cmp m n
    cmp m.best copy/m.best
    [ "$(wc -l <m.csv)" -eq 41 ]
    head -21 m.csv | cmp - copy/m.csv
}

an_interrupted_run_stays_until_another_has_come_as_far() {
    train text.txt --out whole --csv whole.csv
    train text.txt --out m --csv m.csv --stop_after 15
    exits 0 "is now m.step-15" train text.txt --out m --csv m.csv --stop_after 2
    train text.txt --out m --csv m.csv --stop_after 1
    resume text.txt --resume m.step-15 --csv m.step-15.csv
    cmp m.step-15 whole
    cmp m.step-15.csv whole.csv

    for seed in 1 2; do
        train text.txt --out n --csv n.csv --seed $seed --stop_after 9 --save_every 2
    done
    [ "$(echo n*)" = "n n.best n.csv" ]
}

a_run_left_aside_is_not_taken_for_a_later_one() {
    train text.txt --out m
    train text.txt --out m --seed 2 --stop_after 5
    rm m m.best
    train text.txt --out m --seed 3
    cp m before
    resume text.txt --resume m
    cmp m before
}

a_live_run_keeps_others_out_and_a_killed_one_does_not() {
    ln -s m link
    start_long_run --csv m.csv --save_every 50 --eval_every 99999999 # so m.best is still to come
    live=$!
    trap 'kill -KILL $live' EXIT
    for flags in "--out m" "--out ./link" "--out m.best" "--out m.unfinished" "--csv m.csv"; do
        # shellcheck disable=SC2086
        exits 1 "another run is writing" train text.txt --out none $flags
    done
    exits 1 "another run is writing m" resume text.txt --resume m
    kill -KILL $live
    trap - EXIT
    not wait $live
    train text.txt --out m --csv m.csv
    [ "$(find . -name '*lock')" = "" ]
}

a_failed_write_keeps_the_old_checkpoint() {
    train text.txt --out m --eval_every 0
    cp m before
    exits 1 "cannot write m" with_small_files train text.txt --out m --seed 2 --eval_every 0
    cmp m before
    [ "$(echo m*)" = m ]
}

divergence_keeps_the_old_checkpoint() {
    train text.txt --out m
    cp m before
    for steps in 1 20; do
        exits 1 "diverged at step" train text.txt --out m --placement none --lr 1e30 \
            --steps $steps --save_every 1
        [ "$(field train_loss)" = nan ]
    done
    cmp m before
    test -s m.best
}

a_signal_saves_and_then_ends_the_run() {
    hangup=HUP:129
    if sh -c 'kill -HUP $$'; then hangup=; fi # under nohup, train too ignores it
    for signal in INT:130 TERM:143 $hangup; do
        stop_long_run "${signal%:*}" --save_every 0
        [ "$status" -eq "${signal#*:}" ]
        grep -q -e "--resume 'm'" err
        resume text.txt --resume m --stop_after "$(($(field steps) + 1))"
    done
}

# The run waits at the pipe of its CSV until nothing reads its output any more.
losing_the_output_costs_no_run() {
    train text.txt --out whole
    mkfifo output log
    # shellcheck disable=SC2086
    "$BUILD/train" text.txt $TINY --out m --csv log >output 2>&1 &
    : <output
    cat log >/dev/null
    wait $! || true
    cmp m whole
}

# The run fills the pipe of its CSV, and waits there while its best checkpoint is made to fail.
a_failed_validation_costs_no_run() {
    train text.txt --out none --csv plain # if this fails, nothing would ever open the pipe
    mkfifo log
    for every in 2499 2500; do
        # shellcheck disable=SC2086
        "$BUILD/train" text.txt $TINY --context 1 --batch 1 --steps 2500 --eval_every $every \
            --save_every 0 --threads 1 --out $every --csv log >out 2>err &
        { mkdir $every.best && cat; } <log >/dev/null
        not wait $!
        grep -q "cannot write $every.best" err
        exits 0 "at step $every already" resume text.txt --resume $every --stop_after 1 --out none
    done
}

a_kill_leaves_a_whole_checkpoint() {
    for pause in 0.01 0.02 0.03 0.05; do
        rm -f m m.best
        start_long_run --save_every 1
        sleep $pause
        kill -KILL $!
        not wait $!
        "$BUILD/eval" m text.txt
    done
}

with_little_memory() { (ulimit -v 300000 && "$@"); }

a_memory_cap_gives_a_message() {
    exits 1 "out of memory: this needs" with_little_memory train text.txt --batch 100000 --threads 1
    train text.txt --out m --stop_after 1
    for start in --resume --init; do
        exits 1 "this needs" with_little_memory resume text.txt $start m --batch 100000
    done
    exits 1 "out of memory" with_little_memory train /dev/zero
}

# AddressSanitizer cannot start under a memory cap, and macOS does not enforce one.
[ -z "$SANITIZED" ] && [ "$(uname)" = Linux ] && capped=a_memory_cap_gives_a_message
# shellcheck disable=SC2086
run_tests weights_only_is_a_third_of_the_size the_best_checkpoint_is_kept_beside_the_last \
    a_file_called_best_never_gets_worse another_runs_best_does_not_pass_for_this_ones \
    a_later_best_does_not_pass_for_a_resumed_runs a_finished_run_outlives_any_that_does_not_finish \
    a_run_that_diverges_late_says_where_it_is what_is_left_of_a_finished_run_is_kept_too \
    a_repeated_run_that_finishes_ends_up_at_out a_script_that_stops_and_resumes_can_be_repeated \
    a_finished_run_stays_while_it_is_extended \
    an_interrupted_run_stays_until_another_has_come_as_far \
    a_run_left_aside_is_not_taken_for_a_later_one \
    a_live_run_keeps_others_out_and_a_killed_one_does_not a_failed_write_keeps_the_old_checkpoint \
    divergence_keeps_the_old_checkpoint a_signal_saves_and_then_ends_the_run \
    losing_the_output_costs_no_run a_failed_validation_costs_no_run \
    a_kill_leaves_a_whole_checkpoint $capped
