#!/bin/sh
# Each lesson's table still shows the point that the lesson makes.
# shellcheck disable=SC2016 # the awk programs are in single quotes
. tests/cli/harness.sh

# lesson NAME: builds it and runs it from the project's root, with its output in `out`.
# To compile the header for each would be slow, so they link the library that the programs use.
# A second argument is a sed script that shortens the lesson.
lesson() {
    here=$(pwd)
    sed "${2:-}" "$ROOT/examples/$1.c" >lesson.c
    (
        cd "$ROOT" || exit
        sh -c "$(cat "$BUILD/flags")"' -DNTX__IMPLEMENTED -Iexamples "$@"' cc \
            "$here/lesson.c" "$BUILD/normtx.o" -lm -o "$here/lesson"
        "$here/lesson"
    ) >out 2>err
    cat out
}

# rows COUNT SELECTION CLAIM: so many lines of `out` are selected, and the claim holds on each.
rows() {
    awk -v count="$1" '
        function near(x, y, share) { return x >= y * (1 - share) && x <= y * (1 + share) }
        '"$2"' { seen++; if (!('"$3"') || /nan|inf/) { print "not so: " $0; bad++ } }
        END { exit bad || seen != count }' out
}

# value SELECTION COLUMN
value() { awk "$1 { print \$$2 }" out; }

# Columns, from the right: RMSNorm, LayerNorm, no norm.
only_layernorm_ignores_a_shift_of_the_weights() {
    lesson 01_invariance
    rows 2 '/^scale [Wx]/' '$(NF - 2) > 1 && $(NF - 1) == 0 && $NF == 0'
    rows 1 '/^shift W/' '$(NF - 1) == 0 && $NF > 0.01'
    rows 2 '/^shift x|^scale one/' '$(NF - 1) > 0.01 && $NF > 0.01'
}

# Columns: h, the mistaken pass's error, the right one's.
finite_differences_tell_the_right_pass_from_the_wrong() {
    lesson 02_backward
    rows 13 '$1 ~ /^1e-/' '$2 > 1e-3'
    rows 1 '$1 == "1e-03"' "near(\$3, $(value '$1 == "1e-02"' 3) / 100, 0.1)"
    rows 1 '$1 == "1e-05"' '$3 < 1e-9'
    rows 1 '$1 == "1e-13"' '$3 > 1e-5'
}

# Columns: l; post, pre, peri; the same with larger weights.
only_pre_ln_grows_with_its_weights() {
    lesson 03_depth
    block='$1 ~ /^[0-9]+$/'
    rows 12 "$block" '$2 == 1 && $5 == 1'
    rows 12 "$block" 'near($4, sqrt(2 * $1 + 1), 0.15) && near($7, sqrt(2 * $1 + 1), 0.15)'
    rows 12 "$block" '$6 > 30 * $3'
}

training_goes_from_guessing_to_below_the_bigram() {
    lesson 04_training
    rows 1 '/^step +0 /' "near(\$3, $(value /^guessing/ 2), 0.02)"
    rows 1 '/^step 300 /' "\$3 < $(value /^bigram/ 2) - 0.3"
    rows 1 '/^bigram/' '$2 > 2 && $2 < 2.5'
}

# Columns: placement, step, loss; then the shortest and longest state, row and column.
ngpt_learns_on_the_sphere() {
    lesson 05_sphere
    rows 5 '$1 == "ngpt"' '$4 == 1 && $5 == 1 && $6 == 1 && $7 == 1 && $8 == 1 && $9 == 1'
    rows 2 '$2 == 100' '$3 < 2.5'
    rows 1 '$1 == "pre" && $2 == 100' "\$7 > 2 * $(value '$1 == "pre" && $2 == 0' 7) && \$5 > 2"
}

# Columns: placement, "lr", the rate, the largest entry.
a_high_rate_makes_only_pre_ln_massive() {
    lesson 06_massive_activations
    rows 1 '$1 == "pre" && $3 == 0.01' '$4 < 100'
    rows 1 '$1 == "pre" && $3 == 0.3' "\$4 > 2000 * $(value '$1 == "pre" && $3 == 0.01' 4)"
    rows 4 '$1 == "peri"' "\$4 < 10 * $(value '$1 == "peri" && $3 == 0.01' 4)"
}

# Columns: step; Peri-LN's loss and stream; ours. After 4 blocks k is 9.
the_averaged_placement_is_peri_ln_rescaled() {
    lesson 07_placement
    rows 5 '$1 ~ /^[0-9]+$/' 'near($4, $2, 0.001) && near(3 * $5, $3, 0.01)'
    rows 1 '$1 == 100' '$2 < 2.5'
}

# Columns: the run's name, which this adds; step, loss, likeness; the gradient at blocks 1 to 8.
post_ln_collapses_without_warm_up() {
    lesson 08_warmup 's/STEPS = 300/STEPS = 100/'
    awk '/steps of warm-up/ { run = $1 $3 } $1 ~ /^[0-9]+$/ { print run, $0 }' out >named
    mv named out
    rows 3 '$2 == 0' '$4 < 0.5 && $5 > $12 / 3 && $5 < $12 * 3'
    rows 1 '$1 == "post,0" && $2 == 100' '$3 > 3 && $4 > 0.99 && $5 < $12 / 100'
    rows 2 '$1 != "post,0" && $2 == 100' '$3 < 2.85 && $4 < 0.9 && $5 > $12 / 3'
}

# numbers: the numbers that begin the lines of its input, such as "1 2 3 "
numbers() { sed -n 's/^[ *]\{0,3\}\([0-9]\)\. .*/\1/p' | tr '\n' ' '; }

# answered HEADING: under it, the answers page has an answer to each exercise in the input.
answered() {
    asked=$(numbers)
    test -n "$asked"
    [ "$asked" = "$(sed -n "/^## $1\$/,/^## /p" "$ROOT/examples/manual/answers.md" | numbers)" ]
}

every_exercise_has_an_answer() {
    number=0
    for path in "$ROOT"/examples/[0-9]*.c; do
        number=$((number + 1))
        sed '1,/Things to try/d' "$path" | answered "Lesson $number"
    done
    for guide in peri-ln:Peri-LN ngpt:nGPT rmsnorm:RMSNorm 'narang:Narang et al.'; do
        sed '1,/^## Exercises/d' "$ROOT/examples/manual/guide-${guide%:*}.md" |
            answered "${guide#*:}"
    done
}

# The answers edit the lessons with sed. In place of their `try`, this one only checks that each
# edit still finds its line.
try() {
    cp "$ROOT/examples/$1"_*.c before
    shift
    for edit in "$@"; do
        if [ "$edit" = -e ]; then continue; fi
        sed "$edit" before >after
        not cmp -s before after
        mv after before
    done
}

the_answers_edits_still_apply() {
    sed -n '/^    try [0-9]/,/^$/p' "$ROOT/examples/manual/answers.md" >commands
    test -s commands
    # shellcheck disable=SC1091
    . ./commands
}

run_tests only_layernorm_ignores_a_shift_of_the_weights \
    finite_differences_tell_the_right_pass_from_the_wrong only_pre_ln_grows_with_its_weights \
    training_goes_from_guessing_to_below_the_bigram ngpt_learns_on_the_sphere \
    a_high_rate_makes_only_pre_ln_massive the_averaged_placement_is_peri_ln_rescaled \
    post_ln_collapses_without_warm_up every_exercise_has_an_answer the_answers_edits_still_apply
