# Sourced by the shell tests of the task programs: data that a tiny model learns in a moment.

# Each number, and its digits as letters
make_pairs() {
    seq 100 499 | awk '{ word = $0; gsub(/[0-4]/, "x", word); gsub(/[5-9]/, "y", word)
        print $0 "\t" word }' >pairs
}

# 40 images of 20 x 20. Label 0 has stripes across and label 1 down; `tr` makes the letters bytes.
make_images() {
    mkdir idx
    for name in train t10k; do
        {
            printf '\0\0\10\3\0\0\0\50\0\0\0\24\0\0\0\24'
            awk 'BEGIN { for (i = 0; i < 40 * 400; i++)
                printf "%c", 65 + 50 * (int(i / 400) % 2 ? i % 2 : int(i / 20) % 2) + i % 7 }'
        } >idx/$name-images-idx3-ubyte
        { printf '\0\0\10\1\0\0\0\50'; seq 20 | sed 's/.*/ab/' | tr -d '\n' | tr ab '\0\1'; } \
            >idx/$name-labels-idx1-ubyte
    done
}
