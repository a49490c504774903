#!/bin/sh
# Lists of lines: how they are read, split, trained on, scored and sampled.
. tests/cli/harness.sh

# A sorted list of words of at most 7 letters
write_words() { tr -cs '[:lower:]' '\n' <text.txt | cut -c1-7 | sort -u | grep . >words; }

# copies N FILE: the file's lines, N times over
copies() { for _ in $(seq "$1"); do cat "$2"; done; }

# lines_of SPLIT MODEL LIST: writes that part's lines to a file called SPLIT.
lines_of() {
    evaluate "$2" "$3" --split "$1" --each
    sed 1d out | cut -d'"' -f2 >"$1"
}

lines_are_split_by_line_from_all_over() {
    write_words
    train words --lines 1 --out m
    val=$(field val_loss)
    evaluate m words --split val
    near "$val" "$(field loss)"
    for split in val train; do
        evaluate m words --split $split --each
        sed 1d out | cut -d'"' -f2 >$split
    done
    sort val train | cmp - words
    [ "$(wc -l <val)" -eq $((($(wc -l <words) + 5) / 10)) ]
    head -15 words | cat - val | sort | uniq -d | grep -q .
    train words --lines 1 --shuffle 0 --out m
    evaluate m words --split val --each
    [ "$(sed 1d out | cut -d'"' -f2)" = "$(tail -"$(wc -l <val)" words)" ]
}

a_line_sees_no_other_and_no_padding() {
    write_words
    train words --lines 1 --out m
    echo a >short
    printf 'thereat\na\n' >both
    exits 0 "scored 2 characters" evaluate m short
    alone=$(field loss)
    exits 0 "scored 10 characters" evaluate m both --each
    [ "$(head -1 out)" = index,loss,characters,text,line ]
    near "$alone" "$(sed -n 's/^2,\(.*\),2,"a",2$/\1/p' out)" 0.00001
    near "$(sed -n 's/^loss=\([^ ]*\) .*/\1/p' err)" \
        "$(awk -F, '{ sum += $2 * $3 } END { print sum / 10 }' out)"
}

# With no update, a step's loss is that of its lines: of the only one, or of a mix of two.
training_counts_no_padding() {
    printf 'a\nabcdefg\n' >two
    train two --lines 1 --val_fraction 0 --lr 0 --init_std 1 --batch 2 --out m --csv log
    evaluate m two --each
    awk -F, 'FNR == 1 { next }
        NR == FNR { loss[FNR - 1] = $2; next }
        ($3 - (2 * loss[1] + 8 * loss[2]) / 10) ^ 2 < 1e-9 { mixed++; next }
        ($3 - loss[1]) ^ 2 > 1e-9 && ($3 - loss[2]) ^ 2 > 1e-9 { wrong++ }
        END { exit wrong || !mixed }' out log
}

lines_are_read_however_they_were_saved() {
    write_words
    train words --lines 1 --out clean
    { printf '\357\273\277' && sed "s/\$/$(printf '\r')/" words; } >windows
    tr '\n' '\r' <words >mac
    { echo && sed 's/a$/a  /; G' words && printf ' \t\n'; } >spaced
    printf %s "$(cat words)" >unended
    printf %s "$(head -50 words)" >first
    sed 1,50d words >second
    for files in windows mac spaced unended "first second"; do
        # shellcheck disable=SC2086
        train $files --lines 1 --out m
        cmp m clean
    done
    printf '\n \n' >blank
    exits 1 "blank has no lines" train blank --lines 1
    echo one >one
    exits 0 "too short for a validation split" train one --lines 1
    exits 2 "has no --lines" train words --lines 1 --arch t5
}

long_lines_are_counted() {
    printf 'abcdefg\nabcdefgh\nabcdefghijkl\nab\n' >list
    exits 0 "2 of 4 lines" train list --lines 1 --out m
    grep -q -e '--context 13 holds them all' err
    exits 0 "scored 33 characters" evaluate m list
}

a_model_of_lines_resumes_without_flags() {
    write_words
    set -- words --lines 1 --accumulate 2 --dropout 0.1 --val_fraction 0.3
    train "$@" --out whole
    train "$@" --out m --stop_after 7
    resume words --resume m
    cmp m whole
    exits 0 "--lines 1 --val_fraction 0.3" resume words --init m --out none
}

# ---- One loss ----

# A short line and a long one, equally often
write_short_and_long() {
    printf 'ab\nacdddddddddddddddddddddddddddd\n' >two
    copies 100 two >list
}

# With lines of unequal length, and some that take several windows
accumulated_batches_are_one_batch() {
    tr ' ' '\n' <text.txt >words
    train words --lines 1 --context 4 --batch 12 --out none --csv whole
    for rounds in 3 12; do
        train words --lines 1 --context 4 --batch $((12 / rounds)) --accumulate $rounds \
            --out none --csv parts$rounds
        paste -d, whole parts$rounds | awk -F, '
            NR > 1 && ($3 - $(3 + NF / 2)) ^ 2 < 1e-8 { equal++ }
            END { exit equal != 20 }'
    done
}

accumulating_does_not_favour_short_lines() {
    write_short_and_long
    train list --lines 1 --context 32 --width 16 --batch 1 --accumulate 16 --steps 200 \
        --threads 1 --out m
    sample m --count 1000 --length 2 --temperature 1
    near "$(grep -c '^ab$' out)" 500 80
}

# The lines differ only past a context of 8.
validation_scores_whole_lines() {
    write_words
    sed 's/^/abcdefghijkl/' words >list
    # shellcheck disable=SC2086
    "$BUILD/compare" list --lines 1 $TINY --context 8,32 --seeds 1 --out compared >out
    row=2
    for context in 8 32; do
        train list --lines 1 --context $context --out m
        val=$(field val_loss)
        lines_of val m list
        evaluate m val
        near "$val" "$(field loss)"
        near "$val" "$(awk -F, -v row=$row 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
            NR == row { print $at["val_loss"] }' compared/runs.csv)"
        row=$((row + 1))
    done
}

# With no update, training on many windows measures what eval does.
training_weighs_every_character_alike() {
    printf 'aaaaaaa\nbcdefghijklmnopqrstuvwxyz\n' >list
    train list --lines 1 --val_fraction 0 --lr 0 --init_std 1 --batch 64 --accumulate 64 \
        --steps 1 --threads 1 --out m
    trained=$(field train_loss)
    evaluate m list
    near "$trained" "$(field loss)" 0.03
}

a_long_line_is_learned_to_its_end() {
    echo abcdefghijklmnopqrstuvwxyz >list
    train list --lines 1 --width 16 --steps 150 --out m
    grep -q '^abcdefghijklmnopqrstuvwxyz$' out
    sample m --temperature 0
    cmp out list
}

# The start token and 7 characters fill the context, so the 8th begins a window of its own.
a_long_sample_starts_afresh_where_training_does() {
    write_words
    train words --lines 1 --lr 0 --init_std 1 --steps 1 --out m
    for prompt in thereat oneands thereate oneandse; do
        sample m --prompt $prompt --count 20 --length 6 --temperature 2
        sed "s/^$prompt//" out >$prompt
    done
    not cmp -s thereat oneands
    cmp thereate oneandse
}

# ---- Equal lines ----

equal_lines_fall_on_one_side() {
    write_words
    head -100 words >hundred
    copies 10 hundred >scattered
    sort scattered >sorted
    for list in scattered sorted; do
        for shuffle in 0 1; do
            train $list --lines 1 --shuffle $shuffle --steps 1 --out m
            not grep -q 'also trained on' err
            lines_of val m $list
            lines_of train m $list
            [ "$(wc -l <val)" -eq 100 ]
            [ "$(sort -u val | wc -l)" -eq 10 ]
            sort val train | cmp - sorted
        done
    done
}

a_very_frequent_line_is_trained_on() {
    write_short_and_long
    exits 0 "all of the list is trained on" train list --lines 1 --out m
    exits 1 "too many copies" evaluate m list --split val
    write_words
    head -20 words | cat - list >both
    train both --lines 1 --shuffle 0 --out m
    lines_of val m both
    sed -n 19,20p words | cmp - val
}

lines_that_are_also_in_the_file_of_val_are_counted() {
    write_words
    { head -3 words && echo eeee; } >held
    exits 0 "3 of the 4 lines for validation" train words --lines 1 --val held --out none
}

# Its list repeats lines. The figures are those that release 1.1.0 prints.
a_checkpoint_of_1_1_keeps_its_split() {
    cp "$ROOT/tests/release-1.1/lines.safetensors" m
    cp "$ROOT/tests/release-1.1/words.txt" .
    exits 0 "keeps its split" evaluate m words.txt --split val
    near "$(field loss)" 2.802632 0.00001
    resume words.txt --resume m --steps 30
    near "$(field train_loss)" 2.8897 0.0002
    near "$(field val_loss)" 2.7857 0.0002
    evaluate m words.txt --split val
    near "$(field loss)" 2.7857 0.0002
    sed 1d words.txt >other
    exits 1 "different text" evaluate m other --split val
}

learning_a_list_by_heart_is_overfitting() {
    write_words
    awk 'length > 4' words | head -30 >few
    exits 0 overfitting train few --lines 1 --width 32 --batch 16 --steps 200 \
        --threads 1 --out none
    not grep -q -e collapsed -e --shuffle err
    exits 0 collapsed train few --lines 1 --lr 1e-9 --out none
    not grep -q overfitting err
}

sample_counts_the_lines_that_are_in_a_list() {
    write_words
    train words --lines 1 --steps 100 --out m
    sample m --count 300
    not test -s err
    mv out alone
    known=$(grep -cxFf words alone)
    [ "$known" -gt 0 ]
    exits 0 "$known of 300 lines are in words" sample m words --count 300
    cmp out alone
    sed "s/\$/ $(printf '\r')/" alone >windows
    exits 0 "300 of 300 lines are in the lists" sample m words windows --count 300
    exits 1 absent sample m absent
}

each_row_has_the_lines_number_in_its_file() {
    write_words
    { echo && sed G words; } >spaced
    printf 'eee\r\n \r\n\r\nttt\r\n' >more
    train spaced --lines 1 --out m
    for split in all train val; do
        evaluate m spaced --split $split --each
        sed 1d out | awk -F, 'NR == FNR { line[FNR] = "\"" $0 "\""; next }
            line[$5] != $4 || $1 != FNR { wrong++ }
            END { exit wrong || FNR < 5 }' spaced -
    done
    evaluate m spaced more --each
    [ "$(head -1 out)" = index,loss,characters,text,line,file ]
    [ "$(tail -2 out | cut -d, -f4- | xargs)" = "eee,1,more ttt,4,more" ]
    evaluate m spaced --val more --each
    [ "$(sed 1d out | cut -d, -f4,5 | xargs)" = "eee,1 ttt,4" ]
}

run_tests lines_are_split_by_line_from_all_over a_line_sees_no_other_and_no_padding \
    training_counts_no_padding lines_are_read_however_they_were_saved long_lines_are_counted \
    a_model_of_lines_resumes_without_flags accumulated_batches_are_one_batch \
    accumulating_does_not_favour_short_lines validation_scores_whole_lines \
    training_weighs_every_character_alike a_long_line_is_learned_to_its_end \
    a_long_sample_starts_afresh_where_training_does equal_lines_fall_on_one_side \
    a_very_frequent_line_is_trained_on lines_that_are_also_in_the_file_of_val_are_counted \
    a_checkpoint_of_1_1_keeps_its_split learning_a_list_by_heart_is_overfitting \
    sample_counts_the_lines_that_are_in_a_list each_row_has_the_lines_number_in_its_file
