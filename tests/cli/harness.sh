# Sourced by each shell test. A test is a function, run with `set -e` in an empty folder that has
# text.txt.
ROOT=$(pwd)
BUILD=${BUILD:-$ROOT/build}
TINY="--layers 1 --heads 2 --width 8 --context 8 --batch 4 --steps 20 --warmup 2 --lr 0.02"
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

# shellcheck disable=SC2086
train() { "$BUILD/train" $TINY "$@" >out 2>err; }
resume() { "$BUILD/train" "$@" >out 2>err; }
evaluate() { "$BUILD/eval" "$@" >out 2>err; }
sample() { "$BUILD/sample" "$@" >out 2>err; }

# field NAME: its value on the last line of `out`
field() { tail -1 out | tr ' ' '\n' | sed -n "s/^$1=//p"; }

# exits STATUS WORDS COMMAND...: the command ends so, and its standard error has those words.
exits() {
    want=$1 words=$2
    shift 2
    : >err # and then appended to, or the shell's trace would write over a function's own `2>err`
    "$@" >out 2>>err && status=0 || status=$?
    [ $status -eq "$want" ] && grep -qF -e "$words" err && return
    echo "$*: status $status, not $want with '$words'"
    return 1
}

# near A B [MARGIN]: two numbers agree
near() {
    awk -v a="$1" -v b="$2" -v margin="${3:-0.0001}" \
        'BEGIN { exit !(a b ~ /^[-+.e0-9]+$/ && a != "" && b != "" && (a - b) ^ 2 <= margin ^ 2) }'
}

# `set -e` ignores a command after `!`.
not() { if "$@"; then return 1; fi; }

# wait_for COMMAND...: until it succeeds, for at most a minute
wait_for() {
    for _ in $(seq 1200); do
        if "$@" 2>/dev/null; then return; fi
        sleep 0.05
    done
    return 1
}

run_tests() {
    passed=0 failed=0
    for test in "$@"; do
        mkdir "$WORK/$test"
        head -c 6000 "$ROOT/data/tales.txt" >"$WORK/$test/text.txt"
        (
            cd "$WORK/$test" || exit
            set -ex
            $test
        ) >"$WORK/log" 2>&1
        # shellcheck disable=SC2181
        if [ $? -eq 0 ]; then
            passed=$((passed + 1))
        else
            failed=$((failed + 1))
            echo "FAIL  $test" && tail -12 "$WORK/log" && tail -5 "$WORK/$test/err" 2>/dev/null
        fi
    done
    echo "$passed passed, $failed failed"
    [ $failed -eq 0 ]
}
