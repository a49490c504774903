#!/bin/sh
# Which paths a program may write.
. tests/cli/harness.sh

the_default_name_replaces_nothing() {
    echo precious >model.safetensors
    train text.txt
    [ "$(cat model.safetensors)" = precious ]
    "$BUILD/eval" model-2.safetensors text.txt
}

# Each waits at its pipe, with its name chosen and nothing saved.
runs_started_together_have_their_own_names() {
    mkfifo pipe1 pipe2
    for n in 1 2; do
        # shellcheck disable=SC2086
        "$BUILD/train" text.txt $TINY --seed $n --csv pipe$n >/dev/null 2>>said &
    done
    wait_for grep -q model-2 said
    cat pipe1 pipe2 >log
    wait
    evaluate model.safetensors text.txt
    evaluate model-2.safetensors text.txt
    not cmp -s model.safetensors model-2.safetensors
    exits 1 diverged train text.txt --placement none --lr 1e30
    not test -e model-3.safetensors
}

two_names_for_one_output_are_refused() {
    mkdir folder
    ln -s folder linked
    ln -s al dangling
    for flags in "--out al --csv ./al" "--out folder/al --csv linked/al" "--out al --csv dangling" \
        "--out al --csv folder/../al.best"; do
        # shellcheck disable=SC2086
        exits 2 "would replace" train text.txt $flags
    done
    [ "$(echo al* folder/*)" = "al* folder/*" ]
    train text.txt --out m
    exits 2 "would replace" resume text.txt --init m --out n --csv ./m
    exits 2 "would replace" resume text.txt --init m.best --out m
}

no_output_replaces_the_text() {
    cp text.txt before
    ln text.txt m.best
    ln -s text.txt link
    for flag in "--out ./text.txt" "--out link" "--out m" "--csv link" "--csv n --out n"; do
        # shellcheck disable=SC2086
        exits 2 "would replace" train text.txt $flag
    done
    exits 2 "would replace" train before --val text.txt --out link
    exits 2 "would replace" train before text.txt --out link
    # shellcheck disable=SC2094
    exits 2 "would replace" train - --out text.txt <text.txt
    mkdir study
    cp text.txt study/runs.csv
    exits 2 "would replace" "$BUILD/compare" study/runs.csv --out study --context 8
    cmp text.txt before
}

no_output_replaces_a_file_of_another_kind() {
    train text.txt --out model --csv log
    "$BUILD/inspect" model --out page --dump dump >out
    echo 'step,name' >table
    printf '\010\0\0\0\0\0\0\0{"a":{}}' >weights
    echo '{"normtx": 1}' >json
    echo '<!doctype html><title>Mine</title>' >site
    files="model log page dump table weights json site"
    # shellcheck disable=SC2086
    cksum $files >before
    for file in $files; do
        [ "$file" = model ] || exits 2 "is not a checkpoint" train text.txt --out "$file"
        [ "$file" = log ] || exits 2 "is not train's CSV" train text.txt --out none --csv "$file"
        [ "$file" = page ] || exits 2 "would replace" "$BUILD/inspect" model.best --out "$file"
        [ "$file" = dump ] || exits 2 "would replace" "$BUILD/inspect" model.best --dump "$file"
    done
    # shellcheck disable=SC2086
    cksum $files | cmp - before

    for name in n.best n.unfinished; do
        cp table $name
        exits 2 "writing $name would replace" train text.txt --out n
        rm $name
    done
}

an_empty_file_or_a_device_is_no_obstacle() {
    touch m m.best m.csv
    train text.txt --out m --csv m.csv --stop_after 5
    [ "$(echo m*)" = "m m.best m.csv" ]
    resume text.txt --resume m --csv m.csv
    train text.txt --out /dev/null --csv /dev/null

    mkfifo pipe
    cat pipe >piped &
    train text.txt --out pipe --save_every 5
    wait
    cmp piped m
    echo "an earlier line" >all
    # shellcheck disable=SC2086
    "$BUILD/train" text.txt $TINY --out none --csv /dev/stdout >>all
    head -22 all | sed 1d | cmp - m.csv
}

a_link_is_written_through() {
    mkdir disk
    ln -s disk/model link
    ln -s disk/log log
    train text.txt --out link --csv log --stop_after 5
    resume text.txt --resume link --csv log
    test -L link -a -L log
    [ "$(wc -l <disk/log)" -eq 21 ]
    cp disk/model first
    train text.txt --out link --csv log --seed 2 --stop_after 5
    cmp disk/model first
    resume text.txt --resume link --csv log
    test -L link -a -L log
    not cmp -s disk/model first
    [ "$(echo disk/*)" = "disk/log disk/model" ]
}

an_unwritable_output_is_refused_before_training() {
    exits 1 "cannot write no/m" train text.txt --out no/m --steps 100000000
    exits 1 "not a regular file" train text.txt --out . --steps 100000000
    exits 1 "cannot write no/log" train text.txt --csv no/log --steps 100000000
}

run_tests the_default_name_replaces_nothing runs_started_together_have_their_own_names \
    two_names_for_one_output_are_refused no_output_replaces_the_text \
    no_output_replaces_a_file_of_another_kind an_empty_file_or_a_device_is_no_obstacle \
    a_link_is_written_through an_unwritable_output_is_refused_before_training
