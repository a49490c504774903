#!/bin/sh
# What needs Python or CMake: the tests in python/, and the programs of manual/embedding.md.
# `set -e` ignores all but the last command of an && list, so each command has a line of its own.
# shellcheck disable=SC2086,SC2046
BUILD=$(cd "$1" && pwd)
. tests/cli/harness.sh
export BUILD PYTHONDONTWRITEBYTECODE=1 HF_HUB_OFFLINE=1
export OMP_NUM_THREADS=1 # the models are too small to share out
EMBEDDING=$ROOT/tests/embedding

# In two processes and no more, since each takes seconds to load PyTorch. The first has the tests
# that start other Pythons.
with_pytorch() {
    export PYTHONPATH="$ROOT/examples/pytorch:$ROOT/tests/reference:$ROOT/tests/python"
    export HF_HOME="$PWD/huggingface" # where Transformers copies the code that a folder carries
    broken=0
    slow="test_pages test_torchrun"
    others=$(cd "$ROOT/tests/python" && printf '%s\n' test_*.py | sed 's/\.py$//')
    $PYTHON -m unittest $slow >slow.log 2>&1 &
    $PYTHON -m unittest $(echo "$others" | grep -vxF "$(printf '%s\n' $slow)") 2>&3 || broken=1
    wait $! || broken=1
    cat slow.log >&3
    [ $broken = 0 ]
}

# is_what_sample_writes FILE CHECKPOINT PROMPT
is_what_sample_writes() {
    "$BUILD/sample" "$2" --prompt "$3" --length 100 --temperature 0 >wanted
    cmp "$1" wanted
}

from_cmake() {
    cmake -S "$EMBEDDING" -B tale-build -DCMAKE_C_FLAGS=-O1 -DNORMTX_DIR="$ROOT"
    cmake --build tale-build
    train text.txt --steps 100 --out model
    tale-build/tale model "the " >written
    is_what_sample_writes written model "the "
    exits 1 "nowhere" tale-build/tale nowhere "the "
}

from_ctypes() {
    ${CC:-cc} -O1 -shared -fPIC -I"$ROOT" "$EMBEDDING/bridge.c" -lm -o bridge.so
    $PYTHON "$EMBEDDING/tale.py" text.txt model "the " >written
    is_what_sample_writes written model "the "
    "$BUILD/eval" model text.txt >out
    awk "BEGIN { exit !($(field loss) < 2) }" # from 3.5 or more without training
    exits 1 "RuntimeError: nowhere" $PYTHON "$EMBEDDING/tale.py" nowhere model "the "
}

the_manual_shows_these_files() {
    for file in "$EMBEDDING"/*; do
        sed -n "/^\`$(basename "$file")\`/,/^\`\`\`\$/p" "$ROOT/examples/manual/embedding.md" >shown
        sed '1,/^```/d;$d' shown | cmp - "$file"
    done
}

run_tests with_pytorch from_cmake from_ctypes the_manual_shows_these_files 3>&2
