# Sourced by the tests of compare and papers, in place of harness.sh.
. tests/cli/harness.sh

# shellcheck disable=SC2086
compare_on() { "$BUILD/compare" $TINY --out study "$@" >out 2>err; }
compare() { compare_on text.txt "$@"; }

# column NAME [FILE]: that column of runs.csv or another CSV file, on one line
column() {
    awk -F, -v name="$1" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; if (!at) exit 1 }
        NR > 1 { printf "%s%s", (NR > 2 ? " " : ""), $at }' "${2:-study/runs.csv}"
}

reused() { grep -q ": $1 finished earlier" err; }

# relink PROGRAM FLAG: that program in this folder, with another checksum of its code
relink() {
    program=$1
    set -- "$2" "$ROOT/examples/programs/compare/store.c" "$BUILD/objects/$1.o" "$BUILD/normtx.o"
    for source in "$ROOT"/examples/programs/*/*.c; do
        name=${source#"$ROOT"/examples/programs/}
        case $name in
        */store.c | */library.c) ;;
        support/* | compare/* | draw/* | claims/*) set -- "$@" "$BUILD/objects/${name%.c}.o" ;;
        esac
    done
    for object in "$BUILD"/extra/*.o; do
        case $object in
        *.double.o) ;;
        *) set -- "$@" "$object" ;;
        esac
    done
    eval "$(cat "$BUILD/flags")" '-O0 "$@" -lm -o "$program"'
}
