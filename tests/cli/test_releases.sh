#!/bin/sh
# Checkpoints that releases 1.0.0 and 1.1.0 saved, against what release 1.1.0 computes from them.
. tests/cli/harness.sh

# The checkpoint, its text, its loss on the validation part and on all of the text, and its two
# losses once it has been resumed to 30 steps (40 for the first). Where a shared norm now keeps
# running statistics for each use, further training gives other figures, and those are "-".
figures() {
    cat <<'END'
format1/model            text.txt  2.031704 1.785563 1.9231 1.7991
release-1.1/evolved      text.txt  3.136515 3.178916 3.4793 3.0102
release-1.1/lines        words.txt 2.802632 2.814632 2.8897 2.7857
release-1.1/mhc          text.txt  3.122941 3.163676 3.2415 3.1076
release-1.1/muon         text.txt  3.639545 3.648014 3.6772 3.6199
release-1.1/shared-batch text.txt  3.817204 3.810002 3.4740 -
release-1.1/shared-power text.txt  3.096002 3.108600 -      -
release-1.1/stopped      text.txt  3.398952 3.408194 3.5829 3.3915
release-1.1/study        text.txt  3.034049 3.003203 3.2465 2.9582
END
}

# for_each FUNCTION: calls it with each checkpoint copied to m, and its figures in variables.
for_each() {
    figures >table
    while read -r name text val all resumed_train resumed_val; do
        cp "$ROOT/tests/$name.safetensors" m
        cp "$ROOT/tests/${name%/*}/$text" data
        $1
    done <table
}

every_stored_checkpoint_has_figures() {
    (cd "$ROOT/tests" && ls format1/*.safetensors release-*/*.safetensors) | sort >stored
    figures | awk '{ print $1 ".safetensors" }' | sort | cmp - stored
}

score() {
    evaluate m data --split val
    near "$(field loss)" "$val" 0.00002
    evaluate m data
    near "$(field loss)" "$all" 0.00002
}

each_scores_what_it_did() { for_each score; }

go_on() {
    steps=30
    if [ "$name" = format1/model ]; then steps=40; fi
    resume data --resume m --steps $steps --threads 1
    [ "$resumed_train" = - ] || near "$(field train_loss)" "$resumed_train" 0.0003
    [ "$resumed_val" = - ] || near "$(field val_loss)" "$resumed_val" 0.0003

    # The checkpoint that this release wrote is still held to the same split.
    trained=$(field val_loss)
    evaluate m data --split val
    near "$(field loss)" "$trained"
    exits 1 "different text" resume data --resume m --val_fraction 0.3
}

each_resumes_on_its_own_split() { for_each go_on; }

a_finished_one_is_kept_from_an_unfinished_run() {
    cp "$ROOT/tests/release-1.1/muon.safetensors" m
    train text.txt --out m --stop_after 5
    cmp m "$ROOT/tests/release-1.1/muon.safetensors"
}

a_stopped_one_knows_its_csv() {
    stored=$ROOT/tests/release-1.1
    cp "$stored/stopped.safetensors" m
    awk -F, -v OFS=, 'NR == 24 { $3 += 0.001 } 1' "$stored/stopped.csv" >other
    exits 2 "does not have the rows" resume "$stored/text.txt" --resume m --csv other
    cp "$stored/stopped.csv" log
    resume "$stored/text.txt" --resume m --csv log
    head -26 log | cmp - "$stored/stopped.csv"
    [ "$(wc -l <log)" -eq 31 ]
}

run_tests every_stored_checkpoint_has_figures each_scores_what_it_did \
    each_resumes_on_its_own_split a_finished_one_is_kept_from_an_unfinished_run \
    a_stopped_one_knows_its_csv
