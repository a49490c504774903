#!/bin/sh
# The programs' flags, last lines and exit statuses, on good and bad input.
. tests/cli/harness.sh

every_program_has_help() {
    for program in train eval sample compare golden zoo papers gradcheck reader; do
        "$BUILD/$program" --help >out
        grep -q "^usage: $program" out
        exits 2 "--no-such" "$BUILD/$program" --no-such 1
    done
    "$BUILD/train" --help >printed
    grep -q 'rezero-norm .*Narang' printed
}

train_eval_and_sample_agree() {
    train text.txt --out m --csv log.csv
    tail -1 out | grep -Eq '^steps=20 train_loss=[0-9.]+ val_loss=[0-9.]+ ms_per_step=[0-9.]+$'
    grep -Eq 'parameters' err
    not grep -q "$(printf '\r')" err
    [ "$(wc -l <log.csv)" -eq 21 ]
    val=$(field val_loss)
    "$BUILD/eval" m text.txt --split val >out
    near "$val" "$(field loss)"
    near "$(field loss)" "$(field bits_per_char | awk '{ printf "%f", $1 * log(2) }')" 0.00001
    "$BUILD/sample" m --prompt "the " --length 50 --seed 0 >out
    [ "$(wc -c <out)" -eq 54 ]
    [ "$(head -c 4 out)" = "the " ]
    exits 0 "val_loss=nan means not measured" train text.txt --eval_every 0
    [ "$(field val_loss)" = nan ]
}

flags_have_many_spellings() {
    train text.txt --weight_decay 0.5 --seed 3 --out a
    train --seed=9 --weight-decay=0.5 text.txt --out=b --seed 3 --threads 5 --eval_every 3
    cmp a b
}

wrong_calls_name_the_cause() {
    exits 2 "--widht" train text.txt --widht 8
    exits 2 "--lr needs a value" train text.txt --lr
    exits 2 "--out needs a value" train text.txt --out --steps 3
    exits 2 "'10x'" train text.txt --steps 10x
    exits 2 "eval_every" train text.txt --eval_every 1.5
    exits 2 "'8 heads=1'" train text.txt --width "8 heads=1"
    exits 2 "post, pre, peri" train text.txt --placement prenorm
    exits 2 "3 heads" train text.txt --heads 3
    exits 2 "bias" train text.txt --placement ngpt --bias 1
    exits 2 "vocab" train text.txt --vocab 7
    exits 2 "missing" train
    exits 2 "unexpected argument 'other.txt'" "$BUILD/gradcheck" other.txt
    exits 2 "--lines must be 0 or 1, not 'text.txt'" train --lines text.txt
    exits 2 "weights_only" train text.txt --weights_only yes
    exits 2 "--arch" "$BUILD/zoo" text.txt
    exits 1 " bytes" train text.txt --batch 65536 --context 65536 --width 65536
    [ "$(echo ./*)" = "./err ./out ./text.txt" ]
}

bad_input_to_eval_and_sample() {
    train text.txt --out m
    exits 2 temperature "$BUILD/sample" m --temperature -1
    exits 2 temperature "$BUILD/sample" m --temperature nan
    exits 1 "'~'" "$BUILD/sample" m --prompt "a~"
    exits 1 text.txt "$BUILD/sample" text.txt
    head -c 3000 m >cut
    exits 1 "cut: the file is cut short" "$BUILD/eval" cut text.txt
    echo "the ~" >new.txt
    exits 1 "new.txt: character 5, '~'" "$BUILD/eval" m new.txt
    exits 2 "--split" "$BUILD/eval" m text.txt --split test
    [ "$("$BUILD/sample" m --temperature 1e-40)" = "$("$BUILD/sample" m --top_k 1 --seed 7)" ]
}

short_and_missing_texts() {
    for size in 0 1 8; do
        dd if=text.txt of=short.txt bs=1 count=$size
        exits 1 "short.txt has $size characters; context 8 needs at least 9" train short.txt
    done
    head -c 9 text.txt >short.txt
    exits 0 "too short for a validation split" train short.txt
    mkdir folder
    exits 1 folder train folder
    exits 1 absent.txt train absent.txt
}

saved_variants_give_the_same_model() {
    train text.txt --out clean
    printf '\357\273\277' >windows.txt
    sed "s/\$/$(printf '\r')/" text.txt | head -c "$((6000 + $(wc -l <text.txt)))" >>windows.txt
    { printf '\377\376' && iconv -f UTF-8 -t UTF-16LE text.txt; } >utf16.txt
    for variant in windows utf16; do
        train $variant.txt --out m
        cmp m clean
    done
    printf 'caf\351 \351' >>text.txt
    train text.txt --out m
    [ "$(grep -c 'not valid UTF-8' err)" -eq 1 ]
    "$BUILD/sample" m --prompt "$(printf '\351')" --length 0 >printed
    od -An -tx1 printed >bytes
    grep -q '^ *e9 *$' bytes
}

a_collapsed_run_is_no_failure() {
    exits 0 collapsed train text.txt --lr 1e-9
    grep -q -e 'more --steps' err
    train text.txt --lr 1e-9 --stop_after 5 2>err
    not grep -q collapsed err
}

a_run_that_ends_in_its_warmup_says_so() {
    exits 0 "reaches only 0.005 and not 0.01" train text.txt --steps 50 --warmup 100 --lr 0.01
    train text.txt --steps 50 --warmup 50 --stop_after 10
    not grep -q warm-up err
}

a_run_too_large_for_memory_is_refused() {
    exits 1 " bytes" train text.txt --layers 64 --width 128 --batch 65536 --context 64
    [ "$(echo ./*)" = "./err ./out ./text.txt" ]
}

