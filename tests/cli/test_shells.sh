#!/bin/sh
# The manual's commands must run in zsh too, which does not split an unquoted $VARIABLE into words.
# shellcheck disable=SC2016 # the dollars are text
. tests/cli/harness.sh

# split_variables PAGE: prints each line that uses, without quotes, a variable to which the page
# gives several words.
split_variables() {
    awk 'NR == FNR {
            if (match($0, /(^|[ `])[A-Za-z_][A-Za-z_0-9]*=("[^"]*|\047[^\047]*)( |\\$)/)) {
                name = substr($0, RSTART)
                sub(/^[ `]/, "", name)
                sub(/=.*/, "", name)
                names[name]
            }
            next
        }
        {
            unquoted = $0 " "
            gsub(/"[^"]*"/, "", unquoted)
            for (name in names)
                if (unquoted ~ "[$][{]?" name "[^A-Za-z_0-9]") print FILENAME ":" FNR ": " $0
        }' "$1" "$1"
}

the_search_finds_only_what_zsh_would_not_split() {
    printf '%s\n' '    SMALL="--layers 2"' "    WIDE='--width 64'" '    FILE="a.txt"' \
        '    train $SMALL' '| `train ${WIDE} --tie 1` |' '    train $FILE "$SMALL" $SMALLER' >page
    [ "$(split_variables page | cut -d: -f2 | tr '\n' ' ')" = "4 5 " ]
}

no_page_relies_on_word_splitting() {
    for page in "$ROOT"/README.md "$ROOT"/*/README.md "$ROOT"/examples/*/*.md; do
        split_variables "$page"
    done >err
    test ! -s err
}

run_tests the_search_finds_only_what_zsh_would_not_split no_page_relies_on_word_splitting
