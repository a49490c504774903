#!/bin/sh
# The task programs, on small generated data: they learn, and they refuse bad files by name.
# shellcheck disable=SC2086
. tests/cli/harness.sh
. tests/tasks/small_data.sh

SMALL="--layers 1 --heads 2 --width 16 --batch 16 --warmup 5 --threads 1"
translate() { "$BUILD/translate" $SMALL "$@" >out 2>err; }
images() { "$BUILD/images" --width 2 --batch 8 --warmup 0 --threads 1 "$@" >out 2>err; }
leads_by() { awk "BEGIN { exit !($(field score) - $(field control) >= $1) }"; }

translation_is_learned() {
    make_pairs
    translate pairs --steps 200 --lr 0.03
    leads_by 0.8
    grep -q '^answer  *[xy]*$' out
}

pairs_as_people_save_them_give_one_result() {
    make_pairs
    translate pairs --steps 3
    grep -v ms_per_step out >clean
    { printf '\357\273\277Source\tTARGET\n\n'; sed 's/$/ \t\r/' pairs; printf '\t\n'; head -3 pairs; } >messy
    sed 's/\([xy][xy]*\)/"\1"/' pairs | tr '\n' '\r' >old
    awk '{ print $1 "\t\t" $2 }' pairs >aligned
    for file in messy old aligned -; do
        translate $file --steps 3 <pairs
        grep -v ms_per_step out | cmp - clean
        not grep -q columns err
    done
    awk '{ print $0 "\tCC-BY 2.0 #" NR }' pairs >licensed
    translate licensed --steps 3
    grep -v ms_per_step out | cmp - clean
    grep -q "notice: licensed has more than two columns, first in line 1" err
}

bleu_counts_characters_where_targets_have_no_spaces() {
    make_pairs
    sed 's/x/八/g; s/y/六/g; s/$/个人/' pairs >chinese
    translate chinese --steps 200 --lr 0.02 --arch t5 --pos learned
    grep -q '^BLEU 1.0000 and chrF 1.0000, .* counts characters' out
    sed 's/$/ people/' pairs >spaced
    translate spaced --steps 1
    grep -q '^BLEU .* counts words' out
}

bad_pairs_name_the_file_the_line_and_the_package() {
    make_pairs
    exits 1 "absent: there is no such file" translate absent
    grep -q trans-de-en err
    { cat pairs; printf 12; } >cut
    exits 1 "cut, line 401: it has no tab" translate cut
    tr '\t' , <pairs >commas
    exits 1 "commas, line 1: it has no tab, and a comma" translate commas
    printf 'a\tb\tnote\nc\t\tnote\n' >gap
    exits 1 "gap, line 2: its second column is empty" translate gap
    printf '1\tHi.\t2\tSalut.\n' >numbered
    exits 1 "numbered, line 1: columns 1 and 3 are numbers" translate numbered
    printf 'id\tSource\tTarget\n' >indexed
    exits 1 "indexed, line 1: its header puts the pair in columns 2 and 3" translate indexed
    echo a | exits 1 "standard input, line 1: it has no tab" translate -
    printf 'a\tb\n\tc\n' >half
    exits 1 "half, line 2: one of its two columns is empty" translate half
    printf 'a\tb\nc\t\344\n' >latin
    exits 1 "latin, line 2: it is not UTF-8" translate latin
    printf 'Target\tSource\n' >turned
    exits 1 "turned, line 1: its header puts the target first" translate turned
    head -5 pairs >few
    exits 1 "few has 5 different pairs" translate few
    exits 2 "--arch must be" translate pairs --arch gru
}

a_dictionary_gives_its_sentences() {
    seq 20 | awk 'BEGIN { print "# Version :: 1" }
        { print "Wort {n} | Es sind (genau) " $0 ".; Anders. [x] :: word | It is " $0 "." }' >dictionary
    translate dictionary --steps 1
    grep -q '18 pairs to train on, and 2 held out' err
    grep -q '^source  *It is [0-9]*\.$' out
    grep -q '^target  *Es sind [0-9]*\.$' out
    head -c 300 dictionary >cut
    exits 1 "cut, line 6: the file is cut short" translate cut
    echo Wort >>dictionary
    exits 1 "dictionary, line 22: it has no ' :: '" translate dictionary
}

images_are_learned_under_each_norm() {
    make_images
    for norm in none rms batch weight; do
        images idx --norm $norm --steps 80 --lr 0.005 --noise 0.1
        [ "$(field score)" = 1.0000 ]
    done
    images idx --norm layer --steps 1
    images idx --norm prms --steps 1
    exits 2 "the choices are" images idx --norm dyt
}

bad_images_name_the_file_the_byte_and_the_package() {
    make_images
    exits 1 "absent/train-images-idx3-ubyte: No such" images absent
    grep -q dataset-fashion-mnist err
    labels=idx/t10k-labels-idx1-ubyte
    mv $labels $labels.gz
    exits 1 "$labels: there is only its .gz" images idx
    head -c 30 $labels.gz >$labels
    exits 1 "$labels: it is cut short at byte 30, in label 23 of 40" images idx
    head -c 6 $labels.gz >$labels
    exits 1 "cut short at byte 6, in its header" images idx
    cat $labels.gz $labels.gz >$labels
    exits 1 "it goes on at byte 48" images idx
    printf '\0\0\10\1\0\0\0\1\0' >$labels
    exits 1 "at byte 4, the count" images idx
    cp idx/t10k-images-idx3-ubyte $labels
    exits 1 "at byte 0, the mark of a file of labels" images idx
}

generated_tasks_repeat_by_seed_and_refuse_wrong_calls() {
    for run in 1 1b 2; do
        "$BUILD/retrieval" --width 4 --steps 2 --threads 1 --seed "${run%b}" 2>err |
            sed 's/ ms_per_step.*//' >"seed$run"
    done
    cmp seed1 seed1b
    not cmp seed1 seed2
    exits 2 "must be t5 or a variant" "$BUILD/finetune" --arch moe
    exits 2 "--vocab cannot be given" "$BUILD/reader" --vocab 9
    exits 1 "diverged" "$BUILD/retrieval" --steps 3 --norm none --init_std 1e6 --lr 1e38 --warmup 0
}

run_tests translation_is_learned pairs_as_people_save_them_give_one_result \
    bleu_counts_characters_where_targets_have_no_spaces \
    bad_pairs_name_the_file_the_line_and_the_package a_dictionary_gives_its_sentences \
    images_are_learned_under_each_norm bad_images_name_the_file_the_byte_and_the_package \
    generated_tasks_repeat_by_seed_and_refuse_wrong_calls