a_containers_limits_are_read() {
    cat >limits.c <<'END'
#include "examples/programs/support/machine.h"
int main(int argc, char **argv) {
    return printf("%g %g", cores_of_container(argv[1]), memory_of_container(argv[1])) < argc;
}
END
    support=$ROOT/examples/programs/support
    ${CC:-cc} -I"$ROOT" limits.c "$support/machine.c" "$support/program.c" -lm -o limits
    [ "$(./limits nowhere)" = "0 0" ]

    mkdir -p new/proc/self new/sys/fs/cgroup/job/step
    echo 0::/job/step >new/proc/self/cgroup
    echo "max 100000" >new/sys/fs/cgroup/job/step/cpu.max
    echo "150000 100000" >new/sys/fs/cgroup/job/cpu.max
    echo 5000 >new/sys/fs/cgroup/job/step/memory.max
    echo 7000 >new/sys/fs/cgroup/memory.max
    [ "$(./limits new)" = "1.5 5000" ]

    mkdir -p old/proc/self old/sys/fs/cgroup/cpu,cpuacct/box old/sys/fs/cgroup/memory
    printf '4:memory:/box\n2:cpu,cpuacct:/box\n' >old/proc/self/cgroup
    echo 9000 >old/sys/fs/cgroup/memory/memory.limit_in_bytes
    (
        cd old/sys/fs/cgroup/cpu,cpuacct
        echo -1 >cpu.cfs_quota_us
        echo 300000 >box/cpu.cfs_quota_us
        echo 100000 | tee cpu.cfs_period_us >box/cpu.cfs_period_us
    )
    [ "$(./limits old)" = "3 9000" ]
    mkdir old/sys/fs/cgroup/cpuset
    printf '3:cpuset:/\n2:cpuacct,cpu:/box\n' >old/proc/self/cgroup
    [ "$(./limits old)" = "3 0" ]
}

the_limit_on_threads_is_kept() {
    export OMP_NUM_THREADS=4 OMP_THREAD_LIMIT=1
    exits 0 " 1 thread," train text.txt
}

golden_fails_on_an_altered_file() {
    good=$ROOT/tests/golden/placement-peri.safetensors
    LC_ALL=C sed 's/"test.clip":"0.25"/"test.clip":"9.25"/' "$good" >clip
    LC_ALL=C sed 's/"eps":"1e-05"/"eps":"1e-03"/' "$good" >eps
    exits 1 build "$BUILD/golden" "$good" clip eps absent
    grep -q 'clip: test.losses is off' out
    grep -q 'eps: test.logits is off' out
    [ "$(tail -1 out)" = "1 passed, 3 failed" ]
}

the_zoo_trains_resumes_and_samples() {
    [ "$("$BUILD/zoo" --list | wc -l)" -eq 36 ]
    for arch in $("$BUILD/zoo" --list | grep -vE '^t5-(synth|.*conv|mo|pkm|switch)'); do
        # shellcheck disable=SC2086
        "$BUILD/zoo" text.txt --arch "$arch" $TINY --stop_after 10 --out m >out
        "$BUILD/zoo" text.txt --resume m >out
        [ "$(field steps)" = 20 ]
        "$BUILD/sample" m --prompt the >printed
        grep -q '^the' printed
        "$BUILD/eval" m text.txt
    done
}

adaptive_clusters_follow_the_text_and_are_saved() {
    awk 'BEGIN { for (i = 0; i < 99; i++) printf "zzzzzzzzzzzzzzzzyyab" }' >skewed
    # shellcheck disable=SC2086
    "$BUILD/zoo" skewed --arch adaptive $TINY --adaptive_softmax 1 --out m >out
    trained=$(field val_loss)
    grep -aq '"own.frequent":"[12]"' m
    grep -aq '"cluster.2.thin_embed.weight"' m
    evaluate m skewed --split val
    near "$(field loss)" "$trained"
}

# Of 50 steps the last two are frozen, so a step before them is the last to change the weights.
weighted_branches_are_frozen_at_the_end() {
    for stop in 47 48 50; do
        # shellcheck disable=SC2086
        "$BUILD/zoo" text.txt --arch t5-weighted $TINY --steps 50 --schedule constant \
            --lr 1 --init_std 0.5 --freeze '*.weight+*.gain' --stop_after $stop --out "m$stop" >out
        evaluate "m$stop" text.txt
        field loss >"loss$stop"
    done
    not cmp loss47 loss48
    cmp loss48 loss50
    not grep -aq 'branch_alpha+' m50
}

gradcheck_reports_each_tensor() {
    "$BUILD/gradcheck" --placement ngpt >out
    grep -q '^ok  *blocks.1.attn.s_qk ' out
    tail -1 out | grep -q ' 0 failed$'
}

the_corpus_is_what_its_program_writes() {
    "$BUILD/tales" 2>err | cmp - "$ROOT/data/tales.txt"
    grep -q "$(sed 's/.*entropy of \([0-9.]*\).*/\1/' err)" "$ROOT/data/README.md"
}

run_tests every_program_has_help train_eval_and_sample_agree flags_have_many_spellings \
    wrong_calls_name_the_cause bad_input_to_eval_and_sample short_and_missing_texts \
    saved_variants_give_the_same_model a_collapsed_run_is_no_failure \
    a_run_that_ends_in_its_warmup_says_so \
    a_run_too_large_for_memory_is_refused a_containers_limits_are_read \
    the_limit_on_threads_is_kept golden_fails_on_an_altered_file \
    adaptive_clusters_follow_the_text_and_are_saved weighted_branches_are_frozen_at_the_end \
    the_zoo_trains_resumes_and_samples gradcheck_reports_each_tensor \
    the_corpus_is_what_its_program_writes
