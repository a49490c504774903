#!/bin/sh
# Times several builds of bench in turns, so that all meet the same noise. For each workload it
# prints each build's median step, and in brackets its median ratio to the first build's.
# usage: turns.sh "WORKLOAD..." "FLAGS OF BENCH" COMMAND...
# shellcheck disable=SC2086
set -e
workloads=$1 flags=$2
shift 2
times=$(mktemp)
trap 'rm -f "$times"' EXIT

# median EXPRESSION: of that expression of awk, over the five turns
median() { awk "{ print $1 }" "$times" | sort -g | sed -n 3p; }

echo "ms for a step, with $flags, of:"
printf '  %s\n' "$@"
for workload in $workloads; do
    for _ in 1 2 3 4 5; do
        for command in "$@"; do
            row=$($command --parts training --workloads "$workload" --seconds 0.3 $flags)
            echo "$row" | awk 'NR == 2 { printf "%s ", $4 }'
        done
        echo
    done >"$times"

    printf '%-8s' "$workload"
    for column in $(seq $#); do
        printf ' %9.1f (%.2f)' "$(median "\$$column")" "$(median "\$$column / \$1")"
    done
    echo
done
