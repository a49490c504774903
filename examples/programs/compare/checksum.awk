# Prints all of some C files that can change a result, a token to a line, for cksum to add up.
#
# Comments and layout are left out. So is a string of prose, such as a help text, an equation or an
# error message: one that has several words, and is not a list of settings like "lr=0.1 warmup=0".
# A task makes its examples from prose, though, and a user's file may do anything with it. So the
# files after the operand keeps_prose=1 lose only the prose of their flags, usage and messages.

function is_prose(string,    words, count, i) {
    count = split(substr(string, 2, length(string) - 2), words, " ")
    for (i = 1; i <= count; i++) {
        if (count > 1 && words[i] !~ /^[^=]+=/) return 1
    }
    return 0
}

# A text may be broken into several strings, and then its last piece may be a single word.
function take_string(string) {
    if (last == "PROSE") return
    take(is_prose(string) && (!keeps_prose || in_message) ? "PROSE" : string)
}

function take(token) {
    if (token ~ /^(Flag|usage|quit|notice)$/) in_message = 1
    if (token == ";") in_message = 0
    last = token
    print token
}

{
    rest = $0
    while (rest != "") {
        size = length(rest)
        if (in_comment) {
            if (match(rest, /\*\//)) {
                size = RSTART + 1
                in_comment = 0
            }
        } else if (match(rest, /^([ \t\r]+|\/\/.*|\\$)/)) {
            size = RLENGTH
        } else if (rest ~ /^\/\*/) {
            size = 2
            in_comment = 1
        } else if (match(rest, /^"([^"\\]|\\.)*"/)) {
            size = RLENGTH
            take_string(substr(rest, 1, size))
        } else {
            size = match(rest, /^([A-Za-z_0-9]+|[-+&|]+|'([^'\\]|\\.)*')/) ? RLENGTH : 1
            take(substr(rest, 1, size))
        }
        rest = substr(rest, size + 1)
    }
}
