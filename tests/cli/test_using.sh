#!/bin/sh
# Using a trained model: what eval scores, and what sample writes.
. tests/cli/harness.sh

eval_scores_the_tail() {
    train text.txt --out m
    "$BUILD/zoo" text.txt --arch t5 --layers 1 --width 8 --context 8 --steps 1 --out t5 >out
    printf 'the one and the' >a
    printf 'the one anoooot' >b
    for model in t5 m; do
        exits 0 "scored 14 characters" evaluate $model a
        [ "$("$BUILD/eval" $model b)" != "$(cat out)" ]
    done

    whole=$(field loss)
    head -c 9 a | evaluate m -
    first=$(field loss)
    tail -c 7 a | evaluate m -
    near "$whole" "$(echo "$first $(field loss)" | awk '{ print (8 * $1 + 6 * $2) / 14 }')"
    exits 0 "scored 592 characters" evaluate m text.txt --split val
}

each_characters_loss_is_a_row() {
    printf 'a,"b\n' >>text.txt
    train text.txt --out m
    printf 'the a,"b the end' >short
    evaluate m short
    mean=$(field loss)
    evaluate m short --each
    [ "$(head -1 out)" = position,loss,character ]
    [ "$(wc -l <out)" -eq 16 ]
    grep -q '^6,[0-9.]*,","$' out
    grep -q '^7,[0-9.]*,""""$' out
    near "$mean" "$(awk -F, '{ sum += $2 } END { print sum / 15 }' out)"
}

a_line_stays_text_in_the_csv() {
    printf '=1+1\n"a",b\n' >list
    train list --lines 1 --out m
    evaluate m list --each
    [ "$(sed 1d out | cut -d, -f3-)" = "$(printf '%s\n' "5,\"'=1+1\",1" '6,"""a"",b",2')" ]
}

unknown_characters_can_be_skipped() {
    train text.txt --out m
    printf 'the\n~one~' >new
    exits 1 "--unknown skip" evaluate m new
    grep -q 'character 5, .* on line 2' err
    exits 0 "skipped 2 characters" evaluate m new --unknown skip
    tr -d '~' <new | "$BUILD/eval" m - | cmp - out
    exits 1 "--unknown skip" sample m --prompt 'th~e'
    exits 0 "skipped 1 character " sample m --prompt 'th~e' --unknown skip
    "$BUILD/sample" m --prompt the | cmp - out
    exits 2 "refuse or skip" sample m --unknown drop
}

a_prompt_in_another_encoding_is_explained() {
    LC_ALL=C tr e '\351' <text.txt >latin1
    train latin1 --out m
    exits 1 Latin-1 sample m --prompt 'thé'
    exits 1 Latin-1 "$BUILD/inspect" m --prompt 'thé'
    exits 0 Latin-1 sample m --stop 'é'
    printf 'thé' | exits 1 Latin-1 evaluate m -
}

a_refused_backslash_points_to_the_manual() {
    train text.txt --out m
    place='"Giving a newline" in examples/manual/programs.md'
    exits 1 "$place" sample m --prompt 'the\n'
    exits 1 "$place" "$BUILD/inspect" m --prompt 'the\n'
    exits 0 "$place" sample m --stop '\n'
    exits 1 vocabulary sample m --prompt 'the~'
    not grep -q newline err
    grep -q '^#* Giving a newline$' "$ROOT/examples/manual/programs.md"
    sample m --length 2000 --stop '
'
    [ "$(wc -l <out)" -eq 1 ]
}

several_samples_differ() {
    train text.txt --out m
    sample m --prompt the --length 30 --count 3
    [ "$(grep -c '^---$' out)" -eq 2 ]
    [ "$(wc -c <out)" -eq 109 ]
    [ "$(head -c 33 out)" = "$("$BUILD/sample" m --prompt the --length 30)" ]
    [ "$(head -c 33 out)" != "$(tail -c 33 out)" ]
}

a_sample_ends_at_its_stop() {
    train text.txt --out m
    sample m --prompt 'e e ' --length 2000
    whole=$(tail -c +5 out)
    sample m --prompt 'e e ' --length 2000 --stop 'e '
    [ "$(cat out)" = "e e ${whole%%e *}e " ]
    exits 0 "can never be written" sample m --stop '~'
    exits 2 "--stop is empty" sample m --stop ''
}

a_model_of_lines_writes_whole_lines() {
    printf 'anna\nbob\nanna\nbob\n' >names
    train names --lines 1 --val_fraction 0 --steps 100 --width 16 --out m
    sample m --count 20 --temperature 0.2
    [ "$(wc -l <out)" -eq 20 ]
    [ "$(sort -u out | tr '\n' ' ')" = "anna bob " ]
    sample m --prompt b --count 2 --temperature 0
    printf 'bob\nbob\n' | cmp - out
    sample m --count 200 --temperature 1000
    not grep -q '^$' out
    exits 2 "one line" sample m --prompt "$(printf 'a\nb')"
}

# The whole sample would take hours.
a_closed_pipe_ends_a_sample_quietly() {
    train text.txt --out m
    { "$BUILD/sample" m --length 2000000000 2>err && echo ended >status; } | head -c 10 >out
    [ "$(wc -c <out)" -eq 10 ]
    test -s status
    not test -s err
}

run_tests eval_scores_the_tail each_characters_loss_is_a_row a_line_stays_text_in_the_csv \
    unknown_characters_can_be_skipped a_prompt_in_another_encoding_is_explained \
    a_refused_backslash_points_to_the_manual several_samples_differ a_sample_ends_at_its_stop \
    a_model_of_lines_writes_whole_lines a_closed_pipe_ends_a_sample_quietly
