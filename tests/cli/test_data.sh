#!/bin/sh
# Data as people have it: several files, a text to validate on, and what is no text.
. tests/cli/harness.sh

# The characters that eval scored, one to a line, in quotes
scored() { sed 1d out | cut -d, -f3-; }

files_are_read_as_if_joined() {
    printf 'caf\303\251\r\n\344\270\255\360\237\230\200' | cat - text.txt >all
    train all --out whole
    for cut in 4 6 8 9 11 13 3000; do
        head -c $cut all >a
        tail -c +$((cut + 1)) all >b
        train a b --out m
        cmp m whole
    done
    : >empty
    { printf '\377\376' && iconv -f UTF-8 -t UTF-16LE b; } | train a empty - --out m
    cmp m whole
    evaluate whole all
    "$BUILD/eval" whole - b <a | cmp - out
    exits 2 "only once" train - - <text.txt
    exits 1 absent train text.txt absent
}

a_text_of_its_own_is_validated_whole() {
    printf 'the ~ and the # too' >val
    train text.txt --val val --out m
    grep -q '6000 characters, and 19 to validate on' err
    val=$(field val_loss)
    exits 0 "not trained on" train text.txt ./val --val val --out n
    cmp m n
    exits 0 "scored 18 characters" evaluate m val
    near "$val" "$(field loss)"
    exits 0 "scored 5999 characters" evaluate m text.txt --split train
    exits 0 "scored 18 characters" evaluate m text.txt --val val
    exits 2 "--val" evaluate m text.txt --split val
    exits 1 "give that --val again" resume text.txt --resume m
    exits 2 "nothing to split" train text.txt --val val --shuffle 1
    : >val
    exits 1 "val has fewer than 2" train text.txt --val val
}

the_share_for_validation_can_be_set() {
    train text.txt --out usual
    train text.txt --out m --val_fraction 0.1 --shuffle 0
    cmp m usual
    train text.txt --out m --val_fraction 0.25
    val=$(field val_loss)
    exits 0 "scored 4499 characters" evaluate m text.txt --split train
    exits 0 "scored 1496 characters" evaluate m text.txt --split val
    near "$val" "$(field loss)"
    exits 1 "other --lines or validation flags" resume text.txt --resume m --val_fraction 0.2
    train text.txt --out m --val_fraction 0
    exits 0 "scored 5999 characters" evaluate m text.txt --split train
    exits 2 val_fraction train text.txt --val_fraction 1
}

# Ten chapters, each of one letter
shuffling_validates_on_all_of_the_text() {
    for letter in a b c d e f g h i j; do printf '%640s' '' | tr ' ' $letter; done >book
    train book --out m
    evaluate m book --split val --each
    [ "$(scored | uniq | tr -d '"\n')" = j ]
    for seed in 1 2; do
        train book --out m --shuffle 1 --seed $seed
        evaluate m book --split val --each
        scored >val$seed
    done
    cmp val1 val2
    [ "$(uniq val1 | tr -d '"\n')" = abcdefghij ]
    exits 0 "scored 5759 characters" evaluate m book --split train
    train book --out parts --shuffle 1 --seed 2 --stop_after 5
    resume book --resume parts
    cmp parts m
}

# Splitting any other data would score text that the model was trained on.
a_split_is_of_the_runs_own_data() {
    head -c 3000 text.txt >a
    tail -c 3000 text.txt >b
    train a b --out m
    val=$(field val_loss)
    evaluate m text.txt --split val
    near "$val" "$(field loss)"
    for split in val train; do
        exits 1 "these files in another order" evaluate m b a --split $split
        exits 1 "different text than a;" evaluate m a --split $split
        exits 1 "validation flags" evaluate m a b --split $split --val_fraction 0.5
        exits 1 "validation flags" evaluate m a b --split $split --shuffle 1
    done
    evaluate m b a
    evaluate m b a --split all
    exits 0 "scored 2999 characters" evaluate m a --val b

    LC_ALL=C sed '1s/"text=/"note=/' m >unrecorded
    exits 0 "scored 592 characters" evaluate unrecorded b a --split val
}

what_is_not_text_is_refused() {
    iconv -f UTF-8 -t UTF-16LE text.txt >utf16
    gzip <text.txt >packed
    tr -d '\0' <packed >noise
    for file in utf16 packed noise; do
        exits 1 "$file is not text" train text.txt $file
        grep -q -e --force_text err
    done
    exits 1 "standard input is not text" train - <packed
    train packed --force_text 1 --out m --stop_after 5
    resume packed --resume m
    evaluate m packed
    LC_ALL=C tr e '\351' <text.txt >latin1
    exits 0 "each is kept as a token" train latin1
}

run_tests files_are_read_as_if_joined a_text_of_its_own_is_validated_whole \
    the_share_for_validation_can_be_set shuffling_validates_on_all_of_the_text \
    a_split_is_of_the_runs_own_data what_is_not_text_is_refused
