#!/bin/sh
# The study's form in the zoo program: new runs get all of it, and released checkpoints keep theirs.
# shellcheck disable=SC2086
. tests/cli/harness.sh

zoo() { "$BUILD/zoo" "$@" --threads 1 >out 2>err; }

# as_released NAME LOSS TRAIN_LOSS VAL_LOSS: what release 1.1.0 computes from that checkpoint, and
# after ten more steps, which have dropout
as_released() {
    text=$ROOT/tests/release-1.1/text.txt
    cp "$ROOT/tests/release-1.1/$1.safetensors" .
    evaluate "$1.safetensors" "$text" --split val
    near "$(field loss)" "$2" 0.00001
    zoo "$text" --resume "$1.safetensors" --steps 30
    near "$(field train_loss)" "$3" 0.0003
    near "$(field val_loss)" "$4" 0.0003
}

released_checkpoints_of_the_study_compute_what_they_did() {
    as_released study 3.034049 3.2465 2.9582
    as_released evolved 3.136515 3.4793 3.0102
}

a_new_run_of_the_study_has_its_whole_form() {
    zoo text.txt $TINY --arch t5-evolved --study 1 --steps 2 --out new.safetensors
    zoo text.txt --resume new.safetensors --steps 3
    grep -aq '"pair.t5.weight"' new.safetensors
}

run_tests released_checkpoints_of_the_study_compute_what_they_did \
    a_new_run_of_the_study_has_its_whole_form
