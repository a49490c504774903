#!/bin/sh
# Each task briefly, on its real data: the score must beat the control.  usage: full_size.sh BUILD
BUILD=$(cd "$1" && pwd)
. tests/cli/harness.sh

# beats MARGIN PROGRAM ARGUMENTS...: its score is above its control by at least so much
beats() {
    margin=$1 program=$2
    shift 2
    "$BUILD/$program" "$@" >out 2>err
    awk -v score="$(field score)" -v control="$(field control)" -v margin="$margin" \
        'BEGIN { exit !(score ~ /^[0-9]/ && score - control >= margin) }'
}

translation_beats_copying() {
    beats 0.01 translate /usr/share/trans/de-en --arch t5 --context 32 --width 48 --steps 1200
}

rnnsearch_reads_its_source() {
    "$BUILD/translate" /usr/share/trans/de-en --context 24 --width 32 --steps 400 >out 2>err
    tr -d , <out | awk '/wrong sources/ { gain = $NF - $4 } END { exit !(gain > 0.02) }'
}

images_beat_chance() {
    for file in /usr/share/datasets/fashion-mnist/*.gz; do
        gunzip -c "$file" >"$(basename "$file" .gz)"
    done
    beats 0.5 images . --steps 400
}

the_reader_beats_the_commonest_name() { beats 0.2 reader --steps 1500; }
retrieval_beats_chance() { beats 0.1 retrieval --steps 600 --batch 32; }

fine_tuning_beats_mismatched_targets() {
    beats 0.05 finetune --steps 600 --scratch 0
    first=$(field score)
    beats 0.05 finetune --score finetune.safetensors
    [ "$(field score)" = "$first" ]
}

run_tests translation_beats_copying rnnsearch_reads_its_source images_beat_chance \
    the_reader_beats_the_commonest_name retrieval_beats_chance fine_tuning_beats_mismatched_targets
