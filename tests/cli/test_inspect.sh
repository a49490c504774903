#!/bin/sh
# What inspect prints, draws and dumps.
. tests/cli/harness.sh

inspect() { "$BUILD/inspect" "$@" >out 2>err; }

# holds CONDITION: on numbers, as awk reads it
holds() { awk "BEGIN { exit !($1) }"; }

# cell TABLE ROW COLUMN: of the output's table whose heading begins so. Its name is column 1.
cell() {
    awk -v table="$1" -v row="$2" -v column="$3" '
        /^[^ ]/ { inside = index($0, table) == 1 }
        inside && $1 == row { print $column }' out
}

# entry NAME: that tensor's entry in the header of dump.st
entry() { grep -aoE "\"$1\":\{[^}]*\}" dump.st; }

# floats NAME: its numbers, one to a line
floats() {
    header=$(od -An -N4 -tu4 dump.st)
    offsets=$(entry "$1" | sed 's/.*\[//; s/\].*//')
    first=${offsets%,*}
    od -An -v -j $((8 + header + first)) -N $((${offsets#*,} - first)) -tf4 dump.st | xargs -n 1
}

# shades TITLE SIZE: the last SIZE bytes of that map's bitmap in page.html, one to a line. They are
# its shades from 0 to 62, with the rows from the bottom up.
shades() {
    sed -n "/<title>$1</,\$s/.*base64,\([^\"]*\)\".*/\1/p" page.html | sed -n 1p | base64 -d |
        tail -c "$2" | od -An -v -tu1 | xargs -n 1
}

# heights LABEL: of the points of the line that has this label's colour in chart.svg, one to a line
heights() {
    colour=$(sed -n "s/.* stroke=\"\(#[0-9A-F]*\)\"[^>]*><text[^>]*>$1<.*/\1/p" chart.svg)
    sed -n "s/^<path.* stroke=\"$colour\".* d=\"M\([^\"]*L[^\"]*\)\".*/\1/p" chart.svg |
        tr L '\n' | cut -d' ' -f2
}

settings_and_parameters_are_listed() {
    train text.txt --norm layer --ff 12 --out m.st
    inspect m.st
    grep -q ' norm=layer ' out
    not grep -q -e slope= -e alpha_init= -e s_qk -e slerp= out
    grep -Eq '^  blocks.0.mlp.down.weight +\[8, 12\] +96 ' out
    [ "$(awk '/\]/ { sum += $(NF - 1) } END { print sum }' out)" = "$(field parameters)" ]
    not grep -q -e '^The sphere' -e '^The stream' out
}

the_loss_is_that_of_eval() {
    train text.txt --out m.st
    printf 'the old ' >prompt.txt
    "$BUILD/eval" m.st prompt.txt >out
    want=$(field loss)
    inspect m.st --prompt 'the old ' --out page.html
    [ "$(field positions)" = 8 ]
    holds "($(field loss) - $want) ^ 2 < 1e-10"
    [ "$(grep -o '[^>]*<small>' page.html | sed 's/<small>//' | tr -d '\n')" = 'he·old·' ]
}

a_line_has_its_start_and_end() {
    tr ' ' '\n' <text.txt >words.txt
    train words.txt --lines 1 --out m.st
    echo there >prompt.txt
    "$BUILD/eval" m.st prompt.txt >out
    want=$(field loss)
    inspect m.st --prompt there
    [ "$(field positions)" = 6 ]
    holds "($(field loss) - $want) ^ 2 < 1e-10"
    exits 2 "one line at a time" inspect m.st --prompt "$(printf 'a\nthe')"
    exits 2 "room for 7" inspect m.st --prompt theretoo
}

# The table against the same figures worked out from the dump, whose rows have 8 numbers. The
# largest of them in magnitude is negative.
the_stream_is_measured_by_depth() {
    train text.txt --placement pre --init_mean -1 --out m.st
    inspect m.st --prompt 'the o' --dump dump.st
    [ "$(sed -n '/^The stream/,/^$/p' out | awk '/^ / { print $1 }' | xargs)" = \
        "embed blocks.0.attn blocks.0.mlp final" ]
    floats blocks.0.attn >before
    floats blocks.0.mlp >after
    paste before after | awk '
        { xx += $1 * $1; yy += $2 * $2; xy += $1 * $2; if ($2 * $2 > top) top = $2 * $2 }
        NR % 8 == 0 { size += sqrt(yy); turn += atan2(sqrt(xx * yy - xy * xy), xy) }
        NR % 8 == 0 { xx = yy = xy = 0 }
        END { print size / 5, sqrt(top), turn / 5 * 57.29578 }' >figures
    read -r size largest angle <figures
    holds "($(cell 'The stream' blocks.0.mlp 2) / $size - 1) ^ 2 < 1e-7"
    holds "($(cell 'The stream' blocks.0.mlp 3) / $largest - 1) ^ 2 < 1e-7"
    holds "($(cell 'The stream' blocks.0.mlp 4) - $angle) ^ 2 < 0.01"
}

attention_is_dumped_as_heads_by_queries_by_keys() {
    train text.txt --out m.st
    inspect m.st --prompt the --dump dump.st
    entry blocks.0.attn.weights | grep -qF '"dtype":"F32","shape":[2,3,3]'
    floats blocks.0.attn.weights | xargs -n 3 | awk '
        ($1 + $2 + $3 - 1) ^ 2 < 1e-10 && (NR % 3 == 0) == ($3 > 0) { good++ }
        END { exit good != 6 }'
    train text.txt --heads 1 --out m.st
    inspect m.st --prompt the --dump dump.st
    entry blocks.0.attn.weights | grep -qF '"shape":[1,3,3]'
}

ngpt_shows_its_sphere_on_the_constrained_axis() {
    train text.txt --placement ngpt --out m.st
    inspect m.st --prompt the --out page.html
    grep -Eq '^  blocks.0.mlp.down.weight +columns +1.0000 +1.0000$' out
    grep -Eq '^  blocks.0.attn.o.weight +columns +1.0000 +1.0000$' out
    grep -Eq '^  blocks.0.mlp.up.weight +rows +1.0000 +1.0000$' out
    grep -Eq '^  blocks.0.mlp +states +1.0000 +1.0000$' out
    grep -q ' alpha_init=0.05' out
    grep -q '9 matrices, and the stream at 4 depths, at length 1, and every one' page.html
    not grep -q ' columns  *1.0000' page.html
    grep -q '>mlp.alpha</text>' page.html
}

# Rounding to bfloat16 moves the weights off the sphere.
a_matrix_off_the_sphere_shows_as_such() {
    train text.txt --placement ngpt --bf16 1 --out m.st
    inspect m.st --prompt the --out page.html
    worst=$(sed -n '/^The sphere/,/^$/p' out | awk '/^ / { print $3; print $4 }' |
        awk '($1 - 1) ^ 2 > far { far = ($1 - 1) ^ 2; worst = $1 } END { print worst }')
    grep -q "but one of the .* measures $worst" page.html
    [ "$(cell 'The sphere' blocks.0.mlp.down.weight 2)" = columns ]
    holds "$(cell 'The sphere' blocks.0.mlp.down.weight 3) < 0.999"
}

the_page_has_every_figure() {
    train text.txt --layers 2 --out m.st
    inspect m.st --prompt 'the old' --out page.html
    for title in 'Size of the stream' 'Length by depth and position' \
        'Angles between layers' gain; do
        grep -q "<title>$title</title>" page.html
    done
    [ "$(grep -c '<title>head [01]</title>' page.html)" -eq 4 ]
    not grep -Eq 'https?:|<script|[ ,">ML](nan|inf)[ ,"<]' page.html
}

# The first query gives all its weight to the first key, and no query gives any to a later key.
an_attention_map_is_the_right_way_up() {
    train text.txt --out m.st
    inspect m.st --prompt 'the ' --out page.html
    [ "$(shades 'head 0' 4 | xargs)" = "62 0 0 0" ]
}

each_map_shows_its_own_head() {
    train text.txt --init_std 0.5 --out m.st
    inspect m.st --prompt 'the ' --out page.html --dump dump.st
    for head in 0 1; do shades "head $head" 16 >head$head; done
    not cmp -s head0 head1
    floats blocks.0.attn.weights >weights
    cat head0 head1 | awk '
        NR == FNR { weight[NR - 1] = $1; next }
        { at = FNR - 1; head = int(at / 16); query = 3 - int(at % 16 / 4) }
        (62 * sqrt(weight[16 * head + 4 * query + at % 4]) - $1) ^ 2 < 0.26 { right++ }
        END { exit right != 32 }' weights -
}

# Two of the table's angles give the chart's scale. The other angles, and the one between the
# dump's first and last stream, must then lie where they are drawn.
each_curve_of_angles_has_its_own_label() {
    train text.txt --layers 2 --out m.st
    inspect m.st --prompt t --out page.html --dump dump.st
    sed -n '/<title>How far the stream turns/,/<\/svg>/p' page.html >chart.svg
    sed -n '/^The stream/,/^$/p' out | awk '/^  (blocks|final)/ { print $4 }' >angles
    floats embed >first
    floats final | paste first - | awk '{ xx += $1 * $1; yy += $2 * $2; xy += $1 * $2 }
        END { print atan2(sqrt(xx * yy - xy * xy), xy) * 57.29578 }' >>angles
    { heights 'in this sublayer' && heights 'since the embedding' | tail -1; } >drawn
    paste angles drawn | awk '
        { angle[NR] = $1; height[NR] = $2 }
        END {
            scale = (angle[5] - angle[1]) / (height[5] - height[1])
            for (i = 1; i <= 6; i++)
                right += (angle[1] + scale * (height[i] - height[1]) - angle[i]) ^ 2 < 0.25
            exit right != 6 || NR != 6
        }'
}

# The placement watches its 4 streams of 8 channels. The map has a column for each of 4 tokens.
a_watched_tensor_is_drawn_by_token() {
    train text.txt --placement hyper --out m.st
    inspect m.st --prompt 'the ' --out page.html --dump dump.st
    [ "$(sed -n '/<h2>Watched/,$s/.*<title>\(.*\)<\/title>.*/\1/p' page.html | grep -vx value |
        xargs)" = "blocks.0.attn.streams blocks.0.mlp.streams" ]
    floats blocks.0.mlp.streams >values
    shades blocks.0.mlp.streams 128 | awk '
        NR == FNR && (NR == 1 || $1 < least) { least = $1 }
        NR == FNR && (NR == 1 || $1 > most) { most = $1 }
        NR == FNR { value[NR - 1] = $1; next }
        { token = (FNR - 1) % 4; channel = 31 - int((FNR - 1) / 4) }
        (62 * (value[32 * token + channel] - least) / (most - least) - $1) ^ 2 < 0.26 { right++ }
        END { exit right != 128 }' values -
    train text.txt --placement ngpt --layers 2 --share 1 --out m.st
    inspect m.st --prompt the --out page.html
    not grep -q Watched page.html
}

every_architecture_can_be_inspected() {
    archs=$("$BUILD/train" --help |
        awk '/^  --/ { listed = $1 == "--arch"; next } listed { print $1 }')
    [ "$(echo "$archs" | wc -l)" -ge 14 ]
    for arch in $archs; do
        train text.txt --arch "$arch" --layers 3 --steps 1 --out m.st
        inspect m.st --prompt 'the old' --out page.html --dump dump.st
        holds "$(field loss) > 0"
        [ "$(sed -n '/^The stream/,/^$/p' out | grep -c 'blocks\.1\.')" -ge 1 ]
        grep -q 'Angles between layers' page.html
        [ -z "$(grep -aoE '"[^"]*":\{"dtype' dump.st | sort | uniq -d)" ]
    done
}

text_stays_text_on_the_page() {
    for _ in $(seq 100); do printf '<b>&"</pre> é \001 and so on, and on\n'; done >text.txt
    train text.txt --context 16 --out '<i>.st'
    inspect '<i>.st' --prompt "$(printf '</pre><b>&"é\001')" --out page.html
    grep -q '^&lt;/pre&gt;&lt;b&gt;&amp;&quot;é' page.html
    not grep -q -e '<b>' -e '<i>' -e '><<' -e "$(printf '\001')" page.html
    iconv -f UTF-8 -t UTF-16 page.html >/dev/null
}

a_prompt_may_be_short_or_absent() {
    train text.txt --out m.st
    inspect m.st --prompt t --out page.html
    tail -1 out | grep -q ' positions=1$'
    inspect m.st --out page.html
    [ "$(field positions)" = 8 ]
}

wrong_calls_are_refused_and_write_nothing() {
    train text.txt --out m.st
    cp m.st kept.st
    exits 2 "room for 8" inspect m.st --prompt 'the old o' --out page.html
    exits 2 "empty" inspect m.st --prompt '' --out page.html
    exits 1 "--unknown skip" inspect m.st --prompt 'th€e' --out page.html
    exits 2 "would replace" inspect m.st --prompt the --dump ./m.st
    exits 2 "would replace" inspect m.st --prompt the --out page.html --dump ./page.html
    exits 1 "text.txt" inspect text.txt
    cp m.st other.st
    for flag in --out --dump; do
        exits 2 other.st inspect m.st --prompt the $flag other.st
        exits 2 text.txt inspect m.st --prompt the $flag text.txt
    done
    cmp other.st kept.st
    cmp m.st kept.st
    not test -e page.html
    inspect m.st --prompt 'th€e' --unknown skip
    [ "$(field positions)" = 3 ]
}

run_tests \
    settings_and_parameters_are_listed \
    the_loss_is_that_of_eval \
    a_line_has_its_start_and_end \
    the_stream_is_measured_by_depth \
    attention_is_dumped_as_heads_by_queries_by_keys \
    ngpt_shows_its_sphere_on_the_constrained_axis \
    a_matrix_off_the_sphere_shows_as_such \
    the_page_has_every_figure \
    an_attention_map_is_the_right_way_up \
    each_map_shows_its_own_head \
    each_curve_of_angles_has_its_own_label \
    a_watched_tensor_is_drawn_by_token \
    every_architecture_can_be_inspected \
    text_stays_text_on_the_page \
    a_prompt_may_be_short_or_absent \
    wrong_calls_are_refused_and_write_nothing
